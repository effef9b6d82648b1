#include "kernels/compile/cubin.hpp"

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "predictor/base/bytes.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// The `.nv.info` sections are lists of attributes, numbered as `cuobjdump --dump-elf` shows them.
constexpr std::uint8_t sized_format = 4;
constexpr std::uint8_t frame_size_attribute = 0x11;
constexpr std::uint8_t parameter_attribute = 0x17;
constexpr std::uint8_t register_count_attribute = 0x2F;
// From compute capability 9.0, a function's shared section starts with the driver's own kibibyte.
constexpr std::uint32_t reserved_shared_bytes = 1024;

class Elf {
 public:
  explicit Elf(std::string_view bytes) : bytes_(bytes) {
    const auto header = ByteReader(bytes).fixed<Elf64_Ehdr>();
    ByteReader table(bytes.substr(header.e_shoff));
    for (int i = 0; i < header.e_shnum; ++i) sections_.push_back(table.fixed<Elf64_Shdr>());
    names_ = contents(sections_.at(header.e_shstrndx));
  }

  const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  std::string_view name(const Elf64_Shdr& section) const { return string_at(names_, section.sh_name); }
  std::string_view contents(const Elf64_Shdr& section) const {
    return section.sh_type == SHT_NOBITS ? std::string_view() : bytes_.substr(section.sh_offset, section.sh_size);
  }
  const Elf64_Shdr* find(std::string_view wanted) const {
    const auto match = std::find_if(sections_.begin(), sections_.end(),
                                    [&](const Elf64_Shdr& section) { return name(section) == wanted; });
    return match == sections_.end() ? nullptr : &*match;
  }
  std::string_view contents(std::string_view section_name) const {
    const Elf64_Shdr* section = find(section_name);
    return section != nullptr ? contents(*section) : std::string_view();
  }
  std::string_view symbol_name(std::uint32_t index) const {
    return string_at(contents(".strtab"),
                     ByteReader(contents(".symtab").substr(index * sizeof(Elf64_Sym))).fixed<Elf64_Sym>().st_name);
  }

 private:
  static std::string_view string_at(std::string_view table, std::size_t offset) {
    return table.substr(offset, table.find('\0', offset) - offset);
  }

  std::string_view bytes_;
  std::string_view names_;
  std::vector<Elf64_Shdr> sections_;
};

template <typename Visit>
void for_each_attribute(std::string_view section, Visit visit) {
  for (ByteReader in(section); !in.done();) {
    const auto format = in.fixed<std::uint8_t>();
    const auto attribute = in.fixed<std::uint8_t>();
    const auto size = in.fixed<std::uint16_t>();
    if (format == sized_format) visit(attribute, ByteReader(in.raw(size)));
  }
}

std::string hash_code(const Elf& elf, const std::string& symbol) {
  Hash hash;
  for (const Elf64_Shdr& section : elf.sections()) {
    const std::string_view name = elf.name(section);
    const bool is_code = name.starts_with(".text.");
    const bool is_other_kernel =
        is_code && name.substr(6) != symbol && elf.find(concat(".nv.constant0.", name.substr(6))) != nullptr;
    const bool is_data =
        name == ".nv.global.init" || (name.starts_with(".nv.constant") && !name.starts_with(".nv.constant0"));
    if ((is_code && !is_other_kernel) || is_data) hash.add(elf.contents(section));
  }
  return hash.hex();
}

// The compiler puts a variable of internal linkage into a namespace that the source does not name.
std::string source_name(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
  if (!demangled) return symbol;
  std::vector<std::string> parts;
  for (const std::string_view part : split(demangled.get(), ':')) {
    if (!part.empty() && !part.starts_with("_INTERNAL_") && !part.starts_with("(anon")) parts.emplace_back(part);
  }
  return join(parts, "::");
}

std::vector<VariableFacts> variables_in(const Elf& elf) {
  std::vector<VariableFacts> variables;
  ByteReader table(elf.contents(".symtab"));
  for (std::uint32_t index = 0; !table.done(); ++index) {
    const auto entry = table.fixed<Elf64_Sym>();
    if (entry.st_size == 0 || entry.st_shndx >= elf.sections().size()) continue;
    const std::string_view section = elf.name(elf.sections()[entry.st_shndx]);
    const std::string symbol(elf.symbol_name(index));
    if (section == ".nv.constant3" || section.starts_with(".nv.global"))
      variables.push_back({source_name(symbol), symbol, entry.st_size});
  }
  return variables;
}

}  // namespace

FunctionFacts inspect_cubin(std::string_view cubin, const std::string& symbol) {
  const Elf elf(cubin);
  if (elf.find(".text." + symbol) == nullptr) throw Error(concat("the compiled code has no function ", symbol));
  FunctionFacts facts;
  facts.code_hash = hash_code(elf, symbol);
  facts.variables = variables_in(elf);
  if (const Elf64_Shdr* shared = elf.find(".nv.shared." + symbol)) {
    const auto bytes = static_cast<std::uint32_t>(shared->sh_size);
    const bool has_reserve = elf.find(".nv.shared.reserved.0") != nullptr && bytes >= reserved_shared_bytes;
    facts.static_shared_bytes = bytes - (has_reserve ? reserved_shared_bytes : 0);
  }
  for_each_attribute(elf.contents(".nv.info"), [&](std::uint8_t attribute, ByteReader value) {
    if (attribute != register_count_attribute && attribute != frame_size_attribute) return;
    if (elf.symbol_name(value.fixed<std::uint32_t>()) != symbol) return;
    (attribute == register_count_attribute ? facts.registers : facts.stack_bytes) = value.fixed<std::uint32_t>();
  });
  for_each_attribute(elf.contents(".nv.info." + symbol), [&](std::uint8_t attribute, ByteReader value) {
    if (attribute != parameter_attribute) return;
    value.fixed<std::uint32_t>();
    const std::size_t ordinal = value.fixed<std::uint16_t>();
    value.fixed<std::uint16_t>();
    facts.parameter_bytes.resize(std::max(facts.parameter_bytes.size(), ordinal + 1));
    facts.parameter_bytes[ordinal] = value.fixed<std::uint32_t>() >> 18;
  });
  return facts;
}

}  // namespace foretune
