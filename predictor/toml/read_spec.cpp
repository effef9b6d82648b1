#include "predictor/toml/read_spec.hpp"

#include <algorithm>
#include <filesystem>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/toml/shared_parts.hpp"
#include "predictor/toml/toml.hpp"
#include "predictor/toml/unicode.hpp"

namespace foretune {
namespace {

// A model file nests its spec, and must stay within a document's own limit.
constexpr int max_spec_depth = Document::max_depth / 2;

constexpr int max_shared_parts = 32;

InputError too_deep(const std::string& origin, std::int64_t line) {
  return InputError{concat(origin, ':', line, ": nested more than ", max_spec_depth, " levels deep")};
}

// The position of the last character of the string that opens at `at`.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  const char mark = text[at];
  const std::string closing(text.substr(at).starts_with(std::string(3, mark)) ? 3 : 1, mark);
  for (at += closing.size(); at < text.size() && !text.substr(at).starts_with(closing);)
    at += mark == '"' && text[at] == '\\' ? 2 : 1;
  return closing.size() == 1 ? at : std::min(text.find_first_not_of(mark, at), text.size()) - 1;
}

// toml++ limits the nesting of values but not of dotted keys, and would run out of stack.
void check_dotted_keys(std::string_view text, const std::string& origin) {
  int dots = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '#') at = std::min(text.find('\n', at), text.size() - 1);
    if (text[at] == '"' || text[at] == '\'') {
      at = end_of_string(text, at);
    } else if (text[at] == '=' || text[at] == ',' || text[at] == '\n') {
      dots = 0;
    } else if (text[at] == '.' && ++dots > max_spec_depth) {
      throw too_deep(origin, std::ranges::count(text.substr(0, at), '\n') + 1);
    }
  }
}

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
  if (depth > max_spec_depth) throw too_deep(origin, line);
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

Document parse_toml(std::string_view toml_text, const std::string& origin) {
  if (toml_text.size() > max_spec_bytes)
    throw InputError(concat(origin, ": a spec may have at most ", with_commas(max_spec_bytes), " bytes"));
  const std::string text = to_utf8(toml_text);
  check_dotted_keys(text, origin);
  try {
    return convert(toml::parse(text), origin, 0);
  } catch (const toml::parse_error& error) {
    throw InputError(
        concat(origin, ':', error.source().begin.line, ':', error.source().begin.column, ": ", error.description()));
  }
}

// Errors name the spec's file, so a part's values are given the line that names the part.
Document on_line(Document document, int line) {
  if (document.is(Document::Type::table)) {
    for (const auto& [name, value] : Document::Table(document.members())) document.set(name, on_line(value, line));
  } else if (document.is(Document::Type::array)) {
    Document::Array items;
    for (const Document& item : document.items()) items.push_back(on_line(item, line));
    document = std::move(items);
  }
  document.set_line(line);
  return document;
}

Document parse_with_parts(std::string_view toml_text, const std::string& origin, const ReadText& read, int& parts) {
  return with_shared_parts(parse_toml(toml_text, origin), [&](const Document& name) {
    const std::string place = concat(origin, ':', name.line(), ": extends: ");
    if (!name.is(Document::Type::text)) throw InputError(place + "expected the names of files");
    if (++parts > max_shared_parts)
      throw InputError(concat(place, "more than ", max_shared_parts, " files; does one extend itself?"));
    const auto file = (std::filesystem::path(origin).parent_path() / name.text()).lexically_normal();
    const std::optional<std::string> text = read ? read(file) : std::nullopt;
    if (!text) throw InputError(concat(place, "cannot read ", file.string()));
    return on_line(parse_with_parts(*text, file, read, parts), name.line());
  });
}

}  // namespace

std::shared_ptr<const Spec> parse_spec(std::string_view toml_text, const std::string& origin, const ReadText& read) {
  int parts = 0;
  return Spec::from_document(parse_with_parts(toml_text, origin, read, parts), origin);
}

}  // namespace foretune
