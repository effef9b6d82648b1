#include "tuner/drafts/t1.hpp"

#include <algorithm>
#include <array>

#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "kernels/compile/nvrtc.hpp"
#include "kernels/kernel.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/toml/read_spec.hpp"
#include "predictor/toml/unicode.hpp"
#include "tuner/drafts/python_expression.hpp"

namespace foretune::tuner {
namespace {

namespace fs = std::filesystem;

Document member_or(const Document& table, std::string_view name, const Document& otherwise) {
  const Document* member = table.find(name);
  return member != nullptr && !member->is(Document::Type::null) ? *member : otherwise;
}

// Kernel Tuner looks in the same places.
fs::path kernel_file_of(const fs::path& file, const std::string& name) {
  const fs::path beside = fs::absolute(file).parent_path();
  for (const fs::path& folder : {beside, beside.parent_path(), fs::current_path()}) {
    if (std::error_code ignored; fs::is_regular_file(folder / name, ignored)) return folder / name;
  }
  throw InputError(concat("cannot find the KernelFile ", (beside / name).string()));
}

// "float4" is four of "fp32".
std::pair<std::string, std::int64_t> element_of(const std::string& type) {
  if (type == "bool") return {"uint8", 1};
  for (const auto& [name, ours] :
       {std::pair("half", "fp16"), std::pair("float", "fp32"), std::pair("double", "fp64")}) {
    if (type.starts_with(name)) return {ours, parse_integer(type.substr(std::string_view(name).size())).value_or(1)};
  }
  return {type, 1};
}

// JSON's texts, numbers and arrays are TOML's too.
class T1Translation {
 public:
  explicit T1Translation(const Document& t1) : space_(t1["ConfigurationSpace"]), kernel_(t1["KernelSpecification"]) {
    if (const std::string language = member_or(kernel_, "Language", "CUDA").text(); lowercase(language) != "cuda")
      throw InputError(concat("its Language is ", quote(language), ", and foretune compiles only CUDA"));
    if (const Document* size = kernel_.find("ProblemSize"))
      constants_["ProblemSize"] = size->is(Document::Type::array) ? *size : Document(Document::Array{*size});
    for (const Document& parameter : space_["TuningParameters"].items()) add_parameter(parameter);
  }

  Record defaults;

  std::string head(const fs::path& file, const fs::path& folder) const {
    const fs::path source = kernel_file_of(file, kernel_["KernelFile"].text());
    const std::string& function = kernel_["KernelName"].text();
    Document::Array flags;
    for (const Document options = member_or(kernel_, "CompilerOptions", Document::Array{});
         const Document& flag : options.items()) {
      // The toolkit's headers need C++17.
      if (!flag.text().ends_with("std=c++11") && !flag.text().ends_with("std=c++14")) flags.push_back(flag);
    }
    const bool has_host_code = needs_nvcc(SourceFile::read(source.parent_path(), source.filename(), read_source_text));
    return concat("name = ", to_json(function.substr(0, function.find('<'))),
                  "\nsource = ", to_json(fs::proximate(source, folder.empty() ? "." : folder).string()),
                  has_host_code ? "\ncompiler = \"nvcc\"" : "", "\nflags = ", to_json(flags), '\n');
  }

  std::string body() const {
    std::string text = "\n[parameters]\n";
    for (const NamedValue& each : defaults)
      text += concat(to_json(each.name), " = ", to_json(parameters_.at(each.name)), '\n');
    text += "\n[default]\n";
    for (const auto& [name, value] : defaults) text += concat(to_json(name), " = ", to_json(value), '\n');
    std::map<std::string, std::string> rules;
    for (const Document conditions = member_or(space_, "Conditions", Document::Array{});
         const Document& each : conditions.items())
      rules[each["Expression"].text()] = translated(each["Expression"]);
    text += "\n[rules]\n";
    for (const auto& [name, rule] : rules) text += concat(to_json(name), " = ", to_json(rule), '\n');

    Document::Array grid;
    Document::Array block;
    text += "\n[defines]\nkernel_tuner = 1\n";
    for (const char* axis : {"X", "Y", "Z"}) {
      block.emplace_back(translated(member_or(kernel_["LocalSize"], axis, 1)));
      grid.emplace_back(blocks_along(axis, grid.size(), block.back().text()));
      if (const std::string name = "block_size_" + lowercase(axis); !parameters_.contains(name))
        text += concat(name, " = ", to_json(block.back()), '\n');
    }
    Document::Array passed;
    text += "\n[arguments]\n";
    for (const Document& argument : kernel_["Arguments"].items()) {
      const Document name =
          member_or(argument, "Name", concat("argument_", &argument - kernel_["Arguments"].items().data()));
      text += concat(to_json(name), " = { ", keys_of(argument), " }\n");
      if (argument["MemoryType"].text() != "Symbol") passed.push_back(name);
    }
    return concat(text, "\n[launch]\nfunction = ", to_json(kernel_["KernelName"]), "\narguments = ", to_json(passed),
                  "\ngrid = ", to_json(grid), "\nblock = ", to_json(block),
                  "\nshared_bytes = ", to_json(translated(member_or(kernel_, "SharedMemory", 0))), '\n');
  }

