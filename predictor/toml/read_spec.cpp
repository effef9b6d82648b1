#include "predictor/toml/read_spec.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/base/unicode.hpp"

namespace foretune {
namespace {

// A model file nests its spec, and must stay within a document's own limit.
constexpr int max_spec_depth = Document::max_depth / 2;

Document convert(const toml::node& node, const std::string& origin, int depth);

// TOML's tables have no order, but parameters and arguments do: the order in which they were written.
Document convert_table(const toml::table& table, const std::string& origin, int depth) {
  std::vector<std::pair<const toml::key*, const toml::node*>> members;
  for (const auto& [key, value] : table) members.emplace_back(&key, &value);
  std::sort(members.begin(), members.end(),
            [](const auto& a, const auto& b) { return a.first->source().begin < b.first->source().begin; });
  Document::Table converted;
  for (const auto& [key, value] : members)
    converted.push_back({std::string(key->str()), convert(*value, origin, depth + 1)});
  return converted;
}

Document convert(const toml::node& node, const std::string& origin, int depth) {
  const auto line = static_cast<int>(node.source().begin.line);
  if (depth > max_spec_depth)
    throw InputError(concat(origin, ':', line, ": nested more than ", max_spec_depth, " levels deep"));
  Document document;
  if (const auto* table = node.as_table()) {
    document = convert_table(*table, origin, depth);
  } else if (const auto* array = node.as_array()) {
    document = Document::Array{};
    for (const toml::node& item : *array) document.push_back(convert(item, origin, depth + 1));
  } else if (const auto* text = node.as_string()) {
    document = text->get();
  } else if (const auto* integer = node.as_integer()) {
    document = integer->get();
  } else if (const auto* real = node.as_floating_point()) {
    document = real->get();
  } else if (const auto* boolean = node.as_boolean()) {
    document = boolean->get();
  } else {
    throw InputError(concat(origin, ':', line, ": a spec has no use for dates or times"));
  }
  document.set_line(line);
  return document;
}

}  // namespace

std::shared_ptr<const Spec> parse_spec(std::string_view toml_text, const std::string& origin) {
  if (toml_text.size() > max_spec_bytes)
    throw InputError(concat(origin, ": a spec may have at most ", with_commas(max_spec_bytes), " bytes"));
  try {
    return Spec::from_document(convert(toml::parse(to_utf8(toml_text)), origin, 0), origin);
  } catch (const toml::parse_error& error) {
    throw InputError(
        concat(origin, ':', error.source().begin.line, ':', error.source().begin.column, ": ", error.description()));
  }
}

}  // namespace foretune
