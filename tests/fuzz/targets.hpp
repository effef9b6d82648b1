// What the fuzzer feeds. Each may throw InputError; anything else that goes wrong is a finding.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace foretune::testing {

using FuzzTarget = void (*)(std::string_view bytes, const std::filesystem::path& scratch);

const std::map<std::string, FuzzTarget>& fuzz_targets();

}  // namespace foretune::testing
