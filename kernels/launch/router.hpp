// For a caller that can also run a problem on the vendor's library: which of the two should, without waiting.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "foretune/runner.hpp"
#include "kernels/kernel.hpp"

namespace foretune {

struct Route {
  enum class Kind : std::uint8_t {
    own,         ///< The predicted configuration.
    substitute,  ///< The best one whose binaries are loaded, while the predicted one compiles.
    compiling,
    vendor_is_faster,
    /// No model was measured on this GPU, or the model cannot tell who would win.
    no_model,
    outside_training_range,
    /// The problem breaks a rule.
    refused,
    failed,
  };

  Kind kind;
  /// For people.
  std::string reason;
  /// What to give `Runner::launch`.
  Record pinned = {};

  bool is_own() const { return kind == Kind::own || kind == Kind::substitute; }
};

struct RouteTerms {
  /// Waits for the predicted configuration's binaries. So does a stream that is being captured, since a graph would
  /// keep a substitute for ever.
  bool waits = false;
  /// Waits too, so that the result depends on the arguments alone.
  bool deterministic = false;
  /// What the caller does beside the vendor's library, and the kernel does by itself. It follows from the problem.
  std::int64_t extra_launches = 0;
  std::int64_t extra_bytes = 0;
};

/// Safe to share between threads. It must live until its background compilations end.
class Router {
 public:
  /// A model that has no times of the vendor's library gets every problem on a GPU of `trusted_architecture`, and none
  /// on another.
  Router(std::string_view builtin_kernel, std::int64_t trusted_architecture)
      : runner_(Runner::builtin(builtin_kernel)), trusted_architecture_(trusted_architecture) {}

  /// On the current context's GPU. Starts compiling whatever the predicted configuration lacks.
  std::shared_ptr<const Route> route(std::span<const Field> problem, const RouteTerms& terms, Stream stream);

  const Spec& spec() const { return *runner_.kernel().spec; }
  /// It launches a route that is the kernel's own, and has then nothing to compile.
  const Runner& runner() const { return runner_; }

 private:
  class ForContext;

  Runner runner_;
  std::int64_t trusted_architecture_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<ForContext>> contexts_;
};

}  // namespace foretune
