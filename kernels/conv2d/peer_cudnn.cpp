// cuDNN through its graph interface, as PyTorch drives it: the heuristic's first choice, and a search over the rest.
#include <cudnn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "kernels/launch/handles.hpp"
#include "kernels/peer.hpp"

namespace foretune {
namespace {

// PyTorch's benchmark mode tries the heuristic's first ten.
constexpr std::size_t searched_plans = 16;
constexpr std::int64_t max_workspace_bytes = std::int64_t{4} << 30;

using Sizes = std::vector<std::int64_t>;

cudnnHandle_t handle(CUstream stream) {
  static cudnnHandle_t shared = nullptr;
  if (shared == nullptr && cudnnCreate(&shared) != CUDNN_STATUS_SUCCESS) throw Error("cuDNN does not start");
  cudnnSetStream(shared, stream);
  return shared;
}

// One of cuDNN's descriptors. Copies share it, and it keeps alive those that it refers to.
class Backend {
 public:
  explicit Backend(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    require(cudnnBackendCreateDescriptor(type, &created));
    descriptor_.reset(created, cudnnBackendDestroyDescriptor);
  }

  cudnnBackendDescriptor_t get() const { return descriptor_.get(); }

  template <typename T>
  Backend& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const std::vector<T>& values) {
    require(cudnnBackendSetAttribute(get(), name, type, std::ssize(values), values.data()));
    return *this;
  }
  template <typename T>
  Backend& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    require(cudnnBackendSetAttribute(get(), name, type, 1, &value));
    return *this;
  }
  Backend& set(cudnnBackendAttributeName_t name, const Sizes& values) { return set(name, CUDNN_TYPE_INT64, values); }
  Backend& link(cudnnBackendAttributeName_t name, const std::vector<Backend>& others) {
    std::vector<cudnnBackendDescriptor_t> raw;
    raw.reserve(others.size());
    for (const Backend& other : others) raw.push_back(other.get());
    parts_.insert(parts_.end(), others.begin(), others.end());
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw);
  }
  bool try_finish() const { return cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS; }
  Backend& finish() {
    require(cudnnBackendFinalize(get()));
    return *this;
  }

  static void require(cudnnStatus_t status) {
    if (status != CUDNN_STATUS_SUCCESS) throw Error(fmt::format("cuDNN failed: {}", cudnnGetErrorString(status)));
  }

 private:
  std::shared_ptr<void> descriptor_;
  std::vector<Backend> parts_;
};

