// Options by name. The command line, Python's keywords and the helper programs all go through one description of each.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tuner/chores.hpp"

namespace foretune::tuner {

struct Flag {
  /// "--db", or "KERNEL" for a word with no name before it. A final '!' makes it required.
  std::string_view label;
  std::variant<bool*, int*, std::size_t*, std::optional<std::size_t>*, std::optional<std::int64_t>*,
               std::optional<double>*, std::string*, std::vector<std::string>*, Duration*, Problems*>
      place;
  /// How the value is written. Bars part the only words allowed, and a comma means a list parted by commas.
  std::string_view form;
  std::string_view help;

  bool is_required() const { return label.ends_with('!'); }
  std::string name() const { return std::string(label.substr(0, label.find('!'))); }
  /// Empty if any word is allowed.
  std::vector<std::string> choices() const;
};

using Flags = std::vector<Flag>;
Flags operator+(Flags first, const Flags& second);

/// From a table such as {"max_binaries": 8}. Throws InputError for an unknown key or a value of the wrong type.
void read_flags(const Flags& flags, const Document& values);
Document write_flags(const Flags& flags);
/// Throws InputError if a required flag is empty, or a word is not among its choices.
void check_flags(const Flags& flags);

/// From "90", "90s", "5m", "1.5h", "200ms" or "1m30s". Throws InputError, naming `flag`.
Duration parse_duration(std::string_view text, std::string_view flag);
std::string duration_text(double seconds);

/// The flags that several commands share.
Flag kernel_flag(std::string& kernel);
Flag model_flag(std::string& model);
Flag device_flag(std::string& device);
Flag problems_flag(Problems& problems);
Flags search_flags(std::size_t& top, std::size_t& beam);
Flags timing_flags(BackendOptions& o);

Flags flags_of(CollectOptions& options);
Flags flags_of(TrainOptions& options);
Flags flags_of(CompareOptions& options);
Flags flags_of(TuneOptions& options);
Flags flags_of(InstalledOptions& options);
Flags flags_of(RecheckOptions& options);
Flags flags_of(ImportOptions& options);
Flags flags_of(ExportOptions& options);
Flags flags_of(MergeOptions& options);
Flags flags_of(InitOptions& options);
Flags lint_flags(BuildOptions& options);
Flags compile_flags(BuildOptions& options);
Flags report_flags(ModelOptions& options);
Flags latency_flags(ModelOptions& options);

template <typename Options>
void check_options(Options options) {
  check_flags(flags_of(options));
}

}  // namespace foretune::tuner
