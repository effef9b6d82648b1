#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/kernel.hpp"

namespace foretune::tuner {

enum class Writing : std::uint8_t { model, archive, other };

/// Throws InputError if `out` cannot be written, or holds what must not be lost: one of `inputs` or of the kernel's
/// files, a spec, a source, a database, or an archive or a model unless that is what is being written.
void check_output(const std::string& out, Writing writing, std::vector<std::string> inputs,
                  const std::optional<Kernel>& kernel = {});

}  // namespace foretune::tuner