// What cuDNN calls the parts of each direction.
struct Operation {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t source, factor, result, convolution, alpha, beta;
};
constexpr std::array<Operation, 3> operations = {
    {{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
     {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
     {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}}};

class Graph {
 public:
  explicit Graph(const PeerInputs& inputs) : in_(inputs) {
    const auto i = [&](const char* name) { return in_.integer(name); };
    const Sizes output_sizes = {i("n"), i("k"), i("out_h"), i("out_w")};
    const Sizes input_sizes = {i("n"), i("c"), i("h"), i("w")};
    const Sizes weight_sizes = {i("k"), i("c") / i("groups"), i("r"), i("s")};
    const Sizes result_sizes = i("for_data") != 0 ? input_sizes : i("for_weights") != 0 ? weight_sizes : output_sizes;
    const std::string activation(i("relu") != 0 ? "relu" : in_.word("activation"));
    int steps_left = static_cast<int>(i("bias") + i("residual")) + (activation != "none" ? 1 : 0);
    const auto next_result = [&] { return tensor(result_sizes, steps_left-- == 0 ? "result" : nullptr); };
    Backend result = next_result();
    convolve(tensor(i("for_data") != 0 ? output_sizes : input_sizes, "source"),
             tensor(i("for_weights") != 0 ? output_sizes : weight_sizes, "factor"), result);
    if (i("residual") != 0)
      result = pointwise(CUDNN_POINTWISE_ADD, {result, tensor(result_sizes, "residuals")}, next_result());
    if (i("bias") != 0)
      result = pointwise(CUDNN_POINTWISE_ADD, {result, tensor({1, result_sizes[1], 1, 1}, "biases")}, next_result());
    if (activation != "none") {
      const cudnnPointwiseMode_t mode = activation == "silu"   ? CUDNN_POINTWISE_SWISH_FWD
                                        : activation == "gelu" ? CUDNN_POINTWISE_GELU_FWD
                                                               : CUDNN_POINTWISE_RELU_FWD;
      pointwise(mode, {result}, next_result(), activation == "relu6");
    }
    graph_.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle(in_.stream))
        .link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
        .finish();
  }

  // In the heuristic's order.
  std::vector<Backend> plans(cudnnBackendHeurMode_t mode, std::size_t most) const {
    Backend heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph_})
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    std::int64_t count = 0;
    if (heuristic.try_finish())
      cudnnBackendGetAttribute(heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count,
                               nullptr);
    std::vector<Backend> engines;
    std::vector<cudnnBackendDescriptor_t> raw;
    while (std::ssize(raw) < count) raw.push_back(engines.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get());
    if (count > 0)
      Backend::require(cudnnBackendGetAttribute(heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count, raw.data()));
    std::vector<Backend> built;
    for (std::int64_t i = 0; i < count && built.size() < most; ++i) {
      Backend plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle(in_.stream))
          .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {engines[i]});
      if (plan.try_finish() && workspace_bytes(plan) <= max_workspace_bytes) built.push_back(plan);
    }
    return built;
  }

  static std::int64_t workspace_bytes(const Backend& plan) {
    std::int64_t bytes = 0;
    Backend::require(cudnnBackendGetAttribute(plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                                              nullptr, &bytes));
    return bytes;
  }

  Backend arguments(void* workspace) const {
    return Backend(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers_)
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids_)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .finish();
  }

 private:
  // Channels last. With no buffer, it is an fp32 value between two fused operations.
  Backend tensor(const Sizes& sizes, const char* buffer) {
    const std::int64_t id = ++last_id_;
    if (buffer != nullptr) {
      ids_.push_back(id);
      pointers_.push_back(in_.buffer(buffer));
    }
    const cudnnDataType_t type = buffer == nullptr             ? CUDNN_DATA_FLOAT
                                 : in_.word("dtype") == "fp16" ? CUDNN_DATA_HALF
                                                               : CUDNN_DATA_BFLOAT16;
    return Backend(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
        .set(CUDNN_ATTR_TENSOR_STRIDES, {sizes[1] * sizes[2] * sizes[3], 1, sizes[1] * sizes[3], sizes[1]})
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {in_.integer("alignment") == 16 ? 32 : in_.integer("alignment")})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, buffer == nullptr)
        .finish();
  }

  void convolve(const Backend& source, const Backend& factor, const Backend& result) {
    const Operation& names = operations[in_.integer("for_data") + 2 * in_.integer("for_weights")];
    const auto both = [&](const char* h, const char* w) { return Sizes{in_.integer(h), in_.integer(w)}; };
    const Backend convolution =
        Backend(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Sizes{2})
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, both("pad_h", "pad_w"))
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, both("pad_h", "pad_w"))
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, both("dilation_h", "dilation_w"))
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, both("stride_h", "stride_w"))
            .finish();
    operations_.push_back(Backend(names.type)
                              .link(names.source, {source})
                              .link(names.factor, {factor})
                              .link(names.result, {result})
                              .link(names.convolution, {convolution})
                              .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
                              .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
                              .finish());
  }

  Backend pointwise(cudnnPointwiseMode_t mode, const std::vector<Backend>& operands, const Backend& output,
                    bool caps_at_six = false) {
    Backend function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    if (caps_at_six) function.set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, 6.0);
    function.finish();
    Backend operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function})
        .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {operands.front()});
    if (operands.size() > 1) operation.link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {operands.back()});
    operations_.push_back(operation.link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {output}).finish());
    return output;
  }

  const PeerInputs& in_;
  std::int64_t last_id_ = 0;
  Sizes ids_;
  std::vector<void*> pointers_;
  std::vector<Backend> operations_;
  Backend graph_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
};

}  // namespace

Peers conv2d_peers(const PeerInputs& inputs) {
  const Graph graph(inputs);
  std::vector<Backend> plans = graph.plans(CUDNN_HEUR_MODE_A, searched_plans);
  for (const Backend& plan : graph.plans(CUDNN_HEUR_MODE_FALLBACK, plans.empty() ? searched_plans : 1))
    plans.push_back(plan);
  std::int64_t bytes = 0;
  for (const Backend& plan : plans) bytes = std::max(bytes, Graph::workspace_bytes(plan));
  const auto workspace = std::make_shared<DeviceMemory>(static_cast<std::size_t>(bytes));
  const Backend arguments = graph.arguments(workspace->pointer());
  std::vector<Peer> peers;
  peers.reserve(plans.size());
  for (const Backend& plan : plans) {
    peers.push_back(
        {peers.empty() ? "cuDNN heuristic" : "cuDNN search", [plan, arguments, workspace, stream = inputs.stream] {
           Backend::require(cudnnBackendExecute(handle(stream), plan.get(), arguments.get()));
         }});
  }
  return {peers};
}

const bool has_conv2d_peers = register_peers("conv2d", conv2d_peers);

// PyTorch gives cuDNN the bare convolution, and applies the epilogue in passes of its own.
Peers bare_conv2d_peers(const PeerInputs& inputs) {
  const Spec& spec = inputs.evaluator.spec();
  Record fields;
  for (const ProblemField& field : spec.fields) {
    if (field.name != "bias" && field.name != "residual" && field.name != "relu" && field.name != "activation")
      fields.push_back({field.name, inputs.evaluator.value(field.node)});
  }
  Evaluator bare = inputs.evaluator;
  bare.set_problem(bind_problem(spec, fields));
  return conv2d_peers({bare, inputs.buffer, inputs.stream, inputs.has_model, inputs.operand});
}

extern "C" [[gnu::visibility("default")]] const Vendor* foretune_vendor_of_conv2d() {
  static constexpr Vendor cudnn{"cuDNN", bare_conv2d_peers};
  return &cudnn;
}

}  // namespace foretune
