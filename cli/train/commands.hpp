// The commands that need LibTorch.
#pragma once

#include "cli/arguments.hpp"

namespace foretune {

void train_command(const Arguments& arguments);
void latency_command(const Arguments& arguments);

}  // namespace foretune
