// The workflows that only the command offers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "foretune/tuner.hpp"
#include "predictor/base/document.hpp"

namespace foretune::tuner {

/// For `lint` and `compile`; only the latter has a database and a model.
struct BuildOptions {
  std::string kernel, device, db, model;
  Problems problems;
  std::optional<std::size_t> samples;
  std::uint64_t seed = 0;
  BackendOptions backend;
};

struct MergeOptions {
  std::vector<std::string> files;
  std::string db;
};

/// For `report` and `latency`; only the former has a database, problems and a file to write.
struct ModelOptions {
  std::string kernel, model, device, db, cache, out;
  Problems problems;
};

struct InitOptions {
  std::string file, function, out;
};

/// Each returns its command's JSON.
Document init(const InitOptions& options, const Monitor& monitor);
Document lint(const BuildOptions& options, const Monitor& monitor);
Document compile_ahead(const BuildOptions& options, const Monitor& monitor);
Document merge_files(const MergeOptions& options, const Monitor& monitor);
Document write_report(const ModelOptions& options, const Monitor& monitor);
Document latency(const ModelOptions& options, const Monitor& monitor);

}  // namespace foretune::tuner
