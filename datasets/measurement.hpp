#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

namespace foretune {

/// The database stores these numbers, so they never change.
enum class Outcome : std::uint8_t {
  ok,
  /// The best configuration of an imported table that has no times.
  winner,
  compile_error,
  compile_timeout,
  /// The binary needs more registers or shared memory than the device has.
  does_not_fit,
  launch_error,
  out_of_bounds,
  crash,
  timeout,
  incomplete_output,
  nan_output,
  wrong_result,
  /// Not tried, because it crashed or hung on other problems.
  skipped,
  /// An imported table says only that it failed, or the time was zero, negative or not a number.
  failed,
};

inline constexpr std::array<std::string_view, 14> outcome_names = {
    "ok",    "winner",  "compile_error",     "compile_timeout", "does_not_fit", "launch_error", "out_of_bounds",
    "crash", "timeout", "incomplete_output", "nan_output",      "wrong_result", "skipped",      "failed"};

constexpr std::string_view to_string(Outcome outcome) { return outcome_names.at(static_cast<std::size_t>(outcome)); }

/// Whether the outcome shows that the configuration cannot be trusted on any problem.
constexpr bool condemns(Outcome outcome) {
  return outcome >= Outcome::compile_error && outcome <= Outcome::skipped && outcome != Outcome::does_not_fit;
}

inline bool is_usable_time(double time_us) { return std::isfinite(time_us) && time_us > 1e-30 && time_us < 1e30; }

/// What became of one configuration on one problem.
struct Measurement {
  Outcome outcome = Outcome::ok;
  /// The median of `repeats` runs.
  double time_us = 0;
  std::int64_t repeats = 0;
  std::string detail = {};
};

/// What the vendor's library took for one problem.
struct VendorTime {
  /// Such as "cuDNN".
  std::string vendor;
  double time_us = 0;
};

enum class CacheState : std::uint8_t { cold, warm };

inline std::string to_string(CacheState state) { return state == CacheState::cold ? "cold" : "warm"; }

}  // namespace foretune
