#include "datasets/text/json.hpp"

#include <limits>
#include <nlohmann/json.hpp>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Json = nlohmann::ordered_json;
using Type = Document::Type;

Json convert(const Document& document) {
  switch (document.type()) {
    case Type::null: return nullptr;
    case Type::boolean: return document.boolean();
    case Type::integer: return document.integer();
    case Type::real: return document.real();
    case Type::text: return document.text();
    case Type::array: {
      Json array = Json::array();
      for (const Document& item : document.items()) array.push_back(convert(item));
      return array;
    }
    default: {
      Json object = Json::object();
      for (const auto& [name, value] : document.members()) object[name] = convert(value);
      return object;
    }
  }
}

// Builds a document from the parser's events, which keeps the members' order at no cost and bounds the nesting.
class Builder final : public Json::json_sax_t {
 public:
  Document result;
  /// An error past this position is taken as the end of an interrupted file.
  std::size_t may_end_at = std::numeric_limits<std::size_t>::max();

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override {
    return value > std::numeric_limits<std::int64_t>::max() ? add(static_cast<double>(value)) : add(value);
  }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(true); }
  bool start_array(std::size_t /*size*/) override { return open(false); }
  bool key(std::string& name) override {
    open_.back().members.push_back({std::move(name), {}});
    return true;
  }
  bool end_object() override { return close(std::move(open_.back().members)); }
  bool end_array() override { return close(std::move(open_.back().items)); }
  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) override {
    if (position > may_end_at && !open_.empty()) return close_interrupted();
    const std::string_view message = error.what();
    throw InputError(std::string(message.substr(message.find(' ') + 1, 300)));
  }

 private:
  struct Open {
    bool is_table;
    Document::Table members = {};
    Document::Array items = {};
  };

  bool close_interrupted() {
    open_.resize(std::min<std::size_t>(open_.size(), 2), {true});
    Document::Table& last = open_.back().members;
    if (!last.empty() && last.back().value.is(Type::null)) last.pop_back();
    while (!open_.empty()) open_.back().is_table ? end_object() : end_array();
    return false;
  }
  bool open(bool is_table) {
    if (open_.size() >= Document::max_depth)
      throw InputError(concat("nested more than ", Document::max_depth, " levels deep"));
    open_.push_back({is_table});
    return true;
  }
  bool close(Document finished) {
    open_.pop_back();
    return add(std::move(finished));
  }
  bool add(Document value) {
    if (open_.empty()) {
      result = std::move(value);
    } else if (open_.back().is_table) {
      open_.back().members.back().value = std::move(value);
    } else {
      open_.back().items.push_back(std::move(value));
    }
    return true;
  }

  std::vector<Open> open_;
};

void replace_non_finite(std::string& text) {
  std::string plain;
  std::size_t copied = 0;
  for (std::size_t i = text.find_first_of("\"NI"); i < text.size(); i = text.find_first_of("\"NI", i + 1)) {
    if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"';) i += text[i] == '\\' ? 2 : 1;
      continue;
    }
    const std::string_view word = text[i] == 'N' ? "NaN" : "Infinity";
    if (text.compare(i, word.size(), word) != 0) continue;
    plain.append(text, copied, i - copied - (i > copied && text[i - 1] == '-' ? 1 : 0)).append("null");
    copied = i + word.size();
    i = copied - 1;
  }
  if (copied > 0) text = plain.append(text, copied);
}

bool build(std::string_view text, const std::string& origin, Builder& builder) {
  try {
    return Json::sax_parse(text, &builder);
  } catch (const InputError& error) {
    throw InputError(concat(origin, ": ", error.what()));
  }
}

}  // namespace

std::string to_json(const Document& document, int indent) {
  return convert(document).dump(indent, ' ', false, Json::error_handler_t::replace);
}

Document parse_json(std::string_view text, const std::string& origin) {
  Builder builder;
  build(text, origin, builder);
  return std::move(builder.result);
}

PythonJson parse_python_json(std::string text, const std::string& origin) {
  replace_non_finite(text);
  Builder builder;
  builder.may_end_at = text.size();
  const bool is_whole = build(text, origin, builder);
  return {std::move(builder.result), is_whole};
}

}  // namespace foretune
