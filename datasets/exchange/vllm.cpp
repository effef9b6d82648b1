#include "datasets/exchange/vllm.hpp"

#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Every device has these. Others exist only in some of Triton's back ends, which refuse each other's.
constexpr std::array<std::string_view, 6> tile_parameters = {"BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K",
                                                             "GROUP_SIZE_M", "num_warps",    "num_stages"};
// The names of most files have these. Any other part of a name is a field that the others lack.
constexpr std::array<std::string_view, 6> usual_fields = {"E", "N", "K", "dtype", "block_n", "block_k"};
constexpr std::string_view down_suffix = "_down";

bool is_usual(const NamedValue& field) { return std::ranges::count(usual_fields, field.name) > 0; }

Document traits_of(bool has_experts) {
  Document traits = parse_json(R"({"split_by_device": true, "problem":
    {"M": {"batch": true}, "dtype": {"default": "auto"}, "block_n": {"default": 0}, "block_k": {"default": 0}}})",
                               "vLLM");
  traits.set("features", has_experts ? Document::table({{"tokens_per_expert", "real(M) / E"}, {"weights", "E * N"}})
                                     : Document::table({{"outputs", "M * N"}, {"weights", "N * K"}}));
  return traits;
}

// A comma within brackets does not end a part.
Record parts_of(std::string_view name) {
  Record parts;
  for (const std::string_view part : split(name, ',')) {
    const std::size_t equals = part.find('=');
    if (equals != std::string_view::npos) {
      parts.push_back({std::string(part.substr(0, equals)), std::string(part.substr(equals + 1))});
    } else if (!parts.empty()) {
      parts.back().value = concat(parts.back().value.word(), ',', part);
    }
  }
  return parts;
}

// SGLang keeps a folder for each version of Triton, such as triton_3_4_0.
std::int64_t triton_version(const std::string& origin) {
  const std::string folder = std::filesystem::path(origin).parent_path().filename();
  std::int64_t version = 0;
  const std::vector<std::string_view> parts = split(folder, '_');
  for (std::size_t i = 1; parts.front() == "triton" && i < 4; ++i)
    version = 1000 * version + (i < parts.size() ? parse_integer(parts[i]).value_or(0) % 1000 : 0);
  return version;
}

std::optional<Record> configuration_of(const Document& entry, const std::string& device, Imported& into) {
  Record configuration;
  for (const std::string_view name : tile_parameters) {
    if (const Document* value = entry.is(Document::Type::table) ? entry.find(name) : nullptr)
      configuration.push_back({std::string(name), value->integer()});
  }
  if (!configuration.empty() && entry.members().size() > configuration.size())
    into.notes.insert("parameters that only some devices have, such as waves_per_eu, are left out");
  if (configuration.size() + 1 == tile_parameters.size() && !index_named(configuration, "num_stages")) {
    configuration.push_back({"num_stages", device.starts_with("AMD") ? 2 : 3});
    into.notes.insert("an entry with no num_stages has Triton's default, which is 3 for NVIDIA and 2 for AMD");
  }
  return configuration.size() == tile_parameters.size() ? std::optional(configuration) : std::nullopt;
}

}  // namespace

std::optional<VllmName> VllmName::parse(const std::string& file) {
  std::string name = std::filesystem::path(file).filename();
  name.resize(std::min(name.rfind(".json"), name.size()));
  const bool is_down = name.ends_with(down_suffix);
  if (is_down) name.resize(name.size() - down_suffix.size());
  VllmName result;
  Record known = {{"dtype", "auto"}, {"block_n", 0}, {"block_k", 0}};
  Record others;
  for (auto [key, value] : parts_of(name)) {
    std::string text = value.word();
    if (key == "device_name") {
      std::ranges::replace(text, '_', ' ');
      result.device = text;
    } else if (key == "dtype") {
      known[0].value = text;
    } else if (key == "block_shape") {
      std::erase_if(text, [](char c) { return c == '[' || c == ']' || c == ' '; });
      const auto sides = split(text, ',');
      if (sides.size() > 2 || !parse_integer(sides.front()) || !parse_integer(sides.back())) return std::nullopt;
      known[1].value = Value::parse(sides.front());
      known[2].value = Value::parse(sides.back());
    } else {
      const NamedValue field{key, text == "True" ? 1 : text == "False" ? 0 : Value::parse(text)};
      if (is_usual(field) && field.value.kind() != Kind::integer) return std::nullopt;
      (is_usual(field) ? result.fields : others).push_back(field);
    }
  }
  if (!index_named(result.fields, "N") || !(index_named(result.fields, "E") || index_named(result.fields, "K")))
    return std::nullopt;
  if (is_down) others.push_back({"down", 1});
  std::erase_if(others, [](const NamedValue& field) { return field.value == Value(0); });
  for (const Record& more : {known, others}) result.fields.insert(result.fields.end(), more.begin(), more.end());
  return result;
}

