// What the name of a column, or of another tuner's metric, says about the quantity under it.
#pragma once

#include <optional>
#include <string>

#include "datasets/exchange/imported.hpp"

namespace foretune {

enum class Measure : std::uint8_t {
  unknown,
  time,
  /// A time that is not the kernel's, such as compile_ms or stddev_us.
  side_time,
  /// More is better.
  rate,
  /// Less is better, but it is no time: energy, power, cycles or memory.
  cost,
  /// A measure of merit that may go either way, such as "score".
  merit,
};

struct Meaning {
  Measure measure = Measure::unknown;
  /// The unit of time that the name holds, if any.
  std::string unit = {};
  /// The name can hardly be anything but the time of a run.
  bool is_certain = false;
  /// It says "time" and perhaps a unit, and nothing else.
  bool is_plain = false;
};

Meaning meaning_of(const std::string& name);

/// How to read the objective called `name`. `stated_unit` is what the file or its format says apart from the name, and
/// `usual_unit` is assumed for a time if nothing says more. Throws InputError, naming the flags that would settle it,
/// if the direction is unclear or the options contradict the file.
Reading reading_of(const std::string& name, const std::string& stated_unit, const std::string& usual_unit,
                   const ImportOptions& options);

}  // namespace foretune
