// The built-in kernels, and the operands that they prepare.
#include "foretune/block_sparse.hpp"
#include "foretune/causal_conv1d.hpp"
#include "foretune/conv1d.hpp"
#include "foretune/conv2d.hpp"
#include "foretune/csr_spmm.hpp"
#include "foretune/few_hot.hpp"
#include "foretune/softmax_topn.hpp"
#include "foretune/sparse24_conv2d.hpp"
#include "foretune/sparse24_gemm.hpp"
#include "foretune/sparse_conv3d.hpp"
#include "foretune/sparse_dnn.hpp"
#include "kernels/launch/handles.hpp"
#include "kernels/pooling/pooling.hpp"
#include "predictor/base/text.hpp"
#include "python/bridge/call.hpp"

namespace foretune::python {
namespace {

template <typename T>
std::vector<T> copied(Call& call, std::string_view name) {
  const std::span<T> array = call.host<T>(name);
  return {array.begin(), array.end()};
}

// Several matrices in one call differ in the `suffix` of their names.
SparseMatrix matrix_of(Call& call, const std::string& suffix = {}) {
  return {call.integer("rows" + suffix), call.integer("cols" + suffix), copied<std::int32_t>(call, "offsets" + suffix),
          copied<std::int32_t>(call, "columns" + suffix), copied<float>(call, "values" + suffix)};
}

BatchRange batches_of(Call& call) { return {call.integer("min_batch"), call.integer("max_batch")}; }

Conv2dShape conv2d_shape_of(Call& call) {
  return {call.integer("n"),          call.integer("c"),        call.integer("h"),        call.integer("w"),
          call.integer("k"),          call.integer("r"),        call.integer("s"),        call.integer("pad_h"),
          call.integer("pad_w"),      call.integer("stride_h"), call.integer("stride_w"), call.integer("dilation_h"),
          call.integer("dilation_w"), call.integer("groups"),   call.type("dtype")};
}

template <auto Convolve>
void call_conv2d(Call& call) {
  const auto activation = static_cast<Conv2dActivation>(call.integer("activation"));
  Convolve(call.tensor("input"), call.tensor("weights"), call.tensor("output"), conv2d_shape_of(call), call.stream(),
           {.bias = call.tensor("bias"), .residual = call.tensor("residual"), .activation = activation});
}

void call_conv2d_backward_data(Call& call) {
  conv2d_backward_data(call.tensor("gradient"), call.tensor("weights"), call.tensor("output"), conv2d_shape_of(call),
                       call.stream());
}

void call_conv2d_backward_weights(Call& call) {
  conv2d_backward_weights(call.tensor("input"), call.tensor("gradient"), call.tensor("output"), conv2d_shape_of(call),
                          call.stream());
}

int small_integer(Call& call, std::string_view name) { return static_cast<int>(call.integer(name)); }

PoolingShape pooling_shape_of(Call& call) {
  return {small_integer(call, "n"), small_integer(call, "c"), call.type("dtype")};
}

void call_max_pool(Call& call) {
  const auto size = std::bind_front(small_integer, std::ref(call));
  max_pool(call.tensor("input"), call.tensor("output"), pooling_shape_of(call),
           {size("h"), size("w"), size("out_h"), size("out_w"), size("r"), size("s"), size("stride_h"),
            size("stride_w"), size("pad_h"), size("pad_w")},
           call.stream());
}

void call_mean_of_pixels(Call& call) {
  mean_of_pixels(call.tensor("input"), call.tensor("output"), pooling_shape_of(call),
                 small_integer(call, "h") * small_integer(call, "w"), call.stream());
}

void call_conv1d(Call& call) {
  conv1d(call.tensor("input"), call.tensor("filters"), call.tensor("output"),
         {call.integer("batch"), call.integer("channels"), call.integer("length"), call.integer("taps"),
          call.integer("pad_left"), call.integer("pad_right"), call.type("dtype")},
         call.stream());
}

CausalConv1dShape causal_shape_of(Call& call) {
  return {call.integer("batch"), call.integer("channels"),   call.integer("length"),
          call.integer("taps"),  call.flag("channels_last"), call.flag("silu"),
          call.type("dtype"),    call.integer("pitch"),      call.integer("batch_pitch")};
}

void call_causal_conv1d(Call& call) {
  causal_conv1d(call.tensor("input"), call.tensor("filters"), call.tensor("bias"), call.tensor("output"),
                causal_shape_of(call), call.stream());
}

void call_causal_conv1d_backward(Call& call) {
  causal_conv1d_backward(call.tensor("input"), call.tensor("filters"), call.tensor("bias"), call.tensor("gradient"),
                         {call.tensor("by_input"), call.tensor("by_filters"), call.tensor("by_bias")},
                         causal_shape_of(call), call.stream());
}

void call_softmax_topn(Call& call) {
  softmax_topn(call.tensor("logits"), call.tensor<float>("values"), call.tensor<std::int32_t>("indices"),
               {call.integer("rows"), call.integer("vocabulary"), call.integer("n"), call.integer("beams"),
                call.type("dtype"), call.flag("log"), call.integer("pitch")},
               call.stream(), call.tensor<float>("scores"));
}

void call_few_hot(Call& call) {
  few_hot(call.tensor("table"), call.tensor<std::int32_t>("offsets"), call.tensor<std::int32_t>("indices"),
          call.tensor("weights"), call.tensor("output"),
          {call.integer("rows"), call.integer("entries"), call.integer("vocabulary"), call.integer("width"),
           call.type("dtype"), call.real("zipf")},
          call.stream());
}

void call_csr_spmm(Call& call) {
  csr_spmm(call.object<CsrMatrix>("operand"), call.tensor("dense"), call.tensor("output"), call.integer("batch"),
           call.stream());
}

void call_block_sparse(Call& call) {
  block_sparse(call.tensor("dense"), call.object<BlockSparseWeights>("operand"), call.tensor("output"),
               call.integer("batch"), call.stream());
}

void call_sparse24_gemm(Call& call) {
  sparse24_gemm(call.tensor("dense"), call.object<Sparse24Weights>("operand"), call.tensor("output"),
                call.integer("batch"), call.stream());
}

void call_sparse24_conv2d(Call& call) {
  sparse24_conv2d(call.tensor("input"), call.object<Sparse24Filters>("operand"), call.tensor("output"),
                  conv2d_shape_of(call), call.stream(),
                  {call.tensor("bias"), call.tensor("residual"), call.flag("relu")});
}

template <typename Operand>
void copy_as_dense(Call& call) {
  call.object<Operand>("operand").to_dense(call.tensor("output"), call.stream());
}

void call_sparse_conv3d(Call& call) {
  sparse_conv3d(call.tensor("input"), call.tensor("weights"), call.tensor("output"), call.object<NeighbourMap>("map"),
                call.integer("channels"), call.integer("filters"), call.stream(), call.type("dtype"));
}

void call_sparse_conv3d_backward_weights(Call& call) {
  sparse_conv3d_backward_weights(call.tensor("input"), call.tensor("gradient"), call.tensor("output"),
                                 call.object<NeighbourMap>("map"), call.integer("channels"), call.integer("filters"),
                                 call.stream(), call.type("dtype"));
}

void copy_voxels(Call& call) {
  const auto voxels = call.object<Voxels>("voxels");
  const std::int32_t* from = call.flag("of_points") ? voxels.of_points() : voxels.coordinates();
  check(cuda().cuMemcpyAsync(address_of(call.tensor<std::int32_t>("output")), address_of(from),
                             sizeof(std::int32_t) * call.integer("count"), call.stream()),
        "copying voxels");
}

template <void (*Launch)(Call&)>
Document without_result(Call& call) {
  Launch(call);
  return {};
}

Document make_csr_matrix(Call& call) {
  const SparseMatrix matrix = matrix_of(call);
  return keep(CsrMatrix{call.flag("transposed") ? transposed(matrix) : matrix, call.type("dtype"), batches_of(call),
                        call.flag("on_the_right") ? WeightSide::right : WeightSide::left});
}

Document make_block_sparse_weights(Call& call) {
  SparseMatrix blocks = matrix_of(call);
  const BlockMatrix matrix{blocks.rows,
                           blocks.cols,
                           call.integer("block"),
                           std::move(blocks.offsets),
                           std::move(blocks.columns),
                           std::move(blocks.values)};
  return keep(
      BlockSparseWeights{call.flag("transposed") ? matrix.transposed() : matrix, call.type("dtype"), batches_of(call)});
}

Document make_sparse24_weights(Call& call) {
  return keep(Sparse24Weights::from_device(call.tensor("dense"), call.integer("rows"), call.integer("cols"),
                                           call.stream(), call.type("dtype")));
}

Document make_sparse24_filters(Call& call) {
  const Conv2dShape shape{.c = call.integer("c"),
                          .k = call.integer("k"),
                          .r = call.integer("r"),
                          .s = call.integer("s"),
                          .dtype = call.type("dtype")};
  return keep(Sparse24Filters(call.tensor("dense"), shape, call.stream()));
}

Document kept_voxels(const Voxels& voxels) {
  return Document::table({{"number", keep(voxels)}, {"count", voxels.size()}});
}

Document make_voxels(Call& call) {
  return kept_voxels(Voxels::from_device(call.tensor<float>("points"), call.integer("count"), call.real("voxel_size"),
                                         call.stream(), call.integer("pitch"), call.tensor<std::int32_t>("clouds")));
}

Document make_neighbour_map(Call& call) {
  const NeighbourMap map{call.object<Voxels>("voxels"), call.integer("filter"), call.integer("stride"), call.stream()};
  return Document::table({{"number", keep(map)}, {"outputs", kept_voxels(map.outputs())}});
}

Document transpose_map(Call& call) { return keep(call.object<NeighbourMap>("map").transposed(call.stream())); }

Document make_sparse_network(Call& call) {
  std::vector<SparseMatrix> layers(call.integer("layers"));
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i] = matrix_of(call, concat(i));
  return keep(SparseNetwork(SparseLayers::of(std::move(layers)), {call.real("bias"), call.real("cap")}));
}

Document infer(Call& call) {
  return Document::array(call.object<SparseNetwork>("network").infer(matrix_of(call)).categories);
}

}  // namespace

