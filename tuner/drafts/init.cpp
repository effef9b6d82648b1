// Drafts a spec from a kernel's signature and macros. What the source cannot tell is marked TODO, and where there is
// no fair guess, the spec does not load until that is filled in.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "datasets/text/json.hpp"
#include "kernels/compile/nvrtc.hpp"
#include "kernels/kernel.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "tuner/drafts/signatures.hpp"
#include "tuner/drafts/t1.hpp"
#include "tuner/flags.hpp"

namespace foretune::tuner {
namespace {

// Empty if a spec has no such type.
std::string element_named(std::string type) {
  static const std::map<std::string, std::string> types = {
      {"float", "fp32"},         {"double", "fp64"},      {"half", "fp16"},       {"__half", "fp16"},
      {"__nv_bfloat16", "bf16"}, {"nv_bfloat16", "bf16"}, {"char", "int8"},       {"short", "int16"},
      {"int", "int32"},          {"long", "int64"},       {"long long", "int64"}, {"unsigned", "uint32"},
      {"size_t", "uint64"},      {"bool", "uint8"}};
  if (types.contains(type)) return types.at(type);
  if (type.starts_with("unsigned ") && types.contains(type.substr(9))) return 'u' + types.at(type.substr(9));
  if (type.ends_with("_t")) type.resize(type.size() - 2);
  return index_named(element_types, type) ? type : "";
}

// By how the body indexes it. A pointer that is only passed on or offset tells nothing.
std::string role_of(const Declaration& pointer, std::span<const SourceToken> body) {
  bool is_read = false;
  bool is_written = false;
  for (std::size_t i = 1; i + 1 < body.size() && !pointer.is_const; ++i) {
    if (body[i].text != pointer.name || body[i + 1].text != "[") continue;
    const std::size_t end = closing_of(body, i + 1);
    if (end + 2 >= body.size()) break;
    const std::string_view next = body[end + 1].text;
    const bool is_assigned = next == "=" && body[end + 2].text != "=";
    const bool is_updated =
        (body[end + 2].text == "=" && next.find_first_of("+-*/|&^") == 0) || body[i - 1].text == "&";
    is_written = is_written || is_assigned || is_updated;
    is_read = is_read || !is_assigned;
  }
  return pointer.is_const || (is_read && !is_written) ? "in" : !is_written ? "" : is_read ? "inout" : "out";
}

class Draft {
 public:
  Draft(const SourceFile& source, const std::string& wanted) : source_(source), declared_(declarations_in(tokens_)) {
    const std::vector<KernelSignature>& kernels = declared_.kernels;
    if (kernels.empty()) throw InputError(source.name() + " defines no __global__ function");
    const auto match = std::ranges::find_if(kernels, [&](const KernelSignature& each) {
      return wanted.empty() || each.name == wanted || each.name.ends_with("::" + wanted);
    });
    if (match == kernels.end()) throw InputError(unknown_name("function", wanted, names_of(kernels)));
    kernel = &*match;
    if (wanted.empty() && kernels.size() > 1)
      todo.push_back(concat("this is the first of ", join(names_of(kernels), ", "), "; --function names another"));
    add_template_parameters();
    add_macros();
    add_arguments();
    add_launch();
  }

  std::string text(const std::string& source_path) const {
    std::string all = fmt::format("name = {}\nsource = {}\n", to_json(kernel->name.substr(kernel->name.rfind(':') + 1)),
                                  to_json(source_path));
    if (needs_nvcc(source_))
      all += "compiler = \"nvcc\"\ninclude = []  # folders of headers that are not the toolkit's\n";
    for (const char* table : {"problem", "parameters", "default", "arguments", "launch"}) {
      if (tables_.contains(table)) all += concat("\n[", table, "]\n", tables_.at(table));
    }
    return all;
  }

  const KernelSignature* kernel;
  std::vector<std::string> todo;

