// The formats of other tuners. Each reader throws InputError, naming the place, for a file that it cannot read, and
// leaves out single rows that it cannot use.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "datasets/exchange/imported.hpp"
#include "datasets/store/store.hpp"

namespace foretune {

/// A file of any format, plain or compressed, or a folder or tar archive of such files.
void import_path(const std::filesystem::path& path, Imported& into);

void import_csv(std::string_view text, const std::string& origin, Imported& into);
bool is_miopen_text(std::string_view text);
void import_miopen_text(std::string_view text, const std::string& origin, Imported& into);
void import_miopen_database(std::string_view image, const std::string& origin, Imported& into);
void import_kernel_tuner(const Document& cache, bool is_finished, const std::string& origin, Imported& into);
void import_t4(const Document& file, const std::string& origin, Imported& into);
void import_vllm(const Document& table, const std::string& origin, Imported& into);

/// A file's name, up to its first dot.
std::string stem_of(const std::string& origin);

/// One measurement of a first sweep. Names are in the spec's order.
struct ExportedRow {
  const Series& series;
  const Record& problem;
  bool is_test;
  const Record& configuration;
  const Measurement& measurement;
};
void for_each_row(const Store& store, std::span<const Series> series,
                  const std::function<void(const ExportedRow&)>& visit);

std::string export_csv(const Store& store, std::span<const Series> series);
std::string export_t4(const Store& store, std::span<const Series> series);

/// What the name of one of vLLM's files says.
struct VllmName {
  /// Every field but the number of tokens.
  Record fields;
  std::string device;

  static std::optional<VllmName> parse(const std::string& file);
  std::string file_name() const;
};
/// `choose` gives the configuration for a problem.
std::string export_vllm(const Record& fields, const std::function<Record(const Record&)>& choose);

}  // namespace foretune