FunctionTable kernel_functions() {
  return {{"conv2d", without_result<call_conv2d<conv2d>>},
          {"conv2d_transposed", without_result<call_conv2d<conv2d_transposed>>},
          {"conv2d_backward_data", without_result<call_conv2d_backward_data>},
          {"conv2d_backward_weights", without_result<call_conv2d_backward_weights>},
          {"max_pool", without_result<call_max_pool>},
          {"mean_of_pixels", without_result<call_mean_of_pixels>},
          {"conv1d", without_result<call_conv1d>},
          {"causal_conv1d", without_result<call_causal_conv1d>},
          {"causal_conv1d_backward", without_result<call_causal_conv1d_backward>},
          {"softmax_topn", without_result<call_softmax_topn>},
          {"few_hot", without_result<call_few_hot>},
          {"csr_spmm", without_result<call_csr_spmm>},
          {"block_sparse", without_result<call_block_sparse>},
          {"sparse24_gemm", without_result<call_sparse24_gemm>},
          {"sparse24_to_dense", without_result<copy_as_dense<Sparse24Weights>>},
          {"sparse24_conv2d", without_result<call_sparse24_conv2d>},
          {"sparse24_filters_to_dense", without_result<copy_as_dense<Sparse24Filters>>},
          {"sparse_conv3d", without_result<call_sparse_conv3d>},
          {"sparse_conv3d_backward_weights", without_result<call_sparse_conv3d_backward_weights>},
          {"copy_voxels", without_result<copy_voxels>},
          {"csr_matrix", make_csr_matrix},
          {"block_sparse_weights", make_block_sparse_weights},
          {"sparse24_weights", make_sparse24_weights},
          {"sparse24_filters", make_sparse24_filters},
          {"voxels", make_voxels},
          {"neighbour_map", make_neighbour_map},
          {"transposed_map", transpose_map},
          {"sparse_network", make_sparse_network},
          {"infer", infer}};
}

}  // namespace foretune::python
