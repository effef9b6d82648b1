// The models that `tune --install` keeps for this user: a folder for each kernel, with a file for each GPU.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "predictor/model.hpp"

namespace foretune {

/// $FORETUNE_MODELS, else foretune/models in the user's data folder. Empty if there is none.
std::filesystem::path installed_folder();

/// Where the kernel's model for this device is kept. Throws InputError if there is no folder.
std::filesystem::path installed_path(std::string_view kernel, const Device& device);

struct InstalledFile {
  std::filesystem::path path;
  /// Null if the file cannot be read.
  std::shared_ptr<const Model> model;
  /// Why it cannot be used; empty if it can.
  std::string fault = {};
};

/// Of one kernel, or of all if that is empty. With a spec, a model that no longer matches it has a fault.
std::vector<InstalledFile> installed_files(std::string_view kernel, const Spec* spec);

}  // namespace foretune
