#include "datasets/problem_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <set>
#include <sstream>

#include "datasets/driver_log.hpp"
#include "datasets/text/compression.hpp"
#include "datasets/text/delimited.hpp"
#include "foretune/error.hpp"
#include "predictor/base/numbers.hpp"
#include "predictor/base/text.hpp"
#include "predictor/problem_log.hpp"

namespace foretune {
namespace {

struct ListReader {
  template <typename Fields>
  ListedProblem bind_at(const std::string& place, Fields fields) const {
    try {
      ListedProblem listed = list_problem(spec, fields(), describe, std::filesystem::path(origin).parent_path());
      listed.place = place;
      return listed;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", place, error.what()));
    }
  }

  const Spec& spec;
  std::string origin;
  const Warn& warn;
  const Describe& describe;
};

// A value may be in double quotes. Words with no equals sign go on with the value before them, if that is a word.
std::vector<std::string> words_of(const Spec& spec, std::string_view line) {
  std::vector<std::string> words;
  std::istringstream in{std::string(line)};
  for (char c = 0; in >> std::ws && in.peek() != '#' && in.peek() != EOF;) {
    std::string word;
    while (in.peek() != '#' && in.get(c) && c != ' ' && c != '\t') {
      word += c;
      std::string value;
      if ((c == '=' || word == kernel_label) && in.peek() == '"' && in >> std::quoted(value)) word += value;
    }
    const auto field = words.empty() ? std::nullopt : find_field(spec, words.back().substr(0, words.back().find('=')));
    if (field && spec.fields[*field].kind == Kind::word && word.find('=') == std::string::npos) {
      words.back() += ' ' + word;
    } else {
      words.push_back(std::move(word));
    }
  }
  return words;
}

bool is_list_of_assignments(const Spec& spec, std::string_view text) {
  for (const std::string_view line : split(text.substr(0, 1 << 16), '\n')) {
    const std::vector<std::string> words = words_of(spec, line);
    if (words.empty()) continue;
    if (words.front().starts_with(kernel_label)) return true;
    const std::size_t equals = words.front().find('=');
    return equals != std::string::npos && (words.size() > 1 || find_field(spec, words.front().substr(0, equals)));
  }
  return false;
}

std::vector<ListedProblem> parse_lines(const ListReader& reader, std::string_view text) {
  std::vector<ListedProblem> problems;
  std::set<std::string_view> logged;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    std::vector<std::string> words = words_of(reader.spec, line);
    ++number;
    if (words.empty()) continue;
    if (words.front().starts_with(kernel_label)) {
      if (words.front().substr(kernel_label.size()) != reader.spec.name || !logged.insert(line).second) continue;
      words.erase(words.begin());
    }
    problems.push_back(reader.bind_at(fmt::format("{}:{}", reader.origin, number),
                                      [&] { return parse_assignments(words, &reader.spec); }));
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
    if (!field.default_value && (spec.operand.empty() || !table.find_column(spec.operand))) {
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

std::vector<ListedProblem> parse_table(const ListReader& reader, std::string_view text) {
  const Spec& spec = reader.spec;
  std::vector<std::string> names = names_of(spec.fields);
  if (!spec.operand.empty()) names.push_back(spec.operand);
  DelimitedReader table(text, reader.origin, names);
  const auto columns = match_columns(spec, table, reader.origin, reader.warn);
  const auto operand = spec.operand.empty() ? std::nullopt : table.find_column(spec.operand);
  std::vector<ListedProblem> problems;
  while (table.next()) {
    Record fields;
    if (operand && !table.cell(*operand).empty()) fields.push_back({spec.operand, std::string(table.cell(*operand))});
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (columns[i] && !table.cell(*columns[i]).empty())
        fields.push_back({spec.fields[i].name, table.value(*columns[i], spec.fields[i].kind)});
    }
    problems.push_back(reader.bind_at(table.place(), [&] { return fields; }));
  }
  return problems;
}

bool takes_words(const Spec& spec, const std::string& name) {
  if (const auto field = find_field(spec, name)) return spec.fields[*field].kind == Kind::word;
  const auto parameter = index_named(spec.parameters, name);
  return name == spec.operand || (parameter && spec.parameters[*parameter].values.front().kind() == Kind::word);
}

}  // namespace

Record parse_assignments(std::span<const std::string> words, const Spec* spec) {
  Record record;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0)
      throw InputError(fmt::format("expected NAME=VALUE, found {}", quote(word)));
    const std::string text = word.substr(equals + 1);
    const std::string name = word.substr(0, equals);
    const bool is_word = spec != nullptr && takes_words(*spec, name);
    record.push_back({name, is_word ? text : read_number(text, '.').value_or(text)});
  }
  return record;
}

std::optional<std::filesystem::path> find_operand(const std::string& name) {
  std::error_code ignored;
  if (std::filesystem::exists(name, ignored)) return name;
  const char* folder = std::getenv("FORETUNE_DATA");
  if (folder == nullptr || !std::filesystem::exists(std::filesystem::path(folder) / name, ignored)) return std::nullopt;
  return std::filesystem::path(folder) / name;
}

std::string missing_operand(const std::string& name) {
  return fmt::format("there is no file {}, here or under $FORETUNE_DATA", name);
}

ListedProblem list_problem(const Spec& spec, Record fields, const Describe& describe,
                           const std::filesystem::path& beside) {
  const auto named = spec.operand.empty() ? std::nullopt : index_named(fields, spec.operand);
  if (!named) return {bind_problem(spec, fields)};
  std::string operand = fields[*named].value.text();
  fields.erase(fields.begin() + static_cast<std::ptrdiff_t>(*named));
  std::error_code ignored;
  if (std::filesystem::exists(beside / operand, ignored)) operand = beside / operand;
  const bool is_described = std::all_of(spec.fields.begin(), spec.fields.end(), [&](const ProblemField& field) {
    return field.default_value || index_named(fields, field.name);
  });
  if (!is_described && describe) {
    const auto file = find_operand(operand);
    if (!file) throw InputError(missing_operand(operand));
    fields = describe(*file, std::move(fields));
  }
  return {bind_problem(spec, fields), operand};
}

std::vector<ListedProblem> read_problems(const Spec& spec, const std::filesystem::path& file, const Warn& warn,
                                         const Describe& describe) {
  const std::string text = read_text(file);
  const ListReader reader{spec, file, warn, describe};
  auto problems = is_driver_log(text)                  ? parse_driver_log(spec, text, file, warn)
                  : is_list_of_assignments(spec, text) ? parse_lines(reader, text)
                                                       : parse_table(reader, text);
  if (problems.empty()) throw InputError(reader.origin + ": the file lists no problem");
  return problems;
}

}  // namespace foretune
