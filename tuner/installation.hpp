// Puts a new model to the test against the one in use, and installs it if it is no slower.
#pragma once

#include <chrono>
#include <filesystem>

#include "tuner/collecting.hpp"

namespace foretune::tuner {

/// Of a budget.
inline constexpr double part_for_installing = 0.1;

class Installation {
 public:
  /// Throws InputError if the model could not be installed. The target must outlive this.
  Installation(const Target& target, const Device& device);

  bool has_model_in_use() const { return in_use_.has_value(); }
  /// A file for the work in progress, with this extension, that no program takes for an installed model.
  std::string work_file(const char* extension) const;

  /// Times both models' choices on the problems that the new one never saw, for about `patience` if that is not 0.
  InstallResult offer(const std::string& model_file, const Collecting& collecting, Duration patience) const;

 private:
  const Target& target_;
  std::filesystem::path path_;
  std::optional<Predictor> in_use_;
};

}  // namespace foretune::tuner
