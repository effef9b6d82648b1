// Finds the files to import, and recognises their formats.
#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/text/compression.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

const Format& format_of(const InputFile& source, const ImportOptions& options) {
  if (source.bytes.starts_with("FTDATA"))
    throw InputError(source.origin + ": one of foretune's own archives; 'foretune merge' reads it");
  if (!options.format.empty()) return format_named(options.format);
  const auto known = std::ranges::find_if(formats(), [&](const Format& format) { return format.recognises(source); });
  if (known != formats().end()) return *known;
  source.json();
  throw InputError(source.origin + ": JSON, but not a Kernel Tuner cache, T4 results or a vLLM table");
}

void import_source(const InputFile& source, Imported& into) {
  const Format& format = format_of(source, into.options);
  into.files.push_back(source.origin);
  into.formats.insert(format.name);
  try {
    format.read(source, into);
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with(source.origin)) throw;
    throw InputError(fmt::format("{}: read as {}: {}", source.origin, format.name, error.what()));
  }
}

// A folder also holds licences, notes and the like.
bool looks_like_data(const std::filesystem::path& file) {
  const std::string name = lowercase(file.filename().string());
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  const auto ends = [&](const char* part) { return name.ends_with(part); };
  return !name.starts_with('.') && !has("schema") &&
         std::ranges::none_of(std::array{"-wal", "-shm", "-journal", ".lock", ".time"}, ends) &&
         std::ranges::any_of(std::array{".json", ".csv", ".tsv", "db.txt", ".db", ".udb", ".tar", ".tgz"}, has);
}

void import_file(std::string bytes, const std::string& origin, Imported& into) {
  if (!is_tar(bytes)) return import_source({origin, std::move(bytes)}, into);
  for (auto& [name, contents] : tar_entries(bytes, origin)) {
    const std::string place = concat(origin, '/', name);
    if (looks_like_data(name)) import_source({place, decompress(std::move(contents), place)}, into);
  }
}

}  // namespace

std::string stem_of(const std::string& origin) {
  const std::string name = std::filesystem::path(origin).filename();
  return name.substr(0, name.find('.', 1));
}

void import_path(const std::filesystem::path& path, Imported& into) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return import_file(read_input(path), path, into);
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(
           path, std::filesystem::directory_options::skip_permission_denied, ignored)) {
    if (entry.is_regular_file(ignored) && looks_like_data(entry.path())) files.insert(entry.path());
  }
  if (files.empty()) throw InputError(path.string() + ": the folder has no JSON, CSV or MIOpen file");
  for (const std::filesystem::path& file : files) import_file(read_input(file), file, into);
}

}  // namespace foretune
