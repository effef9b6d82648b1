#include "kernels/launch/stand_in.hpp"

#include <cstdlib>
#include <map>

#include "kernels/launch/driver.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Hopper gives multiprocessors out in groups of this many.
constexpr std::int64_t multiprocessor_group = 8;
constexpr std::int64_t hopper_shared_kib = 228;

#if CUDA_VERSION >= 12040
#define FORETUNE_GREEN_FUNCTIONS(X) \
  X(cuDeviceGetDevResource)         \
  X(cuDevSmResourceSplitByCount) X(cuDevResourceGenerateDesc) X(cuGreenCtxCreate) X(cuCtxFromGreenCtx)

CUcontext green_context(int ordinal, std::int64_t multiprocessors) {
  struct {
    FORETUNE_GREEN_FUNCTIONS(FORETUNE_DECLARE_FUNCTION)
  } table;
  const auto library = SharedLibrary::open({"libcuda.so.1"});
  FORETUNE_GREEN_FUNCTIONS(FORETUNE_BIND_FUNCTION)

  const std::string action = concat("setting ", multiprocessors, " multiprocessors apart");
  CUdevice device = 0;
  CUdevResource all{};
  CUdevResource part{};
  unsigned parts = 1;
  check(cuda().cuDeviceGet(&device, ordinal), action);
  check(table.cuDeviceGetDevResource(device, &all, CU_DEV_RESOURCE_TYPE_SM), action);
  check(table.cuDevSmResourceSplitByCount(&part, &parts, &all, nullptr, 0, static_cast<unsigned>(multiprocessors)),
        action);
  if (parts != 1 || part.sm.smCount != multiprocessors)
    throw InputError(
        concat("FORETUNE_STAND_IN: this GPU has no part of exactly ", multiprocessors, " multiprocessors"));
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  check(table.cuDevResourceGenerateDesc(&description, &part, 1), action);
  check(table.cuGreenCtxCreate(&green, description, device, CU_GREEN_CTX_DEFAULT_STREAM), action);
  check(table.cuCtxFromGreenCtx(&context, green), action);
  return context;
}
#else
CUcontext green_context(int /*ordinal*/, std::int64_t /*multiprocessors*/) {
  throw InputError("FORETUNE_STAND_IN needs a build with CUDA 12.4 or later");
}
#endif

}  // namespace

StandIn StandIn::parse(std::string_view text) {
  const auto parts = split(text, ',');
  const StandIn parsed{parse_integer(parts.front()).value_or(0),
                       parts.size() == 1 ? StandIn().shared_kib : parse_integer(parts.back()).value_or(0)};
  // The two amounts of the sm_80 family, both of which Hopper's multiprocessors can be set to.
  if (parts.size() > 2 || parsed.multiprocessors < 1 || parsed.multiprocessors % multiprocessor_group != 0 ||
      (parsed.shared_kib != 99 && parsed.shared_kib != 163)) {
    throw InputError(concat("FORETUNE_STAND_IN is ", quote(text), "; give a multiple of ", multiprocessor_group,
                            " multiprocessors, and perhaps 99 or 163 KiB of shared memory, as in 32 or 96,163"));
  }
  return parsed;
}

std::optional<StandIn> StandIn::requested() {
  const char* text = std::getenv("FORETUNE_STAND_IN");
  return text == nullptr || *text == '\0' ? std::nullopt : std::optional(parse(text));
}

Device StandIn::part_of(const Device& card) const {
  if (card.architecture != machine_architecture(stand_in_architecture) || card.multiprocessors < multiprocessors) {
    throw InputError(concat("FORETUNE_STAND_IN needs a Hopper GPU with ", multiprocessors,
                            " multiprocessors or more, which ", card.name, " is not"));
  }
  Device part = card;
  part.name = concat("stand-in-", multiprocessors, "-", shared_kib, "k-", card.short_name());
  part.architecture = stand_in_architecture;
  part.multiprocessors = multiprocessors;
  part.shared_bytes_per_block = shared_kib << 10;
  part.shared_bytes_per_multiprocessor = (shared_kib + 1) << 10;
  return part;
}

void StandIn::enter(int ordinal) const {
  // A green context may be current in only one thread.
  thread_local std::map<int, CUcontext> contexts;
  if (!contexts.contains(ordinal)) contexts[ordinal] = green_context(ordinal, multiprocessors);
  check(cuda().cuCtxSetCurrent(contexts[ordinal]), "selecting the stand-in");
}

// The driver rounds up to the next amount that the hardware has.
int stand_in_carveout(const Device& device) {
  return static_cast<int>(100 * (device.shared_bytes_per_multiprocessor >> 10) / hopper_shared_kib);
}

}  // namespace foretune
