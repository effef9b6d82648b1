// vLLM's tables for its fused mixture-of-experts kernel. A file's name gives the layer and the device, and its body the
// best configuration for each number of tokens, M.
#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Every table has these. Others exist only in some of Triton's back ends, which refuse each other's.
constexpr std::array<std::string_view, 6> moe_parameters = {"BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K",
                                                            "GROUP_SIZE_M", "num_warps",    "num_stages"};
// Those that vLLM's own tuner measures.
constexpr std::array<std::int64_t, 18> token_counts = {1,  2,   4,   8,   16,   24,   32,   48,   64,
                                                       96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096};

const Document& moe_traits() {
  static const Document traits = parse_json(R"({
    "split_by_device": true,
    "problem": {"M": {"batch": true}, "dtype": {"default": "auto"}, "block_n": {"default": 0}, "block_k": {"default": 0}},
    "features": {"tokens_per_expert": "real(M) / E", "weights": "E * N"}})",
                                            "vLLM");
  return traits;
}

std::string with_replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

}  // namespace

std::optional<VllmName> VllmName::parse(const std::string& file) {
  std::string name = std::filesystem::path(file).filename();
  name = ',' + name.substr(0, name.rfind(".json"));
  const auto part = [&](const std::string& key) {
    const std::size_t start = name.find(',' + key + '=');
    if (start == std::string::npos) return std::string();
    const std::string rest = name.substr(start + key.size() + 2);
    return rest.starts_with('[') ? rest.substr(1, rest.find(']') - 1) : rest.substr(0, rest.find(','));
  };
  const std::string block = part("block_shape").empty() ? "0" : part("block_shape");
  const auto experts = parse_integer(part("E"));
  const auto width = parse_integer(part("N"));
  const auto block_n = parse_integer(trim(split(block, ',').front()));
  const auto block_k = parse_integer(trim(split(block, ',').back()));
  if (!experts || !width || !block_n || !block_k) return std::nullopt;
  return VllmName{{{"E", *experts},
                   {"N", *width},
                   {"dtype", part("dtype").empty() ? "auto" : part("dtype")},
                   {"block_n", *block_n},
                   {"block_k", *block_k}},
                  with_replaced(part("device_name"), '_', ' ')};
}

std::string VllmName::file_name() const {
  const auto text = [&](std::string_view name, const char* otherwise) {
    const auto index = index_named(fields, name);
    return index ? fields[*index].value.text() : otherwise;
  };
  std::string name = concat("E=", text("E", ""), ",N=", text("N", ""), ",device_name=", device);
  if (text("dtype", "auto") != "auto") name += ",dtype=" + text("dtype", "");
  if (text("block_n", "0") != "0")
    name += concat(",block_shape=[", text("block_n", ""), ',', text("block_k", "0"), ']');
  std::ranges::replace_if(
      name, [](char c) { return c == '/' || c == '\\' || static_cast<unsigned char>(c) <= ' '; }, '_');
  return name + ".json";
}

void import_vllm(const Document& table, const std::string& origin, Imported& into) {
  const auto name = VllmName::parse(origin);
  if (!name) throw InputError("the file's name must be vLLM's own, such as E=8,N=7168,device_name=NVIDIA_H200.json");
  for (const auto& [tokens, entry] : table.members()) {
    if (!parse_integer(tokens)) continue;  // triton_version
    Record configuration;
    for (const std::string_view parameter : moe_parameters) {
      if (const Document* value = entry.find(parameter))
        configuration.push_back({std::string(parameter), value->integer()});
    }
    if (configuration.size() < moe_parameters.size()) {
      into.leave("the entry lacks a parameter", concat(origin, ": M=", tokens));
      continue;
    }
    if (entry.members().size() > moe_parameters.size())
      into.notes.insert("parameters that only some devices have, such as waves_per_eu, are left out");
    Record problem = name->fields;
    problem.insert(problem.begin(), {"M", *parse_integer(tokens)});
    ImportedTable& rows = into.table("fused_moe", name->device);
    if (rows.rows.empty()) rows.traits = moe_traits();
    rows.add(std::move(problem), std::move(configuration), {Outcome::winner});
  }
}

std::string export_vllm(const Record& fields, const std::function<Record(const Record&)>& choose) {
  Document table = Document::table();
  for (const std::int64_t tokens : token_counts) {
    Record problem = fields;
    problem.push_back({"M", tokens});
    table.set(concat(tokens), choose(problem));
  }
  return to_json(table, 4) + '\n';
}

}  // namespace foretune
