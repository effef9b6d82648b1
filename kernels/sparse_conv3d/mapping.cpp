// Builds voxels and neighbour maps on the GPU.
#include "kernels/launch/helpers.hpp"
#include "kernels/sparse_conv3d/storage.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using voxel::Key;

// So that 27 taps of every row can be counted in 32 bits.
constexpr std::int64_t max_points = std::int64_t{1} << 26;

template <typename... Arguments>
void map_items(std::string_view kernel, std::int64_t count, int lines, CUstream stream, Arguments... arguments) {
  Launch launch = covering(count);
  launch.grid.y = lines;
  helper_kernel("kernels/sparse_conv3d/mapping.cu", kernel).launch(launch, stream, arguments...);
}

template <typename T>
T* filled(Arena& arena, std::int64_t count, unsigned char byte, CUstream stream) {
  T* items = arena.take<T>(count);
  fill_bytes(address_of(items), byte, count * sizeof(T), stream);
  return items;
}

template <typename T>
std::vector<T> fetched(const T* items, std::int64_t count, CUstream stream) {
  return vector_from_bytes<T>(download(address_of(items), count * sizeof(T), stream));
}

constexpr std::int64_t distinct_bytes = sizeof(Key) + sort_bytes + 5;

std::shared_ptr<const Voxels::Storage> distinct_voxels(Key* keys, std::int64_t count, bool are_points, bool has_clouds,
                                                       Arena& arena, CUstream stream) {
  const SortedKeys sorted = sort_keys(keys, count, has_clouds ? 64 : 48, arena, stream);
  auto* ranks = arena.take<std::int32_t>(count + 1);
  map_items("mark_first", count, 1, stream, sorted.keys, static_cast<int>(count), ranks);
  sum_prefixes(ranks, count, arena, stream);
  auto voxels =
      std::make_shared<Voxels::Storage>(Voxels::Storage{fetched(ranks + count, 1, stream).front(), has_clouds});
  Arena& memory = voxels->memory.emplace(24 * voxels->size + (are_points ? 4 * count : 0));
  voxels->keys = memory.take<Key>(voxels->size);
  voxels->coordinates = memory.take<std::int32_t>(4 * voxels->size);
  if (are_points) voxels->of_points = memory.take<std::int32_t>(count);
  map_items("keep_first", count, 1, stream, sorted.keys, sorted.positions, ranks, static_cast<int>(count), voxels->keys,
            voxels->coordinates, voxels->of_points);
  check(cuda().cuStreamSynchronize(stream), "finding voxels");
  return voxels;
}

std::shared_ptr<const Voxels::Storage> strided_outputs(const Voxels::Storage& inputs, voxel::Window window,
                                                       CUstream stream) {
  const std::int64_t count = inputs.size * window.reach() * window.reach() * window.reach();
  Arena arena(distinct_bytes * count);
  auto* keys = arena.take<Key>(count);
  map_items("key_outputs", count, 1, stream, inputs.keys, static_cast<int>(count), window, keys);
  return distinct_voxels(keys, count, false, inputs.has_clouds, arena, stream);
}

void link_voxels(const Voxels::Storage& inputs, const Voxels::Storage& outputs, NeighbourMap::Storage& map,
                 CUstream stream) {
  MapShape& shape = map.shape;
  const int taps = shape.window.taps();
  const int count = static_cast<int>(shape.outputs);
  const std::int64_t rows = shape.rows();
  Arena arena((9 * taps + 8 + sort_bytes) * rows);
  auto* found = arena.take<std::int32_t>(taps * shape.outputs);
  auto* masks = filled<Key>(arena, count, 0, stream);
  map_items("find_neighbours", count, taps / shape.window.filter, stream, inputs.keys, static_cast<int>(inputs.size),
            outputs.keys, count, shape.window, found, masks);
  const SortedKeys sorted = sort_keys(masks, count, taps, arena, stream);

  Arena& row_memory = map.row_memory.emplace((8 * taps + 5) * rows);
  map.order = row_memory.take<std::int32_t>(rows);
  map.masks = row_memory.take<std::uint32_t>(rows / voxel::group_rows);
  map.neighbours = row_memory.take<std::int32_t>(taps * rows);
  map.slots = row_memory.take<std::int32_t>(taps * rows);
  auto* ranks = arena.take<std::int32_t>(taps * rows + 1);
  map_items("order_rows", rows, taps, stream, found, sorted.keys, sorted.positions, count, map.order, map.masks,
            map.neighbours, ranks);
  sum_prefixes(ranks, taps * rows, arena, stream);
  shape.pairs = fetched(ranks + taps * rows, 1, stream).front();

  Arena& slot_memory = map.slot_memory.emplace(5 * shape.slots());
  map.sources = filled<std::int32_t>(slot_memory, shape.slots(), 0xFF, stream);
  map.slot_masks = filled<std::uint32_t>(slot_memory, shape.slots() / voxel::group_rows, 0, stream);
  map_items("place_pairs", rows, taps, stream, map.neighbours, ranks, map.slots, map.sources, map.slot_masks);
  shape.count_tile_taps(fetched(map.masks, rows / voxel::group_rows, stream));
}

}  // namespace

