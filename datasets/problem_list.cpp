#include "datasets/problem_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "datasets/text/compression.hpp"
#include "datasets/text/delimited.hpp"
#include "datasets/text/numbers.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

template <typename Fields>
ListedProblem bind_at(const Spec& spec, const std::string& place, Fields fields) {
  try {
    return {bind_problem(spec, fields()), {}, place};
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", place, error.what()));
  }
}

std::vector<std::string> words_of(std::string_view line) {
  std::string spaced(line.substr(0, line.find('#')));
  std::replace(spaced.begin(), spaced.end(), '\t', ' ');
  std::vector<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

bool is_list_of_assignments(const Spec& spec, std::string_view text) {
  for (const std::string_view line : split(text.substr(0, 1 << 16), '\n')) {
    const std::vector<std::string> words = words_of(line);
    if (words.empty()) continue;
    const std::size_t equals = words.front().find('=');
    return equals != std::string::npos && (words.size() > 1 || find_field(spec, words.front().substr(0, equals)));
  }
  return false;
}

std::vector<ListedProblem> parse_lines(const Spec& spec, std::string_view text, const std::string& origin) {
  std::vector<ListedProblem> problems;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string> words = words_of(line);
    ++number;
    if (!words.empty())
      problems.push_back(bind_at(spec, fmt::format("{}:{}", origin, number), [&] { return parse_assignments(words); }));
  }
  return problems;
}

// For each field, its column if it has one.
std::vector<std::optional<std::size_t>> match_columns(const Spec& spec, const DelimitedReader& table,
                                                      const std::string& origin, const Warn& warn) {
  std::vector<std::optional<std::size_t>> columns;
  for (const ProblemField& field : spec.fields) columns.push_back(table.find_column(field.name));
  std::vector<std::string> unused;
  for (std::size_t i = 0; i < table.header().size(); ++i) {
    if (std::find(columns.begin(), columns.end(), i) == columns.end()) unused.push_back(table.header()[i]);
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i]) continue;
    const ProblemField& field = spec.fields[i];
    const auto near = nearest_name(field.name, unused);
    if (!field.default_value) {
      throw InputError(fmt::format("{}: there is no column {}{}", origin, quote(field.name),
                                   near ? fmt::format("; did you mean it by {}?", quote(*near))
                                        : fmt::format(". The first row must name the fields of {}: {}", spec.name,
                                                      join(names_of(spec.fields), ", "))));
    }
    if (near)
      warn(fmt::format("{}: the column {} is ignored; did you mean {}?", origin, quote(*near), quote(field.name)));
  }
  return columns;
}

std::vector<ListedProblem> parse_table(const Spec& spec, std::string_view text, const std::string& origin,
                                       const Warn& warn) {
  DelimitedReader table(text, origin, names_of(spec.fields));
  const auto columns = match_columns(spec, table, origin, warn);
  std::vector<ListedProblem> problems;
  while (table.next()) {
    Record fields;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (columns[i] && !table.cell(*columns[i]).empty())
        fields.push_back({spec.fields[i].name, table.value(*columns[i], spec.fields[i].kind)});
    }
    problems.push_back(bind_at(spec, table.place(), [&] { return fields; }));
  }
  return problems;
}

}  // namespace

Record parse_assignments(std::span<const std::string> words) {
  Record record;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0)
      throw InputError(fmt::format("expected NAME=VALUE, found {}", quote(word)));
    const std::string text = word.substr(equals + 1);
    record.push_back({word.substr(0, equals), read_number(text, '.').value_or(text)});
  }
  return record;
}

std::vector<ListedProblem> parse_problems(const Spec& spec, std::string_view text, const std::string& origin,
                                          const Warn& warn) {
  auto problems =
      is_list_of_assignments(spec, text) ? parse_lines(spec, text, origin) : parse_table(spec, text, origin, warn);
  if (problems.empty()) throw InputError(origin + ": the file lists no problem");
  return problems;
}

std::vector<ListedProblem> read_problems(const Spec& spec, const std::filesystem::path& file, const Warn& warn) {
  return parse_problems(spec, read_text(file), file.string(), warn);
}

}  // namespace foretune
