// One kernel gathers every tap's inputs, cuBLAS multiplies each tap's, and one kernel adds up the products.
#include <algorithm>

#include "foretune/sparse_conv3d.hpp"
#include "kernels/launch/helpers.hpp"
#include "kernels/sparse_conv3d/map_shape.hpp"
#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {
namespace {

constexpr std::string_view peer_source = "kernels/sparse_conv3d/peer.cu";

struct TapRange {
  int tap;
  std::int64_t first;
  int count;
};

std::vector<TapRange> tap_ranges(const PeerInputs& inputs) {
  const std::int64_t rows = inputs.integer("rows");
  const auto slots = inputs.fetch<std::int32_t>("slots", inputs.integer("taps") * rows);
  std::vector<TapRange> ranges;
  for (std::int64_t tap = 0, first = 0; tap < inputs.integer("taps"); ++tap) {
    const auto count =
        std::ranges::count_if(std::span(slots).subspan(tap * rows, rows), [](std::int32_t slot) { return slot >= 0; });
    if (count > 0) ranges.push_back({static_cast<int>(tap), first, static_cast<int>(count)});
    first += MapShape::padded(count, voxel::slot_padding);
  }
  return ranges;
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
    if (map.pairs() != inputs.integer("pairs")) throw Error("the GPU's map differs from the host's");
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
  const Function* gather = &helper_kernel(peer_source, in_width == 8 ? "gather_rows<8>" : "gather_rows<1>");
  const Function* scatter = &helper_kernel(peer_source, out_width == 8 ? "scatter_rows<8>" : "scatter_rows<1>");

  const auto run = [=, ranges = tap_ranges(inputs), stream = inputs.stream, buffer = inputs.buffer,
                    taps = number("taps"), rows = number("rows"), outputs = number("outputs")] {
    const auto moved = static_cast<std::uint32_t>(slots * c / in_width);
    gather->launch(covering(moved), stream, buffer("input"), buffer("sources"), gathered->address(), moved,
                   c / in_width);
    const float one = 1;
    const float zero = 0;
    for (const auto& [tap, first, count] : ranges) {
      require(cublasGemmEx(cublas_on(stream), CUBLAS_OP_T, CUBLAS_OP_N, k, count, c, &one,
                           static_cast<char*>(buffer("weights")) + 2 * tap * c, CUDA_R_16F, taps * c,
                           static_cast<char*>(gathered->pointer()) + 2 * first * c, CUDA_R_16F, c, &zero,
                           static_cast<char*>(products->pointer()) + 2 * first * k, CUDA_R_16F, k, CUBLAS_COMPUTE_32F,
                           CUBLAS_GEMM_DEFAULT));
    }
    const auto sums = static_cast<std::uint32_t>(std::int64_t{outputs} * k / out_width);
    scatter->launch(covering(sums), stream, products->address(), buffer("order"), buffer("slots"), buffer("output"),
                    sums, k / out_width, taps, rows);
  };
  return {{{"gather + cuBLAS + scatter", run}}, mapping_us(inputs)};
}

const bool has_sparse_conv3d_peers = register_peers("sparse_conv3d", sparse_conv3d_peers);

}  // namespace foretune
