#include "foretune/sparse_conv3d.hpp"

#include <cmath>

#include "datasets/text/compression.hpp"
#include "foretune/runner.hpp"
#include "kernels/sparse_conv3d/host_map.hpp"
#include "kernels/sparse_conv3d/storage.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/random.hpp"
#include "tests/support/gpu.hpp"

namespace foretune::testing {
namespace {

using Coordinates = std::array<std::int32_t, 4>;

const PointCloud two_points{{{1.5F, -2, 3}, {0, 0.25F, -64}}};

PointCloud outside_cloud(const std::string& name) {
  const std::string file = outside_file("point_clouds/" + name);
  return PointCloud::parse(read_input(file), file);
}

std::vector<Coordinates> coordinates_of(const Voxels& voxels) {
  return vector_from_bytes<Coordinates>(
      download(address_of(voxels.coordinates()), voxels.size() * sizeof(Coordinates)));
}

// Every cell of the voxels' bounding box, with zeros where there is none.
class DenseGrid {
 public:
  explicit DenseGrid(const std::vector<Coordinates>& voxels) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const auto [low, high] = std::ranges::minmax(voxels, {}, [&](const Coordinates& at) { return at[axis + 1]; });
      low_[axis] = low[axis + 1] - margin;
      sides_[axis] = high[axis + 1] - low_[axis] + margin + 1;
    }
    rows_.assign(sides_[0] * sides_[1] * sides_[2], -1);
    for (std::size_t i = 0; i < voxels.size(); ++i)
      row_at(voxels[i][1], voxels[i][2], voxels[i][3]) = static_cast<int>(i);
  }

  int& row_at(std::int64_t x, std::int64_t y, std::int64_t z) {
    return rows_.at(((x - low_[0]) * sides_[1] + y - low_[1]) * sides_[2] + z - low_[2]);
  }

 private:
  static constexpr int margin = 3;
  std::array<std::int64_t, 3> low_{}, sides_{};
  std::vector<int> rows_;
};

void check_against_dense_grid(const PointCloud& cloud, float voxel_size, int filter, int stride, int c, int k) {
  const NeighbourMap map(Voxels::from_host(cloud, voxel_size), filter, stride);
  const MapShape host = HostMap(cloud, voxel_size, {filter, stride}).shape;
  REQUIRE(std::tuple(map.inputs().size(), map.outputs().size(), map.pairs()) ==
          std::tuple(host.inputs, host.outputs, host.pairs));
  const Array input = Array::random(ElementType::fp16, map.inputs().size() * c, 1);
  const Array weights = Array::random(ElementType::fp16, k * map.taps() * c, 2);
  Array output = Array::blank(ElementType::fp16, map.outputs().size() * k);
  sparse_conv3d(input.data(), weights.data(), output.data(), map, c, k);
  const std::vector<double>& all = output.fetch();

  DenseGrid grid(coordinates_of(map.inputs()));
  const std::vector<Coordinates> outputs = coordinates_of(map.outputs());
  std::vector<double> actual;
  std::vector<double> expected;
  for (std::size_t o = 0; o < outputs.size(); o += 1 + outputs.size() * c * k / 3'000'000) {
    actual.insert(actual.end(), &all[o * k], &all[o * k] + k);
    expected.resize(actual.size());
    const auto along = [&](int axis, int tap) { return outputs[o][axis] * stride - (filter - 1) / 2 + tap % filter; };
    for (int tap = 0; tap < map.taps(); ++tap) {
      const std::int64_t row = grid.row_at(along(1, tap / filter / filter), along(2, tap / filter), along(3, tap));
      for (int i = 0; i < k * c && row >= 0; ++i)
        expected[expected.size() - k + i / c] +=
            input.values[row * c + i % c] * weights.values[(i / c * map.taps() + tap) * c + i % c];
    }
  }
  CHECK(largest_error(actual, expected) < 1e-3);
}

}  // namespace

