#include "predictor/base/document.hpp"

#include <array>

#include "predictor/base/bytes.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Type = Document::Type;

constexpr std::array<std::string_view, 7> type_names = {"nothing",  "true or false", "an integer", "a real number",
                                                        "a string", "a list",        "a table"};

void write(const Document& document, ByteWriter& out) {
  out.varint(static_cast<std::uint64_t>(document.type()));
  switch (document.type()) {
    case Type::null: break;
    case Type::boolean: out.varint(document.boolean() ? 1 : 0); break;
    case Type::integer: out.signed_varint(document.integer()); break;
    case Type::real: out.fixed(document.real()); break;
    case Type::text: out.counted(document.text()); break;
    case Type::array:
      out.varint(document.items().size());
      for (const Document& item : document.items()) write(item, out);
      break;
    case Type::table:
      out.varint(document.members().size());
      for (const auto& member : document.members()) {
        out.counted(member.name);
        write(member.value, out);
      }
      break;
  }
}

Document read(ByteReader& in, int depth) {
  if (depth > Document::max_depth) throw InputError(concat("nested more than ", Document::max_depth, " levels deep"));
  switch (static_cast<Type>(in.index(type_names.size()))) {
    case Type::null: return {};
    case Type::boolean: return in.index(2) == 1;
    case Type::integer: return in.signed_varint();
    case Type::real: return in.fixed<double>();
    case Type::text: return in.counted();
    case Type::array: {
      Document::Array items;
      for (std::size_t left = in.count(); left > 0; --left) items.push_back(read(in, depth + 1));
      return items;
    }
    default: {
      Document::Table members;
      for (std::size_t left = in.count(); left > 0; --left)
        members.push_back({std::string(in.counted()), read(in, depth + 1)});
      return members;
    }
  }
}

}  // namespace

Document::Document() = default;
Document::Document(bool boolean) : value_(boolean) {}
Document::Document(double real) : value_(real) {}
Document::Document(std::string text) : value_(std::move(text)) {}
Document::Document(std::string_view text) : value_(std::string(text)) {}
Document::Document(const char* text) : value_(std::string(text)) {}
Document::Document(Array array) : value_(std::move(array)) {}
Document::Document(Table table) : value_(std::move(table)) {}
Document::Document(const Document& other) = default;
Document::Document(Document&& other) noexcept = default;
Document& Document::operator=(const Document& other) = default;
Document& Document::operator=(Document&& other) noexcept = default;
Document::~Document() = default;

Document::Document(const Value& value) {
  switch (value.kind()) {
    case Kind::integer: value_ = value.integer(); break;
    case Kind::real: value_ = value.real(); break;
    case Kind::word: value_ = value.word(); break;
  }
}

Document::Document(const Record& record) : value_(Table{}) {
  for (const auto& [name, value] : record) std::get<Table>(value_).push_back({name, value});
}

Document Document::table(std::initializer_list<Member> members) { return Table(members); }

template <typename T>
const T& Document::get(Type expected) const {
  if (const T* value = std::get_if<T>(&value_)) return *value;
  throw InputError(
      concat("expected ", type_names[static_cast<std::size_t>(expected)], ", found ", type_names[value_.index()]));
}

bool Document::boolean() const { return get<bool>(Type::boolean); }
std::int64_t Document::integer() const { return get<std::int64_t>(Type::integer); }
double Document::real() const { return is(Type::integer) ? static_cast<double>(integer()) : get<double>(Type::real); }
const std::string& Document::text() const { return get<std::string>(Type::text); }
const Document::Array& Document::items() const { return get<Array>(Type::array); }
const Document::Table& Document::members() const { return get<Table>(Type::table); }

Value Document::value() const {
  switch (type()) {
    case Type::boolean: return boolean();
    case Type::integer: return integer();
    case Type::real: return real();
    case Type::text: return text();
    default: throw InputError(concat("expected a number or a word, found ", type_names[value_.index()]));
  }
}

Record Document::record() const {
  Record record;
  for (const Member& member : members()) record.push_back({member.name, member.value.value()});
  return record;
}

const Document* Document::find(std::string_view name) const {
  const auto index = index_named(members(), name);
  return index ? &members()[*index].value : nullptr;
}

const Document& Document::operator[](std::string_view name) const {
  if (const Document* member = find(name)) return *member;
  throw InputError(concat(quote(name), " is missing"));
}

void Document::set(std::string_view name, Document value) {
  if (const auto index = index_named(members(), name)) {
    std::get<Table>(value_)[*index].value = std::move(value);
  } else {
    std::get<Table>(value_).push_back({std::string(name), std::move(value)});
  }
}

void Document::push_back(Document item) { std::get<Array>(value_).push_back(std::move(item)); }

std::string Document::encode() const {
  ByteWriter out;
  write(*this, out);
  return out.bytes();
}

Document Document::decode(std::string_view bytes) {
  ByteReader in(bytes);
  Document document = read(in, 0);
  if (!in.done()) throw InputError("bytes are left over after the end");
  return document;
}

}  // namespace foretune
