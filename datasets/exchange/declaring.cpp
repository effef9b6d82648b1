#include "datasets/exchange/declaring.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {
namespace {

// A field is a number if this share of the problems say so. The others are then mistakes, such as "n/a".
constexpr double numeric_share = 0.8;

// What one field or parameter has been seen to be.
struct Seen {
  std::string name;
  std::set<Value> numbers = {};
  /// By their lower case.
  std::map<std::string, std::string> words = {};
  std::size_t number_count = 0;
  std::size_t count = 0;

  bool is_numeric() const {
    return static_cast<double>(number_count) >= numeric_share * static_cast<double>(count) && !numbers.empty();
  }

  Document::Array values() const {
    std::vector<Value> sorted(numbers.begin(), numbers.end());
    std::ranges::sort(sorted, {}, &Value::real);
    for (const auto& [lower, word] : words) {
      if (!numbers.contains(Value::parse(word)) || Value::parse(word).text() != word) sorted.emplace_back(word);
    }
    if (sorted.size() > max_values)
      throw InputError(
          fmt::format("{} has more than {} different values, so it is no choice to learn", quote(name), max_values));
    return {sorted.begin(), sorted.end()};
  }
};

template <typename Declarations>
std::vector<Seen> survey(std::vector<Bound>& records, const Declarations* earlier) {
  std::vector<Seen> all;
  const auto alike = [](const auto& items, const std::string& name) {
    const auto exact = std::ranges::find_if(items, [&](const auto& item) { return item.name == name; });
    return exact != items.end()
               ? exact
               : std::ranges::find_if(items, [&](const auto& item) { return lowercase(item.name) == lowercase(name); });
  };
  for (Bound& bound : records) {
    for (auto& [name, value] : bound.record) {
      const auto* declared =
          earlier != nullptr && alike(*earlier, name) != earlier->end() ? &*alike(*earlier, name) : nullptr;
      if (declared != nullptr) name = declared->name;
      if (!index_named(all, name)) {
        all.push_back({name});
        if (all.size() > max_fields)
          throw InputError(fmt::format("a table may have at most {} fields or parameters", max_fields));
        for (const Value& old : declared != nullptr ? declared->values : std::vector<Value>()) {
          if (old.kind() == Kind::word && Value::parse(old.word()).kind() == Kind::word)
            all.back().words.emplace(lowercase(old.word()), old.word());
        }
      }
      Seen& seen = all[index_named(all, name).value()];
      ++seen.count;
      if (value.kind() == Kind::word) {
        value = seen.words.try_emplace(lowercase(value.word()), value.word()).first->second;
      } else {
        seen.numbers.insert(value);
        ++seen.number_count;
      }
    }
  }
  return all;
}

const Document* default_of(const Document& traits, const std::string& field) {
  const Document* known = traits.find("problem") != nullptr ? traits["problem"].find(field) : nullptr;
  return known != nullptr ? known->find("default") : nullptr;
}

// A name that some records lack has the value "none" in those, unless the format gives it a default. Every record then
// lists its names in one order.
void fill_gaps(std::vector<Bound>& records, std::vector<Seen>& all, const Document& traits) {
  for (Bound& bound : records) {
    Record whole;
    for (Seen& seen : all) {
      const auto index = index_named(bound.record, seen.name);
      const Document* otherwise = index ? nullptr : default_of(traits, seen.name);
      if (otherwise != nullptr && otherwise->value().kind() != Kind::word) seen.numbers.insert(otherwise->value());
      if (otherwise != nullptr) continue;
      whole.push_back(
          {seen.name, index ? bound.record[*index].value : seen.words.try_emplace("none", "none").first->second});
    }
    bound.record = std::move(whole);
  }
}

Document declare_field(const Seen& seen, const Document& traits, const ImportOptions& options) {
  const Document* known = traits.find("problem") != nullptr ? traits["problem"].find(seen.name) : nullptr;
  Document field = known != nullptr ? *known : Document::table();
  const std::string lower = lowercase(seen.name);
  if (std::ranges::count(options.batch, seen.name) > 0 || lower == "batch" || lower == "batch_size" ||
      lower == "batchsize")
    field.set("batch", true);
  if (seen.is_numeric()) {
    const bool is_real = seen.numbers.rbegin()->kind() == Kind::real;
    const auto [min, max] = std::ranges::minmax(seen.numbers, {}, &Value::real);
    field.set("min", is_real ? min.real() : min);
    field.set("max", is_real ? max.real() : max);
    return field;
  }
  Seen with_default = seen;
  if (const Document* word = field.find("default"))
    with_default.words.emplace(lowercase(word->value().text()), word->value().text());
  field.set("values", with_default.values());
  return field;
}

Document infer_spec(const ImportedTable& table, const ImportOptions& options, const Spec* earlier, Declared& declared) {
  std::vector<Seen> fields = survey(declared.problems, earlier != nullptr ? &earlier->fields : nullptr);
  std::vector<Seen> parameters = survey(declared.configurations, earlier != nullptr ? &earlier->parameters : nullptr);
  fill_gaps(declared.problems, fields, table.traits);
  fill_gaps(declared.configurations, parameters, Document::table());
  for (const std::string& name : options.batch) {
    if (!index_named(fields, name)) throw InputError(unknown_name("field", name, names_of(fields)));
  }
  Document::Table problem;
  for (const Seen& seen : fields) problem.push_back({seen.name, declare_field(seen, table.traits, options)});
  Document::Table choices;
  for (const Seen& seen : parameters) choices.push_back({seen.name, seen.values()});
  Document document = table.traits;
  document.set("problem", problem);
  document.set("parameters", choices);
  return document;
}

// The rules are left behind: they apply when the spec itself is named, and nothing is lost if they change.
Document declarations_of(const Spec& spec) {
  Document document = Document::table();
  for (const char* key : {"problem", "parameters", "split_by_device"}) {
    if (const Document* part = spec.document.find(key)) document.set(key, *part);
  }
  return document;
}

void bind_records(Declared& declared) {
  const Spec& spec = *declared.spec;
  for (Bound& bound : declared.problems) {
    try {
      bind_problem(spec, bound.record);
    } catch (const InputError& error) {
      bound.refusal = error.what();
    }
  }
  Evaluator evaluator(spec, Device{});
  for (Bound& bound : declared.configurations) {
    if (!evaluator.bind(bound.record)) bound.refusal = "the spec has no such configuration";
  }
}

}  // namespace

Declared declare(const std::string& kernel, const ImportedTable& table, const ImportOptions& options,
                 const Spec* earlier) {
  Declared declared;
  for (const Record& record : table.problems.all()) declared.problems.push_back({record});
  for (const Record& record : table.configurations.all()) declared.configurations.push_back({record});
  Document document = options.spec ? declarations_of(*options.spec) : infer_spec(table, options, earlier, declared);
  document.set("name", kernel);
  declared.spec = Spec::from_document(std::move(document), "the imported table");
  bind_records(declared);
  return declared;
}

}  // namespace foretune