TEST_CASE("a cloud is the same in every format") {
  const std::string header =
      "element vertex 2\nproperty uchar red\nproperty float z\nproperty float y\nproperty float x\nelement face "
      "0\nend_header\n";
  CHECK(PointCloud::parse("ply\r\nformat ascii 1.0\r\n" + header + "7 3 -2 1.5\r\n7 -64 .25 0\r\n", "a.ply") ==
        two_points);
  std::string little = "ply\nformat binary_little_endian 1.0\n" + header;
  std::string big = replaced(little, "little", "big");
  for (const auto& point : two_points.points) {
    const std::string bytes(reinterpret_cast<const char*>(point.data()), sizeof point);
    little += '\7' + bytes.substr(8) + bytes.substr(4, 4) + bytes.substr(0, 4);
    big += '\7' + std::string(bytes.rbegin(), bytes.rend());
  }
  CHECK(PointCloud::parse(little, "a.ply") == two_points);
  CHECK(PointCloud::parse(big, "a.ply") == two_points);
  CHECK(PointCloud::parse(bytes_of(std::vector<float>{1.5F, -2, 3, 9, 0, 0.25F, -64, 9}), "000001.BIN") == two_points);
  CHECK(PointCloud::parse("1.5 -2 3 255\n\n# far\n0\t0.25\t-64.0\n", "a.xyz") == two_points);
  CHECK(PointCloud::parse("\xEF\xBB\xBFX;Y;Z\r\n1,5;-2;3\r\n0;0,25;-64\r\n", "a.csv") == two_points);
  CHECK(PointCloud::parse("", "a.xyz").points.empty());
}

TEST_CASE("a bad cloud is refused with the place") {
  const auto cause = [](std::string_view bytes, const char* name) {
    return refusal([&] { PointCloud::parse(bytes, name); });
  };
  CHECK_THAT(cause("1 2 3\n1 nan 3\n", "a.xyz"), contains("a.xyz") && (contains("NaN") || contains("nan")));
  CHECK_THAT(cause("1 2 3\n1 2\n", "a.xyz"), contains("a.xyz:2"));
  CHECK_THAT(cause(bytes_of(std::vector<float>{0, 0, 0, 0, 0, NAN, 0, 0}), "a.bin"), contains("point 1"));
  CHECK_THAT(cause("12345", "a.bin"), contains("multiple"));
  CHECK_THAT(cause("ply\nformat binary_little_endian 1.0\nelement vertex 1000000000000\nproperty float x\nproperty "
                   "float y\nproperty float z\nend_header\n",
                   "a.ply"),
             contains("promises"));
}

