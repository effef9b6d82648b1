// Finds the files to import, and recognises their formats.
#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/text/compression.hpp"
#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/toml/unicode.hpp"

namespace foretune {
namespace {

std::string json_format(const Document& document) {
  if (!document.is(Document::Type::table)) return {};
  if (document.find("cache") != nullptr || document.find("tune_params_keys") != nullptr) return "kernel-tuner";
  if (document.find("results") != nullptr) return "t4";
  const bool has_sizes = std::ranges::any_of(document.members(),
                                             [](const auto& member) { return parse_integer(member.name).has_value(); });
  return has_sizes ? "vllm" : "";
}

std::string import_json(const std::string& text, const std::string& origin, Imported& into) {
  const auto [document, is_whole] = parse_python_json(text, origin);
  std::string format = into.options.format.empty() ? json_format(document) : into.options.format;
  if (format.empty()) throw InputError(origin + ": JSON, but not a Kernel Tuner cache, T4 results or a vLLM table");
  if (!is_whole && format != "kernel-tuner") throw InputError(origin + ": the file ends too early");
  try {
    if (format == "kernel-tuner") import_kernel_tuner(document, is_whole, origin, into);
    if (format == "t4") import_t4(document, origin, into);
    if (format == "vllm") import_vllm(document, origin, into);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: read as {}: {}", origin, format, error.what()));
  }
  return format;
}

// Returns the format.
std::string import_bytes(const std::string& bytes, const std::string& origin, Imported& into) {
  const std::string& asked = into.options.format;
  if (bytes.starts_with("FTDATA"))
    throw InputError(origin + ": one of foretune's own archives; 'foretune merge' reads it");
  if (bytes.starts_with("SQLite format 3") && (asked.empty() || asked == "miopen")) {
    import_miopen_database(bytes, origin, into);
    return "miopen";
  }
  const std::string text = to_utf8(bytes);
  if (asked == "miopen" || (asked.empty() && is_miopen_text(text))) {
    import_miopen_text(text, origin, into);
    return "miopen";
  }
  if (asked.empty() ? trim(text).starts_with('{') : asked != "csv") return import_json(text, origin, into);
  import_csv(text, origin, into);
  return "csv";
}

// A folder also holds licences, notes and the like.
bool looks_like_data(const std::filesystem::path& file) {
  const std::string name = lowercase(file.filename().string());
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  return !name.starts_with('.') && !has("schema") &&
         std::ranges::any_of(std::array{".json", ".csv", ".tsv", "db.txt", ".db", ".tar"}, has);
}

void import_file(const std::string& bytes, const std::string& origin, Imported& into) {
  if (!is_tar(bytes)) {
    into.formats.insert(import_bytes(bytes, origin, into));
    return;
  }
  for (const auto& [name, contents] : tar_entries(bytes, origin)) {
    const std::string place = concat(origin, '/', name);
    if (looks_like_data(name)) into.formats.insert(import_bytes(decompress(contents, place), place, into));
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
