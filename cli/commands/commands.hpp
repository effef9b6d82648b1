#pragma once

#include <span>

#include "cli/arguments.hpp"
#include "predictor/base/document.hpp"

namespace foretune {

/// Each prints its results, as text or as JSON, and throws on failure.
void kernels_command(const Arguments& arguments);
void collect_command(const Arguments& arguments);
void predict_command(const Arguments& arguments);
void compare_command(const Arguments& arguments);
void compile_command(const Arguments& arguments);
void lint_command(const Arguments& arguments);
void import_command(const Arguments& arguments);
void export_command(const Arguments& arguments);
void merge_command(const Arguments& arguments);
/// These return the exit status.
int tune_command(const Arguments& arguments);
int bench_command(const Arguments& arguments, std::span<char*> words);

bool has_pytorch_peers(std::string_view kernel);

/// `collect`, without printing its summary.
struct CollectReport;
CollectReport collect(const Arguments& arguments);
std::string summary_of(const CollectReport& report);

}  // namespace foretune
