// Builds voxels and neighbour maps on the GPU. Lists are allocated for the most that they could hold, so the host waits
// only once for each, to learn its size.
#include "kernels/launch/helpers.hpp"
#include "kernels/sparse_conv3d/sort.hpp"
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

// The last thing that is done with the scratch memory.
template <typename T>
T fetched(const T* item, Arena& scratch, CUstream stream) {
  const T value = vector_from_bytes<T>(download(address_of(item), sizeof(T), stream)).front();
  scratch.mark_idle();
  return value;
}

constexpr std::int64_t distinct_bytes = sizeof(Key) + sort_bytes + 5;

struct VoxelCounts {
  std::int32_t distinct;
  /// See `key_points`.
  std::uint32_t first_bad;
};

std::shared_ptr<Voxels::Storage> distinct_voxels(Key* keys, std::int64_t count, bool are_points, VoxelCounts* counts,
                                                 Arena& scratch, CUstream stream) {
  auto voxels = std::make_shared<Voxels::Storage>();
  Arena& memory = voxels->memory.emplace((are_points ? 28 : 24) * count);
  voxels->keys = memory.take<Key>(count);
  voxels->coordinates = memory.take<std::int32_t>(4 * count);
  if (are_points) voxels->of_points = memory.take<std::int32_t>(count);
  const SortedKeys sorted = sort_keys(keys, count, scratch, stream);
  auto* ranks = scratch.take<std::int32_t>(count + 1);
  map_items("mark_first", count, 1, stream, sorted.keys, static_cast<int>(count), ranks);
  sum_prefixes(ranks, count, scratch, stream);
  map_items("keep_first", count, 1, stream, sorted.keys, sorted.positions, ranks, static_cast<int>(count), voxels->keys,
            voxels->coordinates, voxels->of_points, &counts->distinct);
  return voxels;
}

std::shared_ptr<const Voxels::Storage> strided_outputs(const Voxels::Storage& inputs, voxel::Window window,
                                                       CUstream stream) {
  const std::int64_t count = inputs.size * window.reach() * window.reach() * window.reach();
  Arena scratch(distinct_bytes * count);
  auto* keys = scratch.take<Key>(count);
  auto* counts = scratch.take<VoxelCounts>(1);
  map_items("key_outputs", count, 1, stream, inputs.keys, static_cast<int>(count), window, keys);
  const auto voxels = distinct_voxels(keys, count, false, counts, scratch, stream);
  voxels->size = fetched(&counts->distinct, scratch, stream);
  return voxels;
}

// `find(found, masks)` enqueues the search for each output's inputs, as `find_neighbours` does.
template <typename Find>
std::shared_ptr<const NeighbourMap::Storage> linked(const MapShape& shape, CUstream stream, const Find& find) {
  const auto made = std::make_shared<NeighbourMap::Storage>();
  NeighbourMap::Storage& map = *made;
  map.shape = shape;
  if (shape.outputs == 0) return made;
  const int taps = shape.window.taps();
  const std::int64_t rows = shape.rows();
  const std::int64_t most_slots = taps * (rows + voxel::slot_padding);
  Arena& memory = map.memory.emplace(5 * rows + 17 * most_slots);
  map.order = memory.take<std::int32_t>(rows);
  map.masks = memory.take<std::uint32_t>(rows / voxel::group_rows);
  map.neighbours = memory.take<std::int32_t>(taps * rows);
  map.slots = memory.take<std::int32_t>(taps * rows);
  map.tap_starts = memory.take<std::int32_t>(taps + 1);
  map.sources = filled<std::int32_t>(memory, 2 * most_slots, 0xFF, stream);
  map.targets = map.sources + most_slots;
  map.slot_masks = filled<std::uint32_t>(memory, most_slots / voxel::group_rows, 0, stream);

  Arena scratch((9 * taps + 8 + sort_bytes) * rows);
  auto* found = scratch.take<std::int32_t>(taps * shape.outputs);
  auto* masks = filled<Key>(scratch, shape.outputs + 1, 0, stream);
  auto* counts = reinterpret_cast<voxel::MapCounts*>(masks + shape.outputs);
  static_assert(sizeof(*counts) == sizeof(Key));
  find(found, masks);
  const SortedKeys sorted = sort_keys(masks, shape.outputs, scratch, stream);
  auto* ranks = scratch.take<std::int32_t>(taps * rows + 1);
  map_items("order_rows", rows, taps, stream, found, sorted.keys, sorted.positions, static_cast<int>(shape.outputs),
            map.order, map.masks, map.neighbours, ranks);
  sum_prefixes(ranks, taps * rows, scratch, stream);
  map_items("place_pairs", rows, taps, stream, map.order, map.masks, map.neighbours, ranks, map.slots, map.sources,
            map.targets, map.slot_masks, map.tap_starts, counts);
  map.shape.take(fetched(counts, scratch, stream));
  return made;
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
  Arena scratch(distinct_bytes * count);
  auto* keys = scratch.take<Key>(count);
  auto* counts = filled<VoxelCounts>(scratch, 1, 0xFF, stream);
  map_items("key_points", count, 1, stream, points, clouds, static_cast<int>(count), static_cast<int>(pitch),
            voxel_size, max_coordinate, keys, &counts->first_bad);
  const auto voxels = distinct_voxels(keys, count, true, counts, scratch, stream);
  const auto [distinct, bad] = fetched(counts, scratch, stream);
  if (bad != ~0U) {
    throw InputError(concat(
        "point ", bad / 2,
        bad % 2 == 0 ? " has a coordinate that is NaN"
                     : concat(" lies more than ", with_commas(max_coordinate),
                              " voxels from the origin, or in no cloud from 0 to ", with_commas(max_clouds - 1))));
  }
  voxels->size = distinct;
  return Voxels(voxels);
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
  storage_ = linked({window, inputs.size(), outputs_.size()}, stream, [&](std::int32_t* found, Key* masks) {
    map_items("find_neighbours", outputs_.size(), window.taps() / window.filter, stream, inputs.storage_->keys,
              static_cast<int>(inputs.size()), outputs_.storage_->keys, static_cast<int>(outputs_.size()), window,
              found, masks);
  });
}

NeighbourMap NeighbourMap::transposed(Stream stream) const {
  const MapShape& shape = storage_->shape;
  NeighbourMap other = *this;
  std::swap(other.inputs_, other.outputs_);
  other.storage_ = linked({shape.window, shape.outputs, shape.inputs}, stream, [&](std::int32_t* found, Key* masks) {
    fill_bytes(address_of(found), 0xFF, sizeof(*found) * taps() * shape.inputs, stream);
    if (shape.outputs == 0) return;
    map_items("reverse_neighbours", shape.rows(), shape.window.taps(), stream, storage_->order, storage_->neighbours,
              static_cast<int>(shape.inputs), found, masks);
  });
  return other;
}

std::int64_t NeighbourMap::taps() const { return storage_->shape.window.taps(); }
std::int64_t NeighbourMap::pairs() const { return storage_->shape.pairs; }

}  // namespace foretune
