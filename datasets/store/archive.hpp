// A database packed for keeping in a repository: under two bytes a measurement, with times rounded by up to 0.05%.
#pragma once

#include <filesystem>
#include <string>

#include "datasets/store/store.hpp"

namespace foretune {

bool is_archive(const std::filesystem::path& path);
/// Unpacks into memory.
Database read_archive(const std::filesystem::path& path);
/// The bytes of an archive of these series.
std::string make_archive(const Store& store, const std::vector<Series>& series);

}  // namespace foretune
