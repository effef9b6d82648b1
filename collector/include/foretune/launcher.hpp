// Tuning code that foretune does not compile: a program's own launches, or a vendor library.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "foretune/value.hpp"

namespace foretune {

/// One of a spec's buffers, on the GPU.
struct DeviceBuffer {
  std::string name;
  void* address = nullptr;
  /// As a spec names it, such as "fp32".
  std::string type;
  std::int64_t elements = 0;
};

/// One configuration to run on one problem.
struct Candidate {
  Record problem;
  Record configuration;
  /// The spec's buffers, in its order, with the inputs filled. Empty for `Launcher::time_us`.
  std::vector<DeviceBuffer> buffers;

  /// A field of the problem, or a parameter. Throws InputError if there is none such.
  const Value& value(std::string_view name) const;
  /// The same, for an integer.
  std::int64_t operator[](std::string_view name) const { return value(name).integer(); }
  /// A buffer's address. Throws InputError if there is none such.
  void* buffer(std::string_view name) const;
};

/// A caller's functions, in place of a spec's `[launch]`. Give either `launch` or `time_us`. They run in the caller's
/// process, so they cannot be timed out. An exception counts as a failure of that candidate.
struct Launcher {
  /// Runs a candidate on any stream. foretune poisons the outputs before, checks them after, and counts the time during
  /// which the GPU was busy.
  std::function<void(const Candidate&)> launch = {};
  /// Writes the expected outputs. If it is empty, the spec's reference does, or else `launch` with the spec's default.
  std::function<void(const Candidate&)> reference = {};
  /// Runs, checks and times a candidate by itself, and returns microseconds. foretune then needs no GPU.
  std::function<double(const Candidate&)> time_us = {};
  /// Names the code behind the functions. Measurements of different versions are kept apart.
  std::string version = {};
};

}  // namespace foretune
