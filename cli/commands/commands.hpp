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
void report_command(const Arguments& arguments);
[[noreturn]] void collect_on_ray(const Arguments& arguments, std::span<char*> words);
/// These return the exit status.
int recheck_command(const Arguments& arguments);
int infer_command(const Arguments& arguments);
int tune_command(const Arguments& arguments);
int bench_command(const Arguments& arguments, std::span<char*> words);

bool has_pytorch_peers(std::string_view kernel);

}  // namespace foretune