TEST_CASE("the public clouds are read") {
  const PointCloud scan = outside_cloud("lidar_scan.ply.xz");
  CHECK(scan.points.size() == 69'792);
  CHECK(std::ranges::count(scan.points, std::array<float, 3>{}) == 5107);
  CHECK(outside_cloud("room_scan1.xyz.f32.xz").points.size() == 112'586);
}

TEST_CASE("a strided map has every output that reads an input") {
  const PointCloud corner{{{-0.5F, 0.5F, 1.5F}, {-0.1F, 0.9F, 1.1F}}};
  CHECK(HostMap(corner, 1, {3, 1}).shape.pairs == 1);
  CHECK(HostMap(corner, 1, {3, 2}).shape.outputs == 4);
  CHECK(HostMap(corner, 1, {3, 2}).shape.pairs == 4);
  CHECK(HostMap(corner, 1, {2, 2}).table == std::vector<std::int32_t>{-1, -1, -1, -1, -1, 0, -1, -1});
}

TEST_CASE("a transposed map has the same pairs under the same taps") {
  const HostMap map({{{-0.5F, 0.5F, 1.5F}, {-1.5F, 0.5F, 1.5F}}}, 1, {2, 2});
  const HostMap back = map.transposed();
  CHECK(std::tuple(back.shape.inputs, back.shape.outputs, back.shape.pairs) == std::tuple(1, 2, 2));
  CHECK(back.table == std::vector<std::int32_t>{-1, 0, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, 0, -1, -1});
  CHECK(back.transposed().table == map.table);
}

TEST_CASE("the GPU's maps are the host's, through several passes of the sort", "[gpu]") {
  require_gpu(80);
  Random random(1);
  PointCloud cloud;
  const auto coordinate = [&] { return static_cast<float>(random.uniform(-30, 30)); };
  for (int left = GENERATE(2049, 140'001); left > 0; --left)
    cloud.points.push_back({coordinate(), coordinate(), coordinate()});
  const voxel::Window window = GENERATE(voxel::Window{3, 1}, voxel::Window{3, 2}, voxel::Window{1, 2});
  const auto check_alike = [](const NeighbourMap& map, const HostMap& host) {
    const NeighbourMap::Storage& lists = map.storage();
    const auto fetched = [](const std::int32_t* list, std::int64_t count) {
      return vector_from_bytes<std::int32_t>(download(address_of(list), 4 * count));
    };
    REQUIRE(std::tuple(lists.shape.outputs, lists.shape.pairs, lists.shape.tile_taps) ==
            std::tuple(host.shape.outputs, host.shape.pairs, host.shape.tile_taps));
    std::vector<std::int32_t> sources(host.shape.slots(), -1);
    std::vector<std::int32_t> targets = sources;
    host.for_each_pair([&](const HostMap::Pair& pair) {
      sources[pair.slot] = pair.input;
      targets[pair.slot] = host.order[pair.row];
    });
    CHECK((fetched(lists.sources, host.shape.slots()) == sources));
    CHECK((fetched(lists.targets, host.shape.slots()) == targets));
  };
  const NeighbourMap map(Voxels::from_host(cloud, 1), window.filter, window.stride);
  const HostMap host(cloud, 1, window);
  check_alike(map, host);
  check_alike(map.transposed(), host.transposed());
}

TEST_CASE("sparse_conv3d matches a dense convolution of the same grid, on real clouds", "[gpu]") {
  require_gpu(80);
  const PointCloud cloud = outside_cloud(GENERATE("lidar_scan.ply.xz", "room_scan1.xyz.f32.xz"));
  Runner::builtin("sparse_conv3d").set_options({.pinned = {{"SCHEDULE", GENERATE("fused", "gathered")}}});
  check_against_dense_grid(cloud, 0.1F, 3, 1, 16, 32);
  check_against_dense_grid(cloud, 0.2F, 3, 2, 64, 128);
  check_against_dense_grid(cloud, 0.4F, 3, 1, 256, 256);
  check_against_dense_grid(cloud, 0.4F, 2, 2, 5, 19);
  Runner::builtin("sparse_conv3d").set_options({});
}

TEST_CASE("duplicate points, negative coordinates and an empty cloud work, and NaN is reported", "[gpu]") {
  require_gpu(80);
  const PointCloud cloud{{{-0.5F, 0, 0}, {0.5F, 0, 0}, {-0.5F, 0, 0}, {-0.25F, 0.5F, 0.5F}, {-7, -7, -7}}};
  const Voxels voxels = Voxels::from_host(cloud, 1);
  CHECK(coordinates_of(voxels) == std::vector<Coordinates>{{0, -7, -7, -7}, {0, -1, 0, 0}, {0, 0, 0, 0}});
  CHECK(vector_from_bytes<int>(download(address_of(voxels.of_points()), 20)) == std::vector<int>{1, 2, 1, 1, 0});
  check_against_dense_grid(cloud, 1, 3, 1, 8, 8);
  check_against_dense_grid(cloud, 1, 3, 2, 3, 2);

  const DeviceMemory points = to_device(bytes_of(cloud.points));
  const DeviceMemory clouds = to_device(bytes_of(std::vector<int>{1, 0, 2, 2, 0}));
  CHECK(NeighbourMap(Voxels::from_device(static_cast<const float*>(points.pointer()), 5, 1, nullptr, 3,
                                         static_cast<const int*>(clouds.pointer())))
            .pairs() == 4);

  const NeighbourMap empty(Voxels::from_host({}, 1), 3, 2);
  CHECK(empty.outputs().size() == 0);
  sparse_conv3d(nullptr, nullptr, nullptr, empty, 16, 16);
  CHECK_THAT(refusal([] { Voxels::from_host({{{0, 0, 0}, {0, NAN, 0}}}, 1); }), contains("point 1") && contains("NaN"));
  CHECK_THAT(refusal([] { Voxels::from_host({{{1e9F, 0, 0}}}, 1); }), contains("32,000"));
}

}  // namespace foretune::testing