Voxels Voxels::from_device(const float* points, std::int64_t count, float voxel_size, Stream stream, std::int64_t pitch,
                           const std::int32_t* clouds) {
  if (!(voxel_size > 0) || std::isinf(voxel_size))
    throw InputError(concat("the size of a voxel is ", double{voxel_size}, "; it must be positive"));
  if (count < 0 || count > max_points || pitch < 3 || pitch > 1 << 20)
    throw InputError(concat("a cloud has up to ", with_commas(max_points), " points of at least 3 numbers, not ", count,
                            " of ", pitch));
  if (count == 0) return Voxels(std::make_shared<Storage>());
  if (points == nullptr) throw InputError("the points are null");
  current_context();
  Arena arena(distinct_bytes * count);
  auto* keys = arena.take<Key>(count);
  auto* first_bad = filled<std::uint32_t>(arena, 1, 0xFF, stream);
  map_items("key_points", count, 1, stream, points, clouds, static_cast<int>(count), static_cast<int>(pitch),
            voxel_size, max_coordinate, keys, first_bad);
  if (const std::uint32_t bad = fetched(first_bad, 1, stream).front(); bad != ~0U) {
    throw InputError(concat(
        "point ", bad / 2,
        bad % 2 == 0 ? " has a coordinate that is NaN"
                     : concat(" lies more than ", with_commas(max_coordinate),
                              " voxels from the origin, or in no cloud from 0 to ", with_commas(max_clouds - 1))));
  }
  return Voxels(distinct_voxels(keys, count, true, clouds != nullptr, arena, stream));
}

Voxels Voxels::from_host(const PointCloud& cloud, float voxel_size, Stream stream) {
  if (cloud.points.empty()) return from_device(nullptr, 0, voxel_size);
  current_context();
  const DeviceMemory points = to_device(bytes_of(cloud.points), stream);
  return from_device(static_cast<const float*>(points.pointer()), std::ssize(cloud.points), voxel_size, stream);
}

std::int64_t Voxels::size() const { return storage_->size; }
const std::int32_t* Voxels::coordinates() const { return storage_->coordinates; }
const std::int32_t* Voxels::of_points() const { return storage_->of_points; }

NeighbourMap::NeighbourMap(const Voxels& inputs, std::int64_t filter, std::int64_t stride, Stream stream)
    : inputs_(inputs), outputs_(inputs) {
  if (filter < 1 || filter > 3 || stride < 1 || stride > 2)
    throw InputError(concat("a filter has 1 to 3 taps a side, and a stride is 1 or 2; not ", filter, " and ", stride));
  const voxel::Window window{static_cast<int>(filter), static_cast<int>(stride)};
  if (stride > 1 && inputs.size() > 0) outputs_ = Voxels(strided_outputs(*inputs.storage_, window, stream));
  if (outputs_.size() > max_points)
    throw InputError(concat("there are more than ", with_commas(max_points), " outputs"));
  auto map = std::make_shared<Storage>(Storage{{window, inputs.size(), outputs_.size()}});
  if (outputs_.size() > 0) link_voxels(*inputs.storage_, *outputs_.storage_, *map, stream);
  storage_ = std::move(map);
}

std::int64_t NeighbourMap::taps() const { return storage_->shape.window.taps(); }
std::int64_t NeighbourMap::pairs() const { return storage_->shape.pairs; }

}  // namespace foretune
