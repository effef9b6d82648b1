// The command line of `foretune`. Its helper programs take the same one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace foretune {

/// A text is empty where its option was not given.
struct Arguments {
  std::string command;
  std::string kernel;
  /// FIELD=VALUE words, or files to merge.
  std::vector<std::string> words;
  bool json = false;

  std::string db;
  std::string model;
  std::string out;
  std::string from;
  std::string problems;
  std::string device;
  std::string format;
  std::string cache;

  /// Names parted by commas.
  std::string problem_columns;
  std::string parameter_columns;
  std::string batch_columns;
  std::string time_column;

  std::optional<std::size_t> samples;
  std::uint64_t seed = 0;
  std::string budget;
  std::optional<std::size_t> measurements;
  std::string shard;
  std::string ray;
  std::size_t shards = 0;
  bool test = false;
  int gpu = 0;
  std::string timer;
  std::string timeout = "10s";
  std::string compile_timeout = "2m";
  unsigned jobs = 0;
  std::string replay;

  std::optional<double> holdout;
  std::optional<std::size_t> max_binaries;
  std::string train_on = "cpu";
  std::vector<std::string> settings;

  std::size_t top = 1;
  std::size_t beam = 0;
  std::vector<std::string> pins;
  std::optional<std::int64_t> max_workspace;
  bool deterministic = false;

  std::string devices;
  std::string layers;
  std::string generate;
  std::optional<std::size_t> depth;
  std::string input;
  std::string truth;
  std::optional<float> bias;
  float cap = 32;
  std::size_t batch_rows = 0;
  int repeats = 0;
  bool reference = false;
  std::vector<std::string> without;

  bool live = false;
  std::string only;
};

/// The arguments or, after printing help or the version, the exit status. Throws InputError.
std::variant<Arguments, int> parse_arguments(int count, const char* const* words);

}  // namespace foretune
