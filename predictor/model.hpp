// Everything that a model file holds. docs/formats.md describes the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "predictor/network/ranking.hpp"
#include "predictor/network/shortlists.hpp"
#include "predictor/vendor.hpp"

namespace foretune {

inline constexpr std::uint32_t model_format_version = 2;
inline constexpr std::uint64_t max_model_bytes = std::uint64_t{256} << 20;

struct Model {
  std::shared_ptr<const Spec> spec;
  /// The devices whose measurements it learnt from.
  std::vector<Device> devices;

  /// The configurations that may be emitted, sorted. Empty if every one that obeys the rules may be.
  std::vector<Configuration> configurations;
  /// By architecture, then by position in `configurations`.
  std::map<std::int64_t, std::vector<std::vector<Resources>>> resources;
  /// Whether the spec's default may stand in when none of them fits: it must not have failed.
  bool default_is_sound = true;

  Encoding encoding;
  Weights weights;
  SearchSettings search;
  Shortlists shortlists;
  VendorModel vendor;

  /// The `group_hash` of every problem that it was trained on, sorted.
  std::vector<std::uint64_t> trained_groups;
  /// For each device, the measured winners by `problem_hash`.
  std::vector<std::map<std::uint64_t, Configuration>> winners;
  /// Likewise, the best of a partial sweep, where the networks would choose one that was measured to be slower.
  std::vector<std::map<std::uint64_t, Configuration>> leaders;
  /// Some training problems, on which a kernel's spec is compared with the model's copy.
  std::vector<Problem> examples;
  /// How it was made: sources, compiler, driver, settings. Informative only.
  Document provenance = Document::table();

  bool was_trained_on(const Record& problem, const std::string& device_name) const;
  /// The listed configurations, with resources as recorded for the nearest architecture that has them.
  std::vector<ListedConfiguration> listed_for(const Device& device) const;
  std::unique_ptr<Space> space_for(const Device& device) const;
};

std::string encode_model(const Model& model);
/// Checks everything, so that no file can make a prediction misbehave. Throws InputError, naming `origin`.
std::shared_ptr<Model> decode_model(std::string_view bytes, const std::string& origin);
std::shared_ptr<Model> read_model(const std::filesystem::path& path);

}  // namespace foretune
