#include "datasets/exchange/tuner_results.hpp"

#include <algorithm>

#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Values = std::vector<Value>;

// Whether the parameter is the next loop: within each run of rows that the outer loops hold still, each of its values
// stands together. If so, `starts` gains the rows at which it changes.
bool nest(const Values& column, std::vector<bool>& starts) {
  std::vector<bool> finer = starts;
  std::set<Value> seen;
  for (std::size_t row = 0; row < column.size(); ++row) {
    if (starts[row]) seen.clear();
    if (!starts[row] && column[row] == column[row - 1]) continue;
    if (!seen.insert(column[row]).second) return false;
    finer[row] = true;
  }
  starts = std::move(finer);
  return true;
}

}  // namespace

Value value_of_json(const Document& document) {
  using Type = Document::Type;
  return document.is(Type::null) || document.is(Type::array) || document.is(Type::table) ? to_json(document)
                                                                                         : document.value();
}

Value number_or_value(const Document& document) {
  const Value value = value_of_json(document);
  const Value number = value.kind() == Kind::word ? Value::parse(value.word()) : value;
  return number.text() == value.text() ? number : value;
}

const Document* member_of(const Document* table, std::string_view name) {
  if (table == nullptr || !table->is(Document::Type::table)) return nullptr;
  if (const Document* exact = table->find(name)) return exact;
  const auto alike = std::ranges::find_if(table->members(), [&](const Document::Member& member) {
    return member.name.size() == name.size() && lowercase(member.name) == lowercase(name);
  });
  return alike == table->members().end() ? nullptr : &alike->value;
}

std::string text_member(const Document& table, std::string_view name) {
  const Document* member = member_of(&table, name);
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

bool is_exhaustive(const std::vector<Record>& configurations, const std::map<std::string, std::size_t>& values) {
  std::map<std::string, Values> columns;
  Records distinct;
  for (const Record& configuration : configurations) {
    if (distinct.add(configuration) + 1 < distinct.all().size()) continue;
    for (const auto& [name, value] : configuration) columns[name].resize(distinct.all().size(), value);
  }
  const std::size_t count = distinct.all().size();
  double combinations = 1;
  std::size_t sum = 0;
  for (auto& [name, column] : columns) {
    column.resize(count);
    const std::size_t seen = std::set(column.begin(), column.end()).size();
    if (values.contains(name) && seen < values.at(name)) return false;
    combinations *= static_cast<double>(seen);
    sum += seen > 1 ? seen : 0;
  }
  if (static_cast<double>(count) >= combinations) return true;
  if (count <= sum) return false;  // so few could be in order by chance
  std::vector<bool> starts(count);
  starts.front() = true;
  while (std::erase_if(columns, [&](const auto& each) { return nest(each.second, starts); }) > 0) {
  }
  return columns.empty();
}

}  // namespace foretune