std::string VllmName::file_name(bool is_for_sglang) const {
  const auto text = [&](std::string_view name, const char* otherwise = "") {
    const auto index = index_named(fields, name);
    return index ? fields[*index].value.text() : otherwise;
  };
  std::string name;
  for (const char* size : {"E", "N", "K"}) name += text(size).empty() ? "" : concat(size, '=', text(size), ',');
  const bool is_h200 = concat(' ', device, ' ').find(" H200 ") != std::string::npos;
  name += "device_name=" + (is_h200 && !is_for_sglang && !text("E").empty() ? "NVIDIA H200" : device);
  if (text("dtype", "auto") != "auto") name += ",dtype=" + text("dtype");
  std::string rest;
  for (const NamedValue& field : fields) {
    const std::string value = lowercase(field.value.text());
    if (!is_usual(field) && field.name != "down" && value != "0" && value != "false" && value != "none")
      rest += concat(',', field.name, '=', value == "1" || value == "true" ? "True" : field.value.text());
  }
  if (text("down", "0") != "0" && lowercase(text("down")) != "false") rest += down_suffix;
  for (std::string* part : {&name, &rest}) {
    std::ranges::replace_if(
        *part, [](char c) { return c == '/' || c == '\\' || static_cast<unsigned char>(c) <= ' '; }, '_');
  }
  if (parse_integer(text("block_n")) > 0 && parse_integer(text("block_k")))
    name += concat(",block_shape=[", text("block_n"), is_for_sglang ? ", " : ",", text("block_k"), ']');
  return name + rest + ".json";
}

bool is_vllm(const InputFile& source) {
  return source.is_json() && std::ranges::any_of(source.json().document.members(), [](const Document::Member& member) {
           return parse_integer(member.name).has_value();
         });
}

void import_vllm(const InputFile& source, Imported& into) {
  const auto name = VllmName::parse(source.origin);
  if (!name) {
    throw InputError(
        "the file's name must give the layer as vLLM's own do, such as "
        "E=8,N=7168,device_name=NVIDIA_H200.json or N=768,K=2560,device_name=NVIDIA_H200.json");
  }
  const bool has_experts = index_named(name->fields, "E").has_value();
  ImportedTable& rows = into.table(has_experts ? "fused_moe" : "block_matmul", name->device);
  if (rows.rows.empty()) rows.traits = traits_of(has_experts);
  Document fields = rows.traits["problem"];
  for (const NamedValue& field : name->fields) {
    if (!is_usual(field))
      fields.set(field.name,
                 Document::table({{"default", field.value.kind() == Kind::word ? Value("none") : Value(0)}}));
  }
  rows.traits.set("problem", fields);
  for (const auto& [tokens, entry] : source.json().document.members()) {
    if (tokens == "triton_version") continue;
    auto configuration = configuration_of(entry, name->device, into);
    if (!configuration || !parse_integer(tokens)) {
      into.leave(configuration ? "the entry's name is not a number of tokens" : "the entry lacks a parameter",
                 concat(source.origin, ": ", quote(tokens)));
      continue;
    }
    Record problem = name->fields;
    problem.insert(problem.begin(), {"M", Value::parse(tokens)});
    rows.add(std::move(problem), std::move(*configuration), {Outcome::winner}, {});
    rows.rows.back().recency = triton_version(source.origin);
  }
}

}  // namespace foretune
