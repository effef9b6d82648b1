#include "collector/gpu/harness.hpp"

#include <algorithm>
#include <array>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

enum HarnessKernel : std::uint8_t {
  fill_kernel,
  sum_squares_kernel,
  checksum_kernel,
  begin_kernel,
  flush_kernel,
  reset_kernel,
  check_kernel,
  copy_kernel
};
constexpr std::array kernel_names = {"foretune_fill",  "foretune_sum_squares", "foretune_checksum", "foretune_begin",
                                     "foretune_flush", "foretune_reset",       "foretune_check",    "copy_memory"};
constexpr std::uint32_t block_threads = 256;
// The cache does not evict strictly the oldest line, so reading its size once would leave some behind.
constexpr std::int64_t flush_factor = 2;

const SourceFile& source() {
  static const SourceFile file =
      SourceFile::read("", "collector/gpu/harness.cu", [](const std::filesystem::path& path) {
        return std::optional<std::string>(find_embedded(collector_files(), path.string()));
      });
  return file;
}

Unit unit_named(const char* function) { return {source().name(), function, {}, {}}; }

Device started(int gpu) {
  use_gpu(gpu);
  return gpu_properties(gpu);
}

harness::Regions gathered(std::span<const harness::Region> regions) {
  harness::Regions all{};
  if (regions.size() > harness::max_regions)
    throw InputError(concat("a kernel may write at most ", harness::max_regions, " buffers"));
  std::copy(regions.begin(), regions.end(), std::begin(all.at));
  return all;
}

std::size_t largest(std::span<const harness::Region> regions) {
  std::size_t bytes = 0;
  for (const harness::Region& region : regions) bytes = std::max<std::size_t>(bytes, region.bytes);
  return bytes + std::size_t{2} * harness::guard_bytes;
}

}  // namespace

Harness::Harness(int gpu, std::function<void()> heartbeat)
    : functions_(started(gpu)),
      turns_(Turns::at_current_gpu(std::move(heartbeat))),
      stream_(make_stream()),
      flush_memory_(static_cast<std::size_t>(flush_factor * device().l2_bytes)) {
  for (const char* name : kernel_names) kernels_.push_back(&functions_.get(source(), unit_named(name)));
  const auto turn = take_turn();
  fill(flush_memory_.address(), flush_memory_.size() / 4, ElementType::fp32, harness::Fill::uniform, 1, 2, 0);
}

void Harness::compile_for(std::int64_t architecture) {
  for (const char* name : kernel_names) {
    if (const Binary binary = compile(source(), unit_named(name), architecture); !binary)
      throw CompileError(binary.log);
  }
}

void Harness::synchronize() const { foretune::check(cuda().cuStreamSynchronize(stream()), "waiting for the GPU"); }

Launch Harness::covering(std::size_t items, std::size_t rows) const {
  const auto most =
      static_cast<std::size_t>(device().multiprocessors * device().threads_per_multiprocessor / block_threads);
  const auto blocks = static_cast<std::uint32_t>(std::clamp<std::size_t>(items / block_threads, 1, most));
  return {0, {blocks, static_cast<std::uint32_t>(rows)}, {block_threads}};
}

void Harness::fill(CUdeviceptr data, std::size_t count, ElementType type, harness::Fill fill, double first,
                   double second, std::uint64_t seed) const {
  kernels_[fill_kernel]->launch(covering(count), stream(), data, count, static_cast<int>(type), fill, first, second,
                                seed);
}

void Harness::sum_squares(CUdeviceptr data, std::size_t count, ElementType type, CUdeviceptr sums) const {
  kernels_[sum_squares_kernel]->launch(covering(count / 8), stream(), data, count, static_cast<int>(type), sums);
}

void Harness::checksum(const DeviceMemory& memory, CUdeviceptr sum) const {
  kernels_[checksum_kernel]->launch(covering(memory.size() / 32), stream(), memory.address(), memory.size() / 8, sum);
}

void Harness::copy(const DeviceMemory& to, const DeviceMemory& from) const {
  const std::size_t count = from.size() / 16;
  const Launch geometry{0, {static_cast<std::uint32_t>(count / block_threads + 1)}, {block_threads}};
  kernels_[copy_kernel]->launch(geometry, stream(), to.address(), from.address(), count);
}

void Harness::begin(CUdeviceptr progress, std::uint32_t trial) const {
  kernels_[begin_kernel]->launch({}, stream(), progress, trial);
}

void Harness::end_timed_work() const { fill(0, 0, ElementType::fp32, harness::Fill::constant, 0, 0, 0); }

void Harness::flush(bool evict) const {
  const std::size_t lines = evict ? flush_memory_.size() / 16 : 0;
  kernels_[flush_kernel]->launch(covering(lines), stream(), flush_memory_.address(), lines, flush_memory_.address());
}

void Harness::reset(std::span<const harness::Region> regions) const {
  if (!regions.empty())
    kernels_[reset_kernel]->launch(covering(largest(regions) / 32, regions.size()), stream(), gathered(regions));
}

void Harness::check(std::span<const harness::Region> regions, CUdeviceptr verdict) const {
  if (!regions.empty())
    kernels_[check_kernel]->launch(covering(largest(regions) / 8, regions.size()), stream(), gathered(regions),
                                   verdict);
}

}  // namespace foretune
