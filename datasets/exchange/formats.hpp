// The formats of other tuners. Each reader throws InputError, naming the place, for a file that it cannot read, and
// counts single rows that it cannot use.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "datasets/exchange/imported.hpp"
#include "datasets/store/store.hpp"
#include "datasets/text/json.hpp"

namespace foretune {

/// One file, decompressed. Its text and its JSON are made when they are first asked for.
class InputFile {
 public:
  InputFile(std::string name, std::string contents) : origin(std::move(name)), bytes(std::move(contents)) {}

  const std::string& text() const;
  /// Whether a line near the start has all of these, in any letter case.
  bool has_line_with(std::initializer_list<std::string_view> words) const;
  /// False for a table that has one line of JSON as its title.
  bool is_json() const;
  /// Throws InputError if the file is not JSON, or if it ends too early and must be whole.
  const PythonJson& json(bool must_be_whole = true) const;

  const std::string origin;
  const std::string bytes;

 private:
  mutable std::optional<std::string> text_;
  mutable std::optional<PythonJson> json_;
};

struct Format {
  const char* name;
  bool (*recognises)(const InputFile&);
  void (*read)(const InputFile&, Imported&);
  /// Null if foretune does not write measurements in this format.
  std::string (*write)(const Store&, std::span<const Series>);
};

/// In the order in which they are tried.
std::span<const Format> formats();
/// Throws InputError if there is none.
const Format& format_named(const std::string& name);

/// A file of any format, plain or compressed, or a folder or tar archive of such files.
void import_path(const std::filesystem::path& path, Imported& into);
/// A file's name, up to its first dot.
std::string stem_of(const std::string& origin);

bool is_miopen(const InputFile& source);
bool is_kernel_tuner(const InputFile& source);
bool is_t4(const InputFile& source);
bool is_vllm(const InputFile& source);
bool is_nvbench(const InputFile& source);
bool is_cutlass(const InputFile& source);

void import_miopen(const InputFile& source, Imported& into);
void import_kernel_tuner(const InputFile& source, Imported& into);
void import_t4(const InputFile& source, Imported& into);
void import_vllm(const InputFile& source, Imported& into);
void import_nvbench(const InputFile& source, Imported& into);
void import_cutlass(const InputFile& source, Imported& into);
void import_csv(const InputFile& source, Imported& into);

std::string export_csv(const Store& store, std::span<const Series> series);
std::string export_t4(const Store& store, std::span<const Series> series);

/// One measurement of a first sweep. Names are in the spec's order.
struct ExportedRow {
  const Series& series;
  const Record& problem;
  bool is_test;
  bool is_complete;
  const Record& configuration;
  const Measurement& measurement;
};
void for_each_row(const Store& store, std::span<const Series> series,
                  const std::function<void(const ExportedRow&)>& visit);

}  // namespace foretune
