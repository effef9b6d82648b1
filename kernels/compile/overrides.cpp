#include "kernels/compile/overrides.hpp"

#include <algorithm>
#include <set>

#include "kernels/compile/tokens.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

struct ScannedFile {
  /// Empty for the source itself.
  std::string_view header;
  std::string_view text;
  std::vector<SourceToken> tokens = tokens_of(text);
  std::vector<SourceSetting> settings = settings_in(tokens);
};

// The source comes first. A library has many headers, so those that have none of the names are not read.
std::vector<ScannedFile> files_with(const SourceFile& source,
                                    const std::map<std::string_view, std::string_view>& names) {
  std::vector<ScannedFile> files = {{{}, source.text()}};
  for (const auto& header : source.headers()) {
    if (std::ranges::any_of(names,
                            [&](const auto& name) { return header.second.find(name.first) != std::string::npos; }))
      files.push_back({header.first, header.second});
  }
  return files;
}

using PlacedSetting = std::pair<const ScannedFile*, const SourceSetting*>;

// A name that the preprocessor knows is a macro. A library's many constants of one name are not the user's to tune.
std::vector<PlacedSetting> constants_named(const std::vector<ScannedFile>& files, std::string_view name) {
  std::vector<PlacedSetting> found;
  for (const ScannedFile& file : files) {
    if (std::ranges::count(tested_names(file.tokens), name, &SourceToken::text) > 0) return {};
    const bool is_settled = !found.empty() && found.front().first->header.empty();
    for (const SourceSetting& setting : file.settings) {
      if (setting.name == name && !setting.directive.empty()) return {};
      if (setting.name == name && !is_settled) found.emplace_back(&file, &setting);
    }
  }
  if (found.size() > 1 && !found.front().first->header.empty()) found.clear();
  return found;
}

// By the place where they start.
using Replacements = std::map<const char*, std::pair<std::size_t, std::string>>;

std::string with_replacements(std::string_view text, const Replacements& replacements) {
  std::string result;
  const char* copied = text.data();
  for (const auto& [start, replacement] : replacements) {
    result.append(copied, start).append(replacement.second);
    copied = start + replacement.first;
  }
  return result.append(copied, text.data() + text.size());
}

std::map<std::string_view, std::string_view> macro_names(const Spec& spec) {
  std::map<std::string_view, std::string_view> names;
  for (const NamedNode& macro : spec.defines) names[macro.name];
  for (const NamedNode& flag : spec.flags) {
    if (flag.name.starts_with("-D")) names[std::string_view(flag.name).substr(2, flag.name.find('=') - 2)];
  }
  for (const Parameter& parameter : spec.parameters) {
    if (parameter.passing == Parameter::Passing::macro) names[parameter.name];
  }
  return names;
}

void warn_of_launch(const Spec& spec, const LaunchSpec& launch, const SourceFile& source,
                    std::set<std::string>& warnings) {
  auto defined = macro_names(spec);
  for (const std::size_t index : launch.arguments) defined.erase(spec.arguments[index].name);
  for_each_identifier(launch.function, [&](std::string_view name) { defined.erase(name); });
  std::map<std::string_view, std::string_view> names = defined;
  for (const ProblemField& field : spec.fields) names[field.name] = "field";
  for (const Parameter& parameter : spec.parameters) names[parameter.name] = "parameter";

  const std::vector<ScannedFile> files = files_with(source, names);
  const auto place = [&](const ScannedFile& file, std::size_t line) {
    return concat(file.header.empty() ? source.name() : file.header, ':', line, ": ");
  };
  std::set<std::string_view> said;
  for (const ScannedFile& file : files) {
    for (const auto& [name, line, in_directive] : tested_names(file.tokens)) {
      if (!names.contains(name) || defined.contains(name) || !said.insert(name).second) continue;
      warnings.insert(
          concat(place(file, line), "the preprocessor tests ", name, ", but that ", names[name],
                 " is not defined as a macro here, so the test does not see its value. ",
                 names[name] == "field" ? concat("Add ", name, " = \"", name, "\" to [defines]")
                                        : "It is passed as an argument",
                 names[name] == "field" ? ", and pass it under another name if it is an argument too" : ""));
    }
  }
  for (const auto& entry : defined) {
    for (const auto& [file, constant] : constants_named(files, entry.first))
      warnings.insert(concat(place(*file, constant->line), "the constant ", entry.first, " takes the spec's values"));
  }
}

}  // namespace

CompilerInput compiler_input(const SourceFile& source, std::span<const std::string> macros) {
  CompilerInput input{{}, {}, source.headers()};
  std::map<std::string_view, std::string_view> values;
  for (const std::string_view macro : macros)
    values[macro.substr(0, macro.find(' '))] = macro.substr(std::min(macro.find(' '), macro.size() - 1) + 1);
  const std::vector<ScannedFile> files = files_with(source, values);
  std::map<const ScannedFile*, Replacements> edits;
  const auto replace = [&](const ScannedFile& file, std::string_view part, std::string_view with) {
    edits[&file][part.data()] = {part.size(), std::string(with)};
  };

  for (const auto& [name, value] : values) {
    const std::vector<PlacedSetting> constants = constants_named(files, name);
    for (const auto& [file, constant] : constants) replace(*file, constant->value, value);
    if (constants.empty()) input.prelude += concat("#define ", name, ' ', value, '\n');
  }
  for (const ScannedFile& file : files) {
    for (const SourceSetting& setting : file.settings) {
      if (values.contains(setting.name) && !setting.directive.empty())
        replace(file, setting.directive, std::string(std::ranges::count(setting.directive, '\n'), '\n'));
    }
    // nvcc expands no macro in this pragma.
    for (std::size_t i = 1; source.compiler() == Compiler::nvcc && i < file.tokens.size(); ++i) {
      const SourceToken& token = file.tokens[i];
      if (token.in_directive && file.tokens[i - 1].text == "unroll" && values.contains(token.text))
        replace(file, token.text, values[token.text]);
    }
    (file.header.empty() ? input.text : input.headers[std::string(file.header)]) =
        with_replacements(file.text, edits[&file]);
  }
  return input;
}

std::vector<std::string> source_warnings(const Kernel& kernel) {
  std::set<std::string> warnings;
  for (const LaunchSpec& launch : kernel.spec->launches) {
    if (kernel.sources.contains(launch.source))
      warn_of_launch(*kernel.spec, launch, kernel.sources.at(launch.source), warnings);
  }
  return {warnings.begin(), warnings.end()};
}

}  // namespace foretune
