#include "tuner/configuration_header.hpp"

#include <fmt/format.h>

#include <cctype>
#include <set>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune::tuner {
namespace {

std::string token_of(const Value& value) {
  if (value.kind() == Kind::word && !is_identifier(value.word()))
    throw InputError(fmt::format("{} cannot stand in a header, since it is not an identifier", quote(value.word())));
  return value.text();
}

}  // namespace

std::string configuration_header(const Spec& spec, std::span<const Configuration> configurations) {
  std::vector<std::size_t> compiled;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < spec.parameters.size(); ++i) {
    if (spec.parameters[i].passing == Parameter::Passing::argument) continue;
    compiled.push_back(i);
    names.push_back(token_of(spec.parameters[i].name));
  }
  std::set<std::vector<Value>> instances;
  for (const Configuration& configuration : configurations) {
    std::vector<Value> values;
    values.reserve(compiled.size());
    for (const std::size_t i : compiled)
      values.push_back(spec.parameters[i].values[configuration[i] == absent ? 0 : configuration[i]]);
    instances.insert(std::move(values));
  }
  std::string macro = std::isalpha(static_cast<unsigned char>(spec.name.front())) != 0 ? "" : "KERNEL_";
  for (const unsigned char c : spec.name) macro += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
  std::string text = fmt::format(
      "/* Written by foretune export. Calls X({}) for each configuration. */\n#pragma once\n\n#define "
      "{}_CONFIGURATIONS(X)",
      join(names, ", "), macro);
  for (const std::vector<Value>& values : instances) {
    std::vector<std::string> tokens;
    tokens.reserve(values.size());
    for (const Value& value : values) tokens.push_back(token_of(value));
    text += fmt::format(" \\\n  X({})", join(tokens, ", "));
  }
  return text + '\n';
}

}  // namespace foretune::tuner
