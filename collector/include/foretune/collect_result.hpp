// What a collection did.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "foretune/device.hpp"
#include "foretune/value.hpp"

namespace foretune {

/// A sweep measures the configurations of one problem, and a pair is one problem with one configuration.
struct CollectResult {
  Device device;
  /// All that were asked for. A test problem counts as two.
  std::size_t sweeps = 0;
  std::size_t sweeps_done = 0;
  /// Those that the database held already.
  std::size_t sweeps_found_complete = 0;
  /// Those that were left out with a note, such as for want of memory.
  std::size_t sweeps_unavailable = 0;
  /// The pairs that this run measured.
  std::size_t pairs = 0;
  /// How many of those had each outcome, such as "ok" or "wrong_result".
  std::map<std::string, std::size_t> outcomes = {};
  /// Records that CUPTI lost. The runs that they belonged to were repeated.
  std::size_t dropped_records = 0;
  double seconds = 0;
  double compile_seconds = 0;
  /// The pairs of problems whose best time is under 50 µs, and the time that they took, compiling aside.
  std::size_t short_pairs = 0;
  double short_seconds = 0;

  /// The fastest configuration that a guided search knows for one problem.
  struct Best {
    Record problem, configuration;
    double time_us = 0;
    /// How many configurations were measured, and whether those are all. Only then is this the optimum.
    std::size_t measured = 0;
    bool is_optimum = false;
  };
  /// Whether the search was guided. `sweeps_done` then counts only the sweeps that it completed.
  bool guided = false;
  std::vector<Best> best = {};
};

}  // namespace foretune
