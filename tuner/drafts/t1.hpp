// T1, the format in which Kernel Tuner and KTT describe a tuning problem.
#pragma once

#include <filesystem>
#include <string>

namespace foretune::tuner {

bool is_t1_file(const std::filesystem::path& file);
/// The same problem as the text of a spec that lies in `folder`. Throws InputError.
std::string spec_of_t1(const std::filesystem::path& file, const std::filesystem::path& folder);

}  // namespace foretune::tuner
