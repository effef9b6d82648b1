// The built-in kernels, and the operands that they prepare.
#include "foretune/block_sparse.hpp"
#include "foretune/conv1d.hpp"
#include "foretune/conv2d.hpp"
#include "foretune/csr_spmm.hpp"
#include "foretune/few_hot.hpp"
#include "foretune/softmax_topn.hpp"
#include "foretune/sparse24_gemm.hpp"
#include "foretune/sparse_conv3d.hpp"
#include "foretune/sparse_dnn.hpp"
#include "kernels/launch/handles.hpp"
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

void call_conv2d(Call& call) {
  conv2d(call.tensor("input"), call.tensor("weights"), call.tensor("output"), conv2d_shape_of(call), call.stream(),
         {call.tensor("bias"), call.tensor("residual"), call.flag("relu")});
}

void call_conv2d_backward_data(Call& call) {
  conv2d_backward_data(call.tensor("gradient"), call.tensor("weights"), call.tensor("output"), conv2d_shape_of(call),
                       call.stream());
}

void call_conv2d_backward_weights(Call& call) {
  conv2d_backward_weights(call.tensor("input"), call.tensor("gradient"), call.tensor("output"), conv2d_shape_of(call),
                          call.stream());
}

void call_conv1d(Call& call) {
  conv1d(call.tensor("input"), call.tensor("filters"), call.tensor("output"),
         {call.integer("batch"), call.integer("channels"), call.integer("length"), call.integer("taps"),
          call.integer("pad_left"), call.integer("pad_right")},
         call.stream());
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

void call_sparse_conv3d(Call& call) {
  sparse_conv3d(call.tensor("input"), call.tensor("weights"), call.tensor("output"), call.object<NeighbourMap>("map"),
                call.integer("channels"), call.integer("filters"), call.stream());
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

Document make_csr_matrix(Call& call) { return keep(CsrMatrix{matrix_of(call), call.type("dtype"), batches_of(call)}); }

Document make_block_sparse_weights(Call& call) {
  SparseMatrix blocks = matrix_of(call);
  const BlockMatrix matrix{blocks.rows,
                           blocks.cols,
                           call.integer("block"),
                           std::move(blocks.offsets),
                           std::move(blocks.columns),
                           std::move(blocks.values)};
  return keep(BlockSparseWeights{matrix, call.type("dtype"), batches_of(call)});
}

Document make_sparse24_weights(Call& call) {
  return keep(
      Sparse24Weights::from_device(call.tensor("dense"), call.integer("rows"), call.integer("cols"), call.stream()));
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
  return {{"conv2d", without_result<call_conv2d>},
          {"conv2d_backward_data", without_result<call_conv2d_backward_data>},
          {"conv2d_backward_weights", without_result<call_conv2d_backward_weights>},
          {"conv1d", without_result<call_conv1d>},
          {"softmax_topn", without_result<call_softmax_topn>},
          {"few_hot", without_result<call_few_hot>},
          {"csr_spmm", without_result<call_csr_spmm>},
          {"block_sparse", without_result<call_block_sparse>},
          {"sparse24_gemm", without_result<call_sparse24_gemm>},
          {"sparse_conv3d", without_result<call_sparse_conv3d>},
          {"copy_voxels", without_result<copy_voxels>},
          {"csr_matrix", make_csr_matrix},
          {"block_sparse_weights", make_block_sparse_weights},
          {"sparse24_weights", make_sparse24_weights},
          {"voxels", make_voxels},
          {"neighbour_map", make_neighbour_map},
          {"sparse_network", make_sparse_network},
          {"infer", infer}};
}

}  // namespace foretune::python