 private:
  static auto in_expression(const std::string& text, const auto& work) {
    try {
      return work(PythonExpression::parse(text));
    } catch (const InputError& error) {
      throw InputError(concat("cannot read ", quote(text), ": ", error.what()));
    }
  }

  std::string translated(const Document& expression) const {
    return in_expression(expression.value().text(),
                         [&](const auto& parsed) { return spec_expression(parsed, parameters_, constants_); });
  }

  void add_parameter(const Document& parameter) {
    const Document& given = parameter["Values"];
    const Document values =
        !given.is(Document::Type::text)
            ? given
            : in_expression(given.text(), [&](const auto& parsed) { return python_value(parsed, constants_); });
    const std::string& name = parameter["Name"].text();
    if (!values.is(Document::Type::array) || values.items().empty())
      throw InputError(concat(name, " needs a list of values"));
    Document::Array distinct;
    for (const Document& value : values.items()) {
      if (std::ranges::count(distinct, value.value(), &Document::value) == 0) distinct.emplace_back(value.value());
    }
    Document wanted = member_or(parameter, "Default", distinct.front());
    if (wanted.is(Document::Type::array))
      wanted = Document(wanted.items().empty() ? distinct.front() : wanted.items().front());
    const bool is_listed = std::ranges::count(distinct, wanted.value(), &Document::value) > 0;
    defaults.push_back({name, (is_listed ? wanted : distinct.front()).value()});
    parameters_[name] = std::move(distinct);
  }

  // Kernel Tuner goes by ProblemSize and its divisors, and KTT by GlobalSize.
  std::string blocks_along(const char* axis, std::size_t index, const std::string& threads) const {
    if (!constants_.contains("ProblemSize")) {
      const std::string size = translated(member_or(kernel_["GlobalSize"], axis, 1));
      return member_or(kernel_, "GlobalSizeType", "CUDA").text() == "CUDA"
                 ? size
                 : concat("ceil_div(", size, ", ", threads, ')');
    }
    const Document::Array& sizes = constants_.at("ProblemSize").items();
    if (index >= sizes.size()) return "1";
    std::vector<std::string> divisors;
    for (const Document list = member_or(kernel_, concat("GridDiv", axis), Document::Array{});
         const Document& each : list.items())
      divisors.push_back(translated(each));
    return concat("ceil_div(", translated(sizes[index]), ", ", divisors.empty() ? threads : join(divisors, " * "), ')');
  }

  std::string keys_of(const Document& argument) const {
    const std::string& memory = argument["MemoryType"].text();
    const auto [type, lanes] = element_of(argument["Type"].text());
    const std::string fill = member_or(argument, "FillType", "Constant").text();
    const std::string name = member_or(argument, "Name", "an argument").text();
    if (memory == "Local") throw InputError(name + " is Local memory, which CUDA has no argument for");
    if (fill != "Constant" && fill != "Random")
      throw InputError(concat(name, " has the FillType ", quote(fill), "; only Constant and Random are read"));
    std::string keys = concat("type = ", to_json(type));
    if (memory == "Symbol" || member_or(argument, "MemType", "").text() == "Constant") keys += ", variable = true";
    const std::string value = to_json(translated(member_or(argument, "FillValue", fill == "Random" ? 1 : 0)));
    const bool is_real = type.starts_with("fp");
    const std::string typed_value = is_real || !value.starts_with("\"real(") ? value : "\"floor" + value.substr(5);
    if (memory == "Scalar" || argument.find("Size") == nullptr) return concat(keys, ", value = ", typed_value);
    keys += concat(", size = ", to_json(concat(translated(argument["Size"]), lanes == 1 ? "" : concat(" * ", lanes))));
    // An output starts with the contents that the file gives it, which the kernel may add to or leave.
    if (member_or(argument, "AccessType", "ReadOnly").text() != "ReadOnly" ||
        member_or(argument, "Output", 0).value() != Value(0))
      keys += ", role = \"inout\"";
    return concat(keys, fill == "Constant" ? ", value = " + value : is_real ? "" : ", min = 0, max = " + value);
  }

  const Document& space_;
  const Document& kernel_;
  PythonNames parameters_;
  PythonNames constants_;
};

}  // namespace

bool is_t1_file(const fs::path& file) { return lowercase(file.extension().string()) == ".json"; }

std::string spec_of_t1(const fs::path& file, const fs::path& folder) {
  const Document t1 = parse_json(to_utf8(read_file(file, max_spec_bytes)), file);
  try {
    if (!t1.is(Document::Type::table) || t1.find("KernelSpecification") == nullptr)
      throw InputError("this is no T1 file, since it has no KernelSpecification. 'foretune import' reads results");
    T1Translation translation(t1);
    const std::string head = translation.head(file, folder);
    // Results are checked against the default, so it must be valid, which T1 does not ask of it.
    const auto spec = parse_spec(head + translation.body(), "as a spec");
    Evaluator evaluator(*spec, Device::named("h100"));
    evaluator.set_problem({});
    Random random(0);
    const Configuration wanted = default_configuration(evaluator).value_or(Configuration());
    if (const auto valid = draw_configuration(evaluator, random, wanted))
      translation.defaults = to_record(*spec, *valid);
    return head + translation.body();
  } catch (const InputError& error) {
    throw InputError(concat(file.string(), ": ", error.what()));
  }
}

}  // namespace foretune::tuner
