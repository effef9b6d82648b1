// cuSPARSE has the sparse operand on the left, so the layers are transposed, and a neuron's rows lie together.
#include "kernels/sparse_dnn/peer_cusparse.hpp"

#include <chrono>

#include "kernels/launch/helpers.hpp"
#include "kernels/sparse/pattern.hpp"
#include "kernels/sparse_dnn/live_rows.hpp"
#include "kernels/vendor/peer_libraries.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

// cuSPARSE indexes a dense matrix with 32 bits.
constexpr std::int64_t max_activations = std::int64_t{1} << 30;
constexpr std::int64_t trial_layers = 24;

struct Layer {
  explicit Layer(const SparseMatrix& given) : outputs(given.cols), inputs(given.rows) {
    const SparseMatrix matrix = transposed(given);
    const OwnedStream own = make_stream();
    arrays = {to_device(bytes_of(matrix.offsets), own.get()), to_device(bytes_of(matrix.columns), own.get()),
              to_device(bytes_of(matrix.values), own.get())};
    described = created<cusparseSpMatDescr>(
        cusparseDestroySpMat,
        describe_csr(matrix, arrays[0].pointer(), arrays[1].pointer(), arrays[2].pointer(), CUDA_R_32F));
  }

  std::int64_t outputs, inputs;
  std::array<DeviceMemory, 3> arrays;
  std::shared_ptr<cusparseSpMatDescr> described;
  /// What the last product was prepared for, and with.
  std::tuple<cusparseSpMMAlg_t, std::int64_t, void*> prepared_for;
  std::shared_ptr<cusparseDnMatDescr> from, to;
  DeviceMemory workspace;
};

class PeerNetwork {
 public:
  PeerNetwork(const SparseLayers& layers, LayerRule rule) : layers_(layers.count), rule_(rule) {
    in_parallel(layers_.size(), [&, gpu = current_gpu()](std::size_t i) {
      use_gpu(gpu);
      layers_[i].emplace(layers.layer(static_cast<std::int64_t>(i)));
    });
    for (const auto& layer : layers_) widest_ = std::max({widest_, layer->inputs, layer->outputs});
  }

  std::int64_t batch_rows() const { return max_activations / widest_ - 32; }
  LiveRows load(const SparseMatrix& input, std::int64_t first) const {
    return {input,        first, std::min(first + batch_rows(), input.rows), widest_, LiveRows::Layout::by_neuron,
            stream_.get()};
  }

  /// A first run, which is not timed, makes each layer's descriptors and preprocesses it for the rows that reach it.
  void time(LiveRows& rows, cusparseSpMMAlg_t algorithm, const std::vector<std::int64_t>& depths,
            std::map<std::int64_t, Inference>& results) {
    std::map<std::int64_t, Inference> untimed;
    run(rows, algorithm, depths, untimed);
    run(rows, algorithm, depths, results);
  }

 private:
  void run(LiveRows& rows, cusparseSpMMAlg_t algorithm, const std::vector<std::int64_t>& depths,
           std::map<std::int64_t, Inference>& results) {
    const auto start = std::chrono::steady_clock::now();
    rows.start(1);
    std::int64_t done = 0;
    for (const std::int64_t depth : depths) {
      for (std::int64_t look = done; done < depth && rows.rows() > 0; ++done) {
        apply(*layers_[done], rows, algorithm);
        if (done < look || done + 1 == depth) continue;
        look = done + 1 + done / 8;
        rows.count_live();
        rows.drop_dead();
      }
      rows.count_live();
      for (const std::int64_t name : rows.live_names()) results[depth].categories.push_back(name);
      results[depth].seconds += seconds_since(start);
    }
  }

  void apply(Layer& layer, LiveRows& rows, cusparseSpMMAlg_t algorithm) {
    const auto dense = [&](std::int64_t neurons, void* data) {
      return created<cusparseDnMatDescr>(cusparseDestroyDnMat, [&](auto** out) {
        return cusparseCreateDnMat(out, neurons, rows.padded_rows(), rows.padded_rows(), data, CUDA_R_32F,
                                   CUSPARSE_ORDER_ROW);
      });
    };
    const auto call = [&](auto function, auto* last) {
      const float one = 1;
      const float zero = 0;
      require(function(cusparse_on(stream_.get()), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
                       &one, layer.described.get(), layer.from.get(), &zero, layer.to.get(), CUDA_R_32F, algorithm,
                       last));
    };
    if (const std::tuple wanted(algorithm, rows.padded_rows(), rows.current());
        std::exchange(layer.prepared_for, wanted) != wanted) {
      layer.from = dense(layer.inputs, rows.current());
      layer.to = dense(layer.outputs, rows.next());
      std::size_t bytes = 0;
      call(cusparseSpMM_bufferSize, &bytes);
      if (bytes > layer.workspace.size()) layer.workspace = DeviceMemory(bytes);
      call(cusparseSpMM_preprocess, layer.workspace.pointer());
    }
    call(cusparseSpMM, layer.workspace.pointer());
    const std::int64_t quads = layer.outputs * rows.padded_rows() / 4;
    helper_kernel("kernels/sparse_dnn/peer.cu", "add_bias_and_clamp")
        .launch(covering(quads), stream_.get(), rows.next(), quads, rule_.bias, rule_.cap);
    rows.advance(layer.outputs);
  }

  std::vector<std::optional<Layer>> layers_;
  LayerRule rule_;
  std::int64_t widest_ = 0;
  OwnedStream stream_ = make_stream();
};

}  // namespace

std::map<std::int64_t, Inference> infer_with_cusparse(const SparseLayers& layers, LayerRule rule,
                                                      const SparseMatrix& input,
                                                      const std::vector<std::int64_t>& depths) {
  PeerNetwork network(layers, rule);
  std::map<double, cusparseSpMMAlg_t> by_time;
  std::map<std::int64_t, Inference> results;
  for (std::int64_t first = 0; first < input.rows; first += network.batch_rows()) {
    LiveRows rows = network.load(input, first);
    for (const auto algorithm : {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3}) {
      if (first > 0) break;
      std::map<std::int64_t, Inference> tried;
      network.time(rows, algorithm, {std::min(trial_layers, layers.count)}, tried);
      by_time[tried.begin()->second.seconds] = algorithm;
    }
    network.time(rows, by_time.begin()->second, depths, results);
  }
  return results;
}

}  // namespace foretune
