// One kernel gathers every tap's inputs, one batched product multiplies them, and one kernel adds up the products.
#include <algorithm>
#include <bit>

#include "foretune/sparse_conv3d.hpp"
#include "kernels/launch/helpers.hpp"
#include "kernels/sparse_conv3d/map_shape.hpp"
#include "kernels/vendor/peer_libraries.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::string_view peer_source = "kernels/sparse_conv3d/peer.cu";

// cuBLAS's pointers for a product of each `slot_padding` slots, all of which have one tap.
struct Batch {
  std::shared_ptr<DeviceMemory> pointers;
  int count;
};

Batch batch_of(const PeerInputs& inputs, const DeviceMemory& gathered, const DeviceMemory& products) {
  const auto masks = inputs.fetch<std::uint32_t>("slot_masks", inputs.integer("slot_count") / voxel::group_rows);
  const std::int64_t c = inputs.integer("c");
  std::array<std::vector<CUdeviceptr>, 3> operands;
  for (std::int64_t slot = 0; slot < inputs.integer("slot_count"); slot += voxel::slot_padding) {
    const std::uint32_t mask = masks[slot / voxel::group_rows];
    if (mask == 0) continue;
    operands[0].push_back(address_of(inputs.buffer("weights")) + 2 * c * std::countr_zero(mask));
    operands[1].push_back(gathered.address() + 2 * c * slot);
    operands[2].push_back(products.address() + 2 * inputs.integer("k") * slot);
  }
  std::string bytes;
  for (const auto& each : operands) bytes += bytes_of(each);
  return {std::make_shared<DeviceMemory>(to_device(bytes, inputs.stream)), static_cast<int>(operands[0].size())};
}

// Voxelising and building the map, once the kernels are loaded.
double mapping_us(const PeerInputs& inputs) {
  if (inputs.operand.name.empty()) return 0;
  const PointCloud cloud = PointCloud::parse(inputs.operand.bytes, inputs.operand.name);
  const DeviceMemory points = to_device(bytes_of(cloud.points), inputs.stream);
  const auto size = static_cast<float>(inputs.evaluator.real(inputs.evaluator.spec().scope.at("voxel_size")));
  const auto build = [&] {
    const NeighbourMap map(
        Voxels::from_device(static_cast<const float*>(points.pointer()), std::ssize(cloud.points), size, inputs.stream),
        inputs.integer("filter"), inputs.integer("stride"), inputs.stream);
    if ((inputs.integer("transposed") != 0 ? map.transposed(inputs.stream) : map).pairs() != inputs.integer("pairs"))
      throw Error("the GPU's map differs from the host's");
  };
  std::array<double, 5> times{};
  for (double& time : times) time = host_time_us(inputs.stream, build);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

Peers sparse_conv3d_peers(const PeerInputs& inputs) {
  const auto number = [&](const char* name) { return static_cast<int>(inputs.integer(name)); };
  const int c = number("c");
  const int k = number("k");
  const std::int64_t slots = inputs.integer("slot_count");
  const auto gathered = std::make_shared<DeviceMemory>(2 * slots * c);
  const auto products = std::make_shared<DeviceMemory>(2 * slots * k);
  const int in_width = c % 8 == 0 && number("alignment") == 16 ? 8 : 1;
  const int out_width = k % 8 == 0 && number("alignment") == 16 ? 8 : 1;
  const auto helper = [&](const char* name, int width) {
    return &helper_kernel(peer_source, concat(name, '<', inputs.word("dtype"), ", ", width, '>'));
  };
  const Function* gather = helper("gather_rows", in_width);
  const Function* scatter = helper("scatter_rows", out_width);
  const cudaDataType type = cuda_type_of(inputs);

  const auto run = [=, batch = batch_of(inputs, *gathered, *products), stream = inputs.stream, buffer = inputs.buffer,
                    taps = number("taps"), rows = number("rows"), outputs = number("outputs")] {
    const auto moved = static_cast<std::uint32_t>(slots * c / in_width);
    gather->launch(covering(moved), stream, buffer("input"), buffer("sources"), gathered->address(), moved,
                   c / in_width);
    const float one = 1;
    const float zero = 0;
    void* const* operands = static_cast<void* const*>(batch.pointers->pointer());
    require(cublasGemmBatchedEx(cublas_on(stream), CUBLAS_OP_T, CUBLAS_OP_N, k, voxel::slot_padding, c, &one, operands,
                                type, taps * c, operands + batch.count, type, c, &zero,
                                operands + std::ptrdiff_t{2} * batch.count, type, k, batch.count, CUBLAS_COMPUTE_32F,
                                CUBLAS_GEMM_DEFAULT));
    const auto sums = static_cast<std::uint32_t>(std::int64_t{outputs} * k / out_width);
    scatter->launch(covering(sums), stream, products->address(), buffer("order"), buffer("slots"), buffer("output"),
                    sums, k / out_width, taps, rows);
  };
  return {{{"gather + cuBLAS + scatter", run}}, mapping_us(inputs)};
}

const bool has_sparse_conv3d_peers = register_peers("sparse_conv3d", sparse_conv3d_peers);

}  // namespace foretune
