// Turns the names and paths among a workflow's options into kernels, models, problems, tables and back ends.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/backend.hpp"
#include "foretune/predictor.hpp"
#include "kernels/models.hpp"
#include "tuner/flags.hpp"

namespace foretune::tuner {

/// In place of a model file's name: the model that would answer without one.
inline constexpr std::string_view model_in_use = "shipped";

/// What the option `kernel` names. With no spec at hand, it is only a name to look for in a database or a model.
struct Target {
  Target(const std::string& name_or_file, Monitor watching);

  /// Throws InputError if there is no source to compile.
  const Kernel& runnable() const;
  /// The file; else the installed models with the shipped ones, or with the one beside the spec. Each matches the
  /// kernel, unless it is a built-in kernel's from another release. Empty if there is none.
  Models find_models(const std::string& file) const;
  /// The same, but throws InputError if there is none.
  Models models(const std::string& file) const;
  /// The same, with the models in use in place of one from another release.
  Models models_to_launch(const std::string& file) const;
  /// What `--from` names. It may be of another kernel, or stale.
  std::shared_ptr<const Model> earlier_model(const std::string& from, const Device& device) const;
  /// With a note if another device's measurements answer.
  Predictor predictor(const Models& models, const Device& device) const;
  /// The database, else the shipped measurements.
  Store measurements(const std::string& db) const;
  /// Bound to the kernel's spec if there is one, with a note if the measurements have gone stale.
  Table table(const Store& store, std::vector<Series> series) const;
  std::vector<ListedProblem> problems(const Spec& spec, const Problems& list) const;
  /// The list, else the shipped test problems.
  std::vector<ListedProblem> problems_or_tests(const Spec& spec, const Problems& list) const;
  /// Throws InputError unless it measures on `device`, if that is named.
  std::unique_ptr<Backend> backend(const BackendOptions& options, const std::string& device) const;
  BuildSettings build_settings(const BackendOptions& options) const {
    return {options.compile_timeout, options.jobs, monitor};
  }

  std::string name;
  std::optional<Kernel> kernel;
  bool is_builtin;
  /// Where `tune` writes a model, and where the other workflows look for one.
  std::filesystem::path default_model;
  Monitor monitor;
};

/// The named device, else the GPU present, else the models' own.
Device choose_device(const std::string& name, const Models& models);
TableSelection selection_of(const std::string& device, const std::string& cache);
RigSettings rig_settings(const BackendOptions& options);
/// From "0,1,2" or "all".
std::vector<int> parse_gpus(const std::string& list);

/// The prediction in the terms of the evaluator's spec, which is at `problem` and may be newer than the model's.
Configuration predicted_configuration(const Predictor& predictor, const Problem& problem, Evaluator& evaluator);
/// The path of a helper that lies beside the command. Throws Error, saying that it `needs` this, if it was not built.
std::string helper_program(const std::string& name, std::string_view needs);

}  // namespace foretune::tuner
