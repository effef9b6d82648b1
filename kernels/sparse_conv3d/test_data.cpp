// Maps to measure with: of a user's cloud, of a made-up scene, or else random with the problem's counts.
#include <map>

#include "foretune/error.hpp"
#include "foretune/hook.hpp"
#include "kernels/sampling.hpp"
#include "kernels/sparse_conv3d/scenes.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::int64_t scene_count = 240;

voxel::Window window_of(const Hook& hook) {
  return {static_cast<int>(hook.integer("filter")), static_cast<int>(hook.integer("stride"))};
}

HostMap map_of_scene(std::int64_t number, bool is_transposed) {
  const Scene scene = made_up_scene(number);
  const HostMap map(scene.cloud, scene.voxel_size, scene.window);
  return is_transposed ? map.transposed() : map;
}

HostMap map_of_file(const Hook& hook) {
  const std::string name(hook.operand_name());
  if (hook.real("voxel_size") <= 0) throw InputError(name + ": give voxel_size too");
  HostMap map(PointCloud::parse(hook.operand(), name), static_cast<float>(hook.real("voxel_size")), window_of(hook));
  if (map.shape.outputs == 0) throw InputError(name + ": the cloud gives no output, so there is nothing to time");
  return hook.integer("transposed") != 0 ? map.transposed() : map;
}

HostMap random_map(const MapShape& shape, Random random) {
  std::vector<std::int32_t> table(shape.outputs * shape.window.taps(), -1);
  for (std::int64_t i = 0, left = shape.pairs; left > 0; ++i) {
    if (!random.chance(static_cast<double>(left) / static_cast<double>(std::ssize(table) - i))) continue;
    table[i] = static_cast<std::int32_t>(
        (i / shape.window.taps() * shape.inputs / shape.outputs + random.between(0, 500)) % shape.inputs);
    --left;
  }
  return {shape, std::move(table)};
}

HostMap map_for(const Hook& hook) {
  const MapShape wanted{window_of(hook), hook.integer("inputs"), hook.integer("outputs"), hook.integer("pairs")};
  if (!hook.operand_name().empty() || hook.integer("scene") > 0) {
    HostMap map = hook.operand_name().empty() ? map_of_scene(hook.integer("scene"), hook.integer("transposed") != 0)
                                              : map_of_file(hook);
    const auto counts = [](const MapShape& shape) {
      return concat(shape.inputs, " inputs, ", shape.outputs, " outputs, ", shape.window.taps(), " taps and ",
                    shape.pairs, " pairs");
    };
    if (counts(map.shape) == counts(wanted)) return map;
    if (!hook.operand_name().empty())
      throw InputError(concat(hook.operand_name(), ": it has ", counts(map.shape), ", not ", counts(wanted)));
  }
  return random_map(wanted, Random(hook.seed()));
}

void describe_map(const MapShape& shape, Hook& hook) {
  set_integers(hook, {{"inputs", shape.inputs},
                      {"outputs", shape.outputs},
                      {"pairs", shape.pairs},
                      {"filter", shape.window.filter},
                      {"stride", shape.window.stride}});
  hook.set_real("tile_taps", shape.tile_taps);
}

}  // namespace

const HostMap& map_of_problem(const Hook& hook) { return made_once<HostMap>(hook, map_for); }

void sparse_conv3d_layers(Hook& hook) {
  constexpr double max_products = 8e10;
  thread_local std::map<std::int64_t, std::array<MapShape, 2>> shapes;
  Random random(hook.seed());
  const std::int64_t scene = random.between(1, scene_count);
  if (!shapes.contains(scene)) {
    const HostMap map = map_of_scene(scene, false);
    shapes[scene] = {map.shape, map.shape.window.stride > 1 ? map.transposed().shape : map.shape};
  }
  const bool is_transposed = shapes[scene][0].window.stride > 1 && random.chance(0.5);
  const MapShape& shape = shapes[scene][is_transposed ? 1 : 0];
  const double widest = std::min(std::sqrt(max_products / static_cast<double>(shape.pairs)), 384.0);
  const auto draw_channels = [&](double low, double high) {
    return random.chance(0.06) ? draw_size(random, low, high)
                               : MapShape::padded(draw_round_size(random, low, high, 2, 0), 8);
  };
  const std::int64_t k = draw_channels(12, widest);
  const double near = static_cast<double>(k);
  const std::int64_t c = random.chance(0.07)  ? random.pick({3, 4, 5, 6})
                         : random.chance(0.5) ? k
                                              : draw_channels(near / 3, std::min(2.2 * near, 512.0));
  describe_map(shape, hook);
  set_integers(
      hook,
      {{"c", c}, {"k", k}, {"scene", scene}, {"transposed", is_transposed}, {"alignment", draw_alignment(random, 2)}});
  hook.set_word("dtype", draw_half_type(random));
}

void sparse_conv3d_describe(Hook& hook) { describe_map(map_of_file(hook).shape, hook); }

void sparse_conv3d_prepare(Hook& hook) {
  const HostMap& map = map_of_problem(hook);
  std::ranges::copy(map.table, hook.buffer<std::int32_t>("table").begin());
  std::ranges::copy(map.order, hook.buffer<std::int32_t>("order").begin());
  std::ranges::copy(map.masks, hook.buffer<std::uint32_t>("masks").begin());
  const auto neighbours = hook.buffer<std::int32_t>("neighbours");
  const auto slots = hook.buffer<std::int32_t>("slots");
  const auto sources = hook.buffer<std::int32_t>("sources");
  const auto slot_masks = hook.buffer<std::uint32_t>("slot_masks");
  for (const auto list : {neighbours, slots, sources}) std::ranges::fill(list, -1);
  std::ranges::fill(slot_masks, 0);
  map.for_each_pair([&](const HostMap::Pair& pair) {
    const std::int64_t place = pair.tap * map.shape.rows() + pair.row;
    neighbours[place] = sources[pair.slot] = pair.input;
    slots[place] = pair.slot;
    slot_masks[pair.slot / voxel::group_rows] = 1U << pair.tap;
  });
}

}  // namespace foretune
