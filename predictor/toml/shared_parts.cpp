#include "predictor/toml/shared_parts.hpp"

#include <set>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Tables are merged one level deep, and any other value is replaced.
void merge_into(Document& merged, const Document& later) {
  for (const auto& [name, value] : later.members()) {
    if (name == "extends") continue;
    const Document* earlier = merged.find(name);
    const bool are_tables = earlier != nullptr && earlier->is(Document::Type::table) && value.is(Document::Type::table);
    Document section = are_tables ? *earlier : value;
    for (std::size_t i = 0; are_tables && i < value.members().size(); ++i)
      section.set(value.members()[i].name, value.members()[i].value);
    merged.set(name, std::move(section));
  }
}

// A part may compute with the spec's values and the spec with the part's, so each is put after those that it names.
Document in_order_of_use(const Document& derived) {
  Document::Table ordered;
  std::set<std::string_view> seen;
  const std::function<void(std::string_view)> add = [&](std::string_view name) {
    const Document* value = derived.find(name);
    if (value == nullptr || !seen.insert(name).second) return;
    if (value->is(Document::Type::text)) for_each_identifier(value->text(), add);
    ordered.push_back({std::string(name), *value});
  };
  for (const Document::Member& member : derived.members()) add(member.name);
  return ordered;
}

}  // namespace

Document with_shared_parts(const Document& spec, const std::function<Document(const Document& name)>& read) {
  const Document* names = spec.find("extends");
  if (names == nullptr) return spec;
  Document merged = Document::table();
  for (const Document& name : names->is(Document::Type::array) ? names->items() : Document::Array{*names})
    merge_into(merged, read(name));
  merge_into(merged, spec);
  if (const Document* derived = merged.find("derived"); derived != nullptr && derived->is(Document::Type::table))
    merged.set("derived", in_order_of_use(*derived));
  return merged;
}

}  // namespace foretune
