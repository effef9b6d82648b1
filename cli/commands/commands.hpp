#pragma once

#include "cli/arguments.hpp"
#include "predictor/base/document.hpp"

namespace foretune {

/// Each prints its results, as text or as JSON, and throws on failure.
void kernels_command(const Arguments& arguments);
void collect_command(const Arguments& arguments);
void predict_command(const Arguments& arguments);
void compare_command(const Arguments& arguments);
void compile_command(const Arguments& arguments);
void export_command(const Arguments& arguments);
void merge_command(const Arguments& arguments);
/// Returns the exit status.
int tune_command(const Arguments& arguments);

/// `collect`, without printing its summary.
struct CollectReport;
CollectReport collect(const Arguments& arguments);
std::string summary_of(const CollectReport& report);

}  // namespace foretune
