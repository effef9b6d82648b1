#include "kernels/sparse_conv3d/arena.hpp"

#include <algorithm>
#include <bit>
#include <list>
#include <map>
#include <mutex>

namespace foretune {
namespace {

constexpr std::size_t max_spare_bytes = std::size_t{1} << 30;
// For rounding the pieces up.
constexpr std::size_t arena_slack = 1 << 16;

struct SpareBlock {
  DeviceMemory memory;
  bool is_idle;
};

struct SpareBlocks {
  std::mutex mutex;
  /// The oldest come first.
  std::map<std::uint64_t, std::list<SpareBlock>> of_context;
};

// Never destroyed: at exit the driver may have shut down first.
SpareBlocks& spare_blocks() {
  static auto* spare = new SpareBlocks;
  return *spare;
}

DeviceMemory block_of(std::size_t bytes, std::uint64_t context) {
  if (bytes > max_spare_bytes) return DeviceMemory(bytes);
  bytes = std::bit_ceil(bytes);
  const std::lock_guard lock(spare_blocks().mutex);
  std::list<SpareBlock>& blocks = spare_blocks().of_context[context];
  const auto found = std::ranges::max_element(
      blocks, {}, [&](const SpareBlock& block) { return std::pair(block.memory.size() == bytes, block.is_idle); });
  if (found == blocks.end() || found->memory.size() != bytes) return DeviceMemory(bytes);
  if (!found->is_idle) {
    check(cuda().cuCtxSynchronize(), "waiting for the GPU");
    for (SpareBlock& block : blocks) block.is_idle = true;
  }
  DeviceMemory memory = std::move(found->memory);
  blocks.erase(found);
  return memory;
}

}  // namespace

Arena::Arena(std::int64_t bytes)
    : context_(current_context()), memory_(block_of(static_cast<std::size_t>(bytes) + arena_slack, context_)) {}

Arena::~Arena() {
  if (memory_.size() > max_spare_bytes) return;
  const std::lock_guard lock(spare_blocks().mutex);
  std::list<SpareBlock>& blocks = spare_blocks().of_context[context_];
  blocks.push_back({std::move(memory_), is_idle_});
  std::size_t bytes = 0;
  for (const SpareBlock& block : blocks) bytes += block.memory.size();
  for (; bytes > max_spare_bytes; blocks.pop_front()) bytes -= blocks.front().memory.size();
}

}  // namespace foretune
