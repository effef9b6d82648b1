#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "foretune/gpu.hpp"

namespace foretune {

struct Kernel;

/// An array on the GPU, with what `Runner::launch_checked` compares with the spec.
struct TypedBuffer {
  const void* address = nullptr;
  /// As a spec names it, such as "fp32".
  std::string_view type;
  std::int64_t elements = 0;
};

/// Predicts, compiles and launches one kernel, on the GPU of the calling thread's current context.
/// Safe to share between threads, and to call while the stream is being captured into a graph. Copies share all state.
/// A graph uses the runner's code and workspace, so keep the runner for as long as the graph.
class Runner {
 public:
  /// A kernel of your own. Throws InputError if the model's launches no longer match the spec's.
  static Runner load(const std::filesystem::path& spec_file, const std::filesystem::path& model_file);
  /// The same, with the model that `tune` left beside the spec, or that `tune --install` kept for this GPU.
  static Runner load(const std::filesystem::path& spec_file);
  /// The runner behind a built-in kernel's function, such as `conv2d`.
  static Runner& builtin(std::string_view kernel);
  /// With no model, the spec's default configuration is used.
  Runner(Kernel kernel, std::vector<std::shared_ptr<const Model>> models);

  /// `buffers` are the device addresses of the spec's buffers in the spec's order. Leave out workspace,
  /// counters and those that no launch takes.
  void launch(std::span<const Field> problem, std::span<const void* const> buffers, Stream stream) const;
  void launch(std::initializer_list<Field> problem, std::initializer_list<const void*> buffers, Stream stream) const {
    launch(std::span(problem), std::span(buffers), stream);
  }
  /// The same, with some parameters pinned.
  void launch(std::span<const Field> problem, const Record& pinned, std::span<const void* const> buffers,
              Stream stream) const;

  /// The same, but throws InputError if a buffer has another type than the spec's, is too small, or is less aligned
  /// than those that were verified.
  void launch_checked(std::span<const Field> problem, std::span<const TypedBuffer> buffers, Stream stream) const;

  /// Compiles and loads what `launch` would need, and returns what it would launch.
  Choice prepare(std::span<const Field> problem, const Record& pinned = {}) const;
  Choice prepare(std::initializer_list<Field> problem) const { return prepare(std::span(problem)); }

  /// Later launches use this model, for example one retrained for the GPU at hand. If it is for a built-in kernel
  /// that has changed since the release which trained it, they use the shipped models.
  void use_model(const std::filesystem::path& model_file);
  /// Later launches obey these limits. With `top` above 1, the first launch of a problem outside a graph's capture
  /// waits for the stream, times that many configurations on the caller's buffers, and keeps to the fastest.
  void set_options(const PredictOptions& options);
  /// The predictor that answers for the current GPU. Throws InputError if there is no model.
  Predictor predictor() const;
  /// Frees the workspace that launches on the current GPU have allocated, after waiting for them.
  void release_workspace() const;

 private:
  friend class Router;
  class State;

  const Kernel& kernel() const;

  std::shared_ptr<State> state_;
};

}  // namespace foretune
