// Vendor libraries that do a built-in kernel's work. Only the benchmark program links them.
#pragma once

#include <cuda.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// The buffers of one problem, filled, which the kernel uses too.
struct PeerInputs {
  const Evaluator& evaluator;
  std::function<void*(std::string_view)> buffer;
  CUstream stream;

  std::int64_t integer(const char* name) const { return evaluator.integer(evaluator.spec().scope.at(name)); }
  std::string word(const char* name) const { return evaluator.value(evaluator.spec().scope.at(name)).word(); }
};

struct Peer {
  std::string name;
  /// Enqueues all that a call needs each time, and writes the kernel's output buffers.
  std::function<void()> run;
};

/// Every way in which the library can do the problem. The benchmark times them all, which is the library's search.
std::vector<Peer> conv2d_peers(const PeerInputs& inputs);

}  // namespace foretune