 private:
  void add(const char* table, const std::string& key, const std::string& value, const std::string& task = {}) {
    tables_[table] += concat(key, " = ", value, task.empty() ? "" : "  # TODO: ", task, '\n');
    if (!task.empty()) todo.push_back(concat(table, '.', key, ": ", task));
  }

  void add_parameter(const std::string& name, const std::string& values, const std::string& usual,
                     const std::string& task) {
    if (!parameters_.insert(name).second) return;
    add("parameters", name, values, task);
    add("default", name, usual);
  }

  void add_number(const std::string& name, std::string_view value) {
    if (const auto number = parse_integer(value))
      return add_parameter(name, concat('[', *number, ']'), concat(*number),
                           "list the values to try, or remove it here and from [default]");
    add_parameter(name, "[]", "0", "list the values to try, and give one of them under [default]");
  }

  void add_template_parameters() {
    std::vector<std::string> arguments;
    for (const Declaration& each : kernel->template_parameters) {
      const bool is_type = each.type == "typename";
      arguments.push_back(!is_type ? each.name : each.initial.empty() ? "float" : each.initial);
      if (is_type) types_[each.name] = arguments.back();
      if (each.type == "bool") add_parameter(each.name, "[0, 1]", each.initial == "true" ? "1" : "0", "");
      if (!is_type) add_number(each.name, each.initial);
    }
    add("launch", "function", to_json(kernel->name + (arguments.empty() ? "" : '<' + join(arguments, ", ") + '>')),
        types_.empty() ? "" : "check the template's types");
  }

  // Those that the kernel's body leads to: numbers that the file sets, and names that it leaves to its compiler.
  void add_macros() {
    const std::vector<SourceSetting> settings = settings_in(tokens_);
    std::vector<std::string> names;
    const auto note = [&](std::string_view name) {
      if (is_identifier(name) && std::ranges::count(names, name) == 0) names.emplace_back(name);
    };
    for (const SourceToken& token : kernel->body) note(token.text);
    for (std::size_t i = 0; i < names.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows
      const std::string name = names[i];
      const auto setting = std::ranges::find(settings, name, &SourceSetting::name);
      if (setting == settings.end()) {
        if (is_left_open(name)) add_number(name, "");
      } else if (parse_integer(setting->value)) {
        add_number(name, setting->value);
      } else {
        for_each_identifier(setting->value, note);
      }
    }
  }

  bool is_left_open(const std::string& name) const {
    const bool looks_like_macro =
        name.starts_with("block_size_") || name.starts_with("tile_size_") ||
        (name.size() > 3 && name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos);
    const bool is_standard = name.starts_with('_') || name.starts_with("CU") || name.starts_with("M_") ||
                             name.ends_with("_MAX") || name.ends_with("_MIN") || name == "INFINITY" || name == "NULL";
    if (!looks_like_macro || is_standard || source_.defines(name) || index_named(kernel->parameters, name) ||
        types_.contains(name))
      return false;
    for (std::size_t i = 0; i + 2 < tokens_.size(); ++i) {
      const bool is_set = tokens_[i + 1].text == "(" || (tokens_[i + 1].text == "=" && tokens_[i + 2].text != "=");
      const bool is_scope = tokens_[i + 1].text == ":" && tokens_[i + 2].text == ":";
      if (tokens_[i].text == name && (is_set || is_scope)) return false;
    }
    return true;
  }

  std::string type_of(const Declaration& each) const {
    return element_named(types_.contains(each.type) ? types_.at(each.type) : each.type);
  }

