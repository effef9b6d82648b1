// Turns the names and paths of a command line into kernels, models, devices, problems and tables.
#pragma once

#include <optional>
#include <string>

#include "cli/arguments.hpp"
#include "collector/builds.hpp"
#include "datasets/table.hpp"
#include "foretune/predictor.hpp"
#include "kernels/models.hpp"

namespace foretune {

/// What KERNEL names. With no spec at hand, it is only a name to look for in a database or a model.
struct Target {
  std::string name;
  std::optional<Kernel> kernel;
  bool is_builtin = false;
  /// Where `tune` writes a model, and where the other commands look for one.
  std::filesystem::path default_model;

  /// Throws InputError if there is no source to compile.
  const Kernel& runnable() const;
  /// Empty unless the kernel can describe an operand's file.
  Describe describer() const;
};

Target find_target(const Arguments& arguments);

/// --model, else the shipped ones, else the one beside the spec. Each matches the kernel. Empty if there is none.
Models find_models(const Target& target, const std::string& model_file);
/// The same, but throws InputError if there is none.
Models require_models(const Target& target, const std::string& model_file);
/// --device, else the GPU present, else the models' own.
Device choose_device(const Arguments& arguments, const Models& models);
/// Says so if another device's measurements answer.
Predictor make_predictor(const Models& models, const Device& device);

/// --db, else the shipped measurements.
Store open_measurements(const Target& target, const Arguments& arguments);
TableSelection selection_of(const Arguments& arguments);
/// Bound to the target's spec if it has one, with a note if the measurements have gone stale.
Table table_of(const Store& store, const Target& target, std::vector<Series> series);

/// --problems, else the shipped test problems.
std::vector<ListedProblem> listed_or_test_problems(const Target& target, const Spec& spec, const Arguments& arguments);

/// Throws InputError if `out` cannot be written, is one of `inputs`, or is a database.
void check_output(const std::string& out, const std::vector<std::string>& inputs);

/// The prediction in the terms of the evaluator's spec, which is at `problem` and may be newer than the model's.
Configuration predicted_configuration(const Predictor& predictor, const Problem& problem, Evaluator& evaluator);

/// With --replay, a kernel needs no source.
Kernel kernel_to_measure(const Target& target, const Arguments& arguments);
WorkerCommand worker_command();
/// --devices, else --gpu.
std::vector<int> chosen_gpus(const Arguments& arguments);
RigSettings rig_settings(const Arguments& arguments);
BuildSettings build_settings(const Arguments& arguments);

}  // namespace foretune
