// The measurements and lists of test problems that come with the built-in kernels.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace foretune {

/// The folder of the running program.
std::filesystem::path program_folder();

std::optional<std::filesystem::path> shipped_measurements(const std::string& kernel);
std::optional<std::filesystem::path> shipped_test_problems(const std::string& kernel);
/// The test problems, and the other lists that figures are measured on. Training problems are never drawn from them.
std::vector<std::filesystem::path> shipped_problem_lists(const std::string& kernel);

}  // namespace foretune
