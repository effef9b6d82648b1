#include "datasets/exchange/tuner_results.hpp"

#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

Value value_of_json(const Document& document) {
  using Type = Document::Type;
  return document.is(Type::null) || document.is(Type::array) || document.is(Type::table) ? to_json(document)
                                                                                         : document.value();
}

std::string text_member(const Document& table, std::string_view name) {
  const Document* member = table.find(name);
  return member != nullptr && member->is(Document::Type::text) ? member->text() : "";
}

void move_to_problem(const ImportOptions& options, Record& configuration, Record& problem) {
  for (const std::string& name : options.problem) {
    const auto index = index_named(configuration, name);
    if (!index) throw InputError(unknown_name("parameter", name, names_of(configuration)));
    problem.push_back(configuration[*index]);
    configuration.erase(configuration.begin() + static_cast<std::ptrdiff_t>(*index));
  }
}

}  // namespace foretune
