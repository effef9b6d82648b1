// Vendor libraries that do a built-in kernel's work. Only the benchmark links them.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/hooks.hpp"
#include "kernels/launch/handles.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// The buffers of one problem, filled, which the kernel uses too. Prepared ones are the default configuration's.
struct PeerInputs {
  const Evaluator& evaluator;
  std::function<void*(std::string_view)> buffer;
  CUstream stream;
  /// Whether the kernel's C++ call has a model to prepare an operand with.
  bool has_model;
  const Operand& operand;

  std::int64_t integer(const char* name) const { return evaluator.integer(evaluator.spec().scope.at(name)); }
  std::string word(const char* name) const { return evaluator.value(evaluator.spec().scope.at(name)).word(); }

  template <typename T>
  std::vector<T> fetch(const char* name, std::int64_t count) const {
    return vector_from_bytes<T>(download(address_of(buffer(name)), count * sizeof(T), stream));
  }
};

struct Peer {
  std::string name;
  /// Enqueues all that a call needs each time, and writes the kernel's output buffers.
  std::function<void()> run;
  /// For a peer that has outputs of its own: enqueues their copy to the kernel's, which is not timed.
  std::function<void()> deliver = {};
  /// Libraries may add in lower precision, so their results may be this many times as far off as a configuration's.
  float slack = 10;
  /// An output that it need not match, such as the order of ties.
  std::string unchecked = {};
  /// If not, its time is reported but is not what the speed-up is measured against.
  bool counts = true;
  /// The host's time for what it does once for an operand.
  double preparation_us = 0;
};

struct Peers {
  /// Every way in which a library can do the problem. The benchmark times them all, which is the library's search.
  std::vector<Peer> all;
  /// The host's time for foretune's own preparation of the operand.
  double own_preparation_us = 0;
  /// Where the data, and not only the shape, decides how many bytes must move.
  std::optional<double> floor_bytes = {};
};

using MakePeers = Peers (*)(const PeerInputs&);

/// What a framework runs in the kernel's place, which sweeps time as one more candidate. The kernel's `peer_*.cpp`
/// exports a function `foretune_vendor_of_KERNEL` that returns its address.
struct Vendor {
  const char* name;
  MakePeers ways;
};

/// Whether a built-in kernel has one.
constexpr bool has_vendor(std::string_view kernel) { return kernel == "conv2d"; }

/// By kernel.
inline std::map<std::string, MakePeers>& peer_makers() {
  static std::map<std::string, MakePeers> makers;
  return makers;
}

/// A kernel's `peer_*.cpp` calls this to initialise a constant, which happens when the benchmark is loaded.
inline bool register_peers(const char* kernel, MakePeers make) { return peer_makers().emplace(kernel, make).second; }

}  // namespace foretune