  void add_argument(const Declaration& each, bool is_variable) {
    const std::string type = type_of(each).empty() ? "TODO" : type_of(each);
    const std::string start = concat("{ type = \"", type, '"',
                                     !is_variable         ? ""
                                     : each.scope.empty() ? ", variable = true"
                                                          : ", variable = " + to_json(each.scope + each.name));
    const std::string unknown = type == "TODO" ? concat("give the type for ", each.type, "; ") : "";
    if (std::ranges::count(fields_, each.name) > 0) return add("arguments", each.name, to_json(type));
    if (!each.is_pointer) return add("arguments", each.name, start + ", value = 1 }", unknown + "give a typical value");
    const std::string role = is_variable && role_of(each, kernel->body).empty() ? "in" : role_of(each, kernel->body);
    const std::string size = !each.size.empty() ? each.size : fields_.size() == 1 ? fields_.front() : "TODO";
    add("arguments", each.name,
        concat(start, ", size = ", to_json(size),
               role == "in" ? "" : concat(", role = \"", role.empty() ? "inout" : role, '"'), " }"),
        concat(unknown, size == "TODO" ? "give" : "check", " its size in elements",
               role.empty() ? "; say if it is in or out" : "",
               type.find("int") != std::string::npos && role == "in" ? "; give min and max if these are indices" : ""));
  }

  void add_arguments() {
    for (const Declaration& each : kernel->parameters) {
      if (each.is_pointer || type_of(each).find("int") == std::string::npos || each.type == "bool") continue;
      fields_.push_back(each.name);
      add("problem", each.name, "{ min = 64, max = 4096 }", "give the range that your program uses");
    }
    for (const Declaration& each : kernel->parameters) add_argument(each, false);
    for (const Declaration& each : declared_.variables) {
      if (!index_named(kernel->parameters, each.name)) add_argument(each, true);
    }
  }

  void add_launch() {
    const auto mentions = [&](std::string_view word) {
      return std::ranges::count(kernel->body, word, &SourceToken::text) > 0;
    };
    Document::Array block;
    for (const char* name : {"block_size_x", "block_size_y", "block_size_z"}) {
      if (parameters_.contains(name)) block.emplace_back(name);
    }
    const bool is_free =
        block.empty() && (parameters_.empty() || mentions("blockDim")) && !parameters_.contains("THREADS");
    if (is_free) add_parameter("THREADS", "{ values = [64, 128, 256, 512, 1024], as = \"argument\" }", "256", "");
    if (block.empty()) block.emplace_back(parameters_.contains("THREADS") ? "THREADS" : "TODO");
    const bool is_flat = fields_.size() == 1 && block.size() == 1;
    add("launch", "grid",
        to_json(
            Document::Array{is_flat ? concat("ceil_div(", fields_.front(), ", ", block.front().text(), ')') : "TODO"}),
        concat(is_flat ? "check" : "give", " the blocks, in up to three dimensions"));
    add("launch", "block", to_json(block),
        concat(block.front().text() == "TODO" ? "give" : "check", " the threads of a block"));
    if (mentions("extern") && mentions("__shared__"))
      add("launch", "shared_bytes", "\"TODO\"", "give the dynamic shared memory");
  }

  const SourceFile& source_;
  std::vector<SourceToken> tokens_ = tokens_of(source_.text());
  Declarations declared_;
  std::map<std::string, std::string> tables_, types_;
  std::set<std::string> parameters_;
  std::vector<std::string> fields_;
};

}  // namespace

Document init(const InitOptions& options, const Monitor& /*monitor*/) {
  namespace fs = std::filesystem;
  check_options(options);
  const fs::path file = options.file;
  const fs::path out = options.out.empty() ? fs::path(file).replace_extension(".toml") : fs::path(options.out);
  if (std::error_code ignored; fs::exists(out, ignored))
    throw InputError(fmt::format("{} exists, and is left as it is; name another file with --out", out.string()));
  if (is_t1_file(file)) {
    publish_file(out, spec_of_t1(file, out.parent_path()));
    return Document::table(
        {{"spec", out.string()}, {"function", Kernel::read(out).spec->name}, {"todo", Document::Array{}}});
  }
  const SourceFile source = SourceFile::read(file.parent_path(), file.filename(), read_source_text, {}, Compiler::nvcc);
  const Draft draft(source, options.function);
  publish_file(out, draft.text(fs::proximate(file, fs::absolute(out).parent_path())));
  return Document::table(
      {{"spec", out.string()}, {"function", draft.kernel->name}, {"todo", Document::array(draft.todo)}});
}

}  // namespace foretune::tuner
