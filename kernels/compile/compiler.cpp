#include "kernels/compile/compiler.hpp"

#include <algorithm>
#include <cstdlib>

#include "kernels/compile/nvcc.hpp"
#include "kernels/compile/nvrtc.hpp"
#include "kernels/launch/stand_in.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::uint64_t max_entry_bytes = 1 << 30;

std::string cache_key(const SourceFile& source, const Unit& unit, std::int64_t architecture) {
  // A cache may hold binaries of versions in which the source's own definition of a macro prevailed.
  const bool overrides = std::ranges::any_of(
      unit.macros, [&](std::string_view macro) { return source.defines(macro.substr(0, macro.find(' '))); });
  return concat(compiler_version(source.compiler()), " sm_", machine_architecture(architecture), ' ', source.hash(),
                ' ', unit.label(), overrides ? " overriding" : "");
}

std::filesystem::path entry_path(const std::string& key) { return cache_folder() / "binaries" / Hash().add(key).hex(); }

Binary inspected(Binary binary) {
  if (binary) binary.facts = inspect_cubin(binary.cubin, binary.symbol);
  return binary;
}

void store(const std::string& key, const Binary& binary) {
  if (cache_folder().empty()) return;
  ByteWriter body;
  for (const std::string* part : {&key, &binary.cubin, &binary.symbol, &binary.log}) body.counted(*part);
  ByteWriter entry;
  entry.fixed(Hash().add(body.bytes()).value());
  entry.raw(body.bytes());
  std::error_code ignored;
  std::filesystem::create_directories(entry_path(key).parent_path(), ignored);
  try {
    publish_file(entry_path(key), entry.bytes());
  } catch (const Error&) {
    // A full or read-only cache costs time, and nothing else.
  }
}

}  // namespace

std::string Binary::first_error() const {
  for (const std::string_view line : split(log, '\n')) {
    if (line.find("error") != std::string_view::npos) return std::string(trim(line));
  }
  return std::string(trim(log));
}

std::filesystem::path cache_folder() {
  if (const char* folder = std::getenv("FORETUNE_CACHE")) return folder;
  if (const char* folder = std::getenv("XDG_CACHE_HOME"); folder != nullptr && *folder != '\0')
    return std::filesystem::path(folder) / "foretune";
  if (const char* home = std::getenv("HOME")) return std::filesystem::path(home) / ".cache" / "foretune";
  return {};
}

std::optional<Binary> find_compiled(const SourceFile& source, const Unit& unit, std::int64_t architecture) {
  const std::string key = cache_key(source, unit, architecture);
  if (cache_folder().empty()) return std::nullopt;
  try {
    const std::string entry = read_file(entry_path(key), max_entry_bytes);
    ByteReader in(entry);
    const auto checksum = in.fixed<std::uint64_t>();
    if (Hash().add(std::string_view(entry).substr(sizeof checksum)).value() != checksum || in.counted() != key)
      return std::nullopt;
    return inspected({std::string(in.counted()), std::string(in.counted()), std::string(in.counted()), {}});
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string compiler_version(Compiler compiler) {
  return compiler == Compiler::nvcc ? nvcc_version() : nvrtc_version();
}

std::vector<Binary> compile_together(const SourceFile& source, std::span<const Unit> units, std::int64_t architecture) {
  std::vector<Binary> binaries;
  std::vector<Unit> missing;
  for (const Unit& unit : units) {
    if (!binaries.emplace_back(find_compiled(source, unit, architecture).value_or(Binary()))) missing.push_back(unit);
  }
  const std::int64_t machine = machine_architecture(architecture);
  std::vector<Binary> made;
  if (source.compiler() == Compiler::nvcc && !missing.empty()) made = run_nvcc(source, missing, machine);
  while (made.size() < missing.size()) made.push_back(run_nvrtc(source, missing[made.size()], machine));
  for (std::size_t i = 0, next = 0; i < units.size(); ++i) {
    if (binaries[i]) continue;
    binaries[i] = inspected(std::move(made[next++]));
    // A failure may be a header that is missing today, so it is not kept.
    if (binaries[i]) store(cache_key(source, units[i], architecture), binaries[i]);
  }
  return binaries;
}

Binary compile(const SourceFile& source, const Unit& unit, std::int64_t architecture) {
  return std::move(compile_together(source, {&unit, 1}, architecture).front());
}

}  // namespace foretune
