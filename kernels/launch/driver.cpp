#include "kernels/launch/driver.hpp"

#include <array>

#include "kernels/launch/stand_in.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

struct Loaded {
  Driver table;
  std::optional<std::string> failure;
};

std::string error_text(const Driver& driver, CUresult result) {
  const char* name = "unknown error";
  const char* meaning = "";
  driver.cuGetErrorName(result, &name);
  driver.cuGetErrorString(result, &meaning);
  return concat(meaning != nullptr ? meaning : "", " (", name != nullptr ? name : "unknown error", ")");
}

Loaded load() {
  const auto library = SharedLibrary::open({"libcuda.so.1"});
  if (!library) return {{}, "the NVIDIA driver (libcuda.so.1) is not installed"};
  Driver table;
  try {
    FORETUNE_DRIVER_FUNCTIONS(FORETUNE_BIND_FUNCTION)
    library->bind(table.stream_capture_info, "cuStreamGetCaptureInfo_v2");
  } catch (const Error& error) {
    return {{}, concat("the NVIDIA driver is too old for CUDA ", CUDA_VERSION / 1000, ": ", error.what())};
  }
  int version = 0;
  table.cuDriverGetVersion(&version);
  if (version / 1000 < CUDA_VERSION / 1000) {
    return {{},
            concat("the NVIDIA driver supports CUDA ", version / 1000, ", but foretune was built with CUDA ",
                   CUDA_VERSION / 1000, "; update the driver, or build with its CUDA")};
  }
  if (const CUresult result = table.cuInit(0); result != CUDA_SUCCESS) return {{}, error_text(table, result)};
  return {table, std::nullopt};
}

const Loaded& loaded() {
  static const Loaded driver = load();
  return driver;
}

CUdevice device_at(int ordinal) {
  if (ordinal < 0 || ordinal >= gpu_count())
    throw InputError(concat("there is no GPU ", ordinal, "; this machine has ", gpu_count()));
  CUdevice device = 0;
  check(cuda().cuDeviceGet(&device, ordinal), "finding the GPU");
  return device;
}

}  // namespace

const Driver& cuda() {
  const Loaded& driver = loaded();
  if (driver.failure) throw InputError("no GPU: " + *driver.failure);
  return driver.table;
}

std::optional<std::string> why_no_gpu() { return loaded().failure; }

CudaError::CudaError(CUresult result, std::string_view action)
    : Error(concat(action, ": ", error_text(cuda(), result))), result_(result) {}

int gpu_count() {
  int count = 0;
  check(cuda().cuDeviceGetCount(&count), "counting GPUs");
  return count;
}

Device gpu_properties(int ordinal) {
  const CUdevice device = device_at(ordinal);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(cuda().cuDeviceGetAttribute(&value, which, device), "reading the GPU's properties");
    return std::int64_t{value};
  };
  std::array<char, 256> name{};
  check(cuda().cuDeviceGetName(name.data(), name.size() - 1, device), "reading the GPU's name");
  const std::int64_t transfers_per_ms = 2 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  const Device card{name.data(),
                    10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                        attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                    attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                    attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
                    transfers_per_ms * attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8 / 1'000'000,
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)};
  const auto stand_in = StandIn::requested();
  return stand_in ? stand_in->part_of(card) : card;
}

std::string driver_version() {
  int version = 0;
  check(cuda().cuDriverGetVersion(&version), "reading the driver's version");
  return concat("CUDA ", version / 1000, ".", version % 1000 / 10);
}

void use_gpu(int ordinal) {
  CUcontext context = nullptr;
  check(cuda().cuDevicePrimaryCtxRetain(&context, device_at(ordinal)), "starting the GPU");
  check(cuda().cuCtxSetCurrent(context), "selecting the GPU");
  if (const auto stand_in = StandIn::requested()) stand_in->enter(ordinal);
}

std::uint64_t current_context() {
  unsigned long long id = 0;
  if (cuda().cuCtxGetId(nullptr, &id) == CUDA_SUCCESS) return id;
  use_gpu(0);
  check(cuda().cuCtxGetId(nullptr, &id), "identifying the context");
  return id;
}

int current_gpu() {
  CUdevice device = 0;
  return cuda().cuCtxGetDevice(&device) == CUDA_SUCCESS ? device : 0;
}

ScopedGpu::ScopedGpu(int ordinal) {
  check(cuda().cuCtxGetCurrent(&callers_), "identifying the context");
  if (callers_ == nullptr || current_gpu() != ordinal) use_gpu(ordinal);
}

}  // namespace foretune
