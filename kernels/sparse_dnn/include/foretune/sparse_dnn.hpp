// Inference with a whole sparse network, by the rules of the MIT/IEEE/Amazon Sparse DNN Graph Challenge: a layer
// computes Z = Y W, adds the bias to the entries of Z that are not zero, and clamps them to between 0 and the cap.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "foretune/gpu.hpp"
#include "foretune/sparse_matrix.hpp"

namespace foretune {

/// Layers are asked for a few at a time, so a network never has to be in host memory as a whole.
struct SparseLayers {
  std::int64_t count = 0;
  /// Called from several threads. A matrix has a row for each input and a column for each output.
  std::function<SparseMatrix(std::int64_t)> layer;

  static SparseLayers of(std::vector<SparseMatrix> matrices);
  /// By the challenge's rule. `neurons` is a power of two from 64 to 2^20.
  static SparseLayers generate(std::int64_t neurons, std::int64_t count);
};

struct LayerRule {
  float bias = 0;
  float cap = 32;
};

/// The challenge's bias for 1,024, 4,096, 16,384 or 65,536 neurons.
std::optional<float> challenge_bias(std::int64_t neurons);

struct NetworkOptions {
  /// The GPUs that share the rows; one may be named several times. With none, the current one is used.
  std::vector<int> devices;
  /// How many rows the layers are prepared for.
  BatchRange rows = {1000, 60'000};
  /// The most rows on one GPU at a time. With 0, its free memory decides.
  std::int64_t batch_rows = 0;

  /// The savings, none of which changes more than the order in which numbers are added.
  bool merge_columns = true;
  bool reorder = true;
  bool tensor_cores = true;
  bool keep_on_chip = true;
  bool drop_dead_rows = true;
};

struct InferOptions {
  bool keep_activations = false;
  /// With more than 0, each batch runs that many times more, and the median of those is its time.
  int repeats = 0;
};

struct Inference {
  /// The rows that are not all zero at the end, counted from 0 and in order.
  std::vector<std::int64_t> categories;
  /// If asked for, the last layer's outputs for each of those rows.
  std::vector<float> activations;
  /// From the compressed input on the GPU to the categories on the host, on the slowest GPU.
  double seconds = 0;
  /// Weights times rows, counting in each layer only the rows that were still alive when next looked at.
  double live_edges = 0;
};

/// A network on one or more GPUs. Copies share it, and it is safe to use from several threads.
class SparseNetwork {
 public:
  /// Throws InputError, naming the layer, if one is malformed or does not fit the one before it.
  SparseNetwork(const SparseLayers& layers, LayerRule rule, const NetworkOptions& options = {});

  std::int64_t inputs() const;
  std::int64_t outputs() const;
  /// Of all layers together, as they were given.
  std::int64_t weights() const;

  /// `input` has a column for each of the first layer's inputs. The answer does not depend on the GPUs or the batches.
  Inference infer(const SparseMatrix& input, const InferOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// The same on the processor, in plain fp32. It keeps the activations.
Inference infer_on_cpu(const SparseLayers& layers, LayerRule rule, const SparseMatrix& input);

}  // namespace foretune
