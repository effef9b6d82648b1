// A CUDA driver with two GPUs that run nothing: an H200, and an A100. It counts what it is asked to launch.
#include <cuda.h>

#include <bit>
#include <cstdint>
#include <cstdio>

namespace {

thread_local std::uintptr_t current = 0;  // one more than the GPU's number
int launches = 0;

template <typename T, typename Value>
CUresult answer(T* place, Value value) {
  *place = static_cast<T>(value);
  return CUDA_SUCCESS;
}

int property(CUdevice_attribute which, bool is_hopper) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return is_hopper ? 9 : 8;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return is_hopper ? 132 : 108;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return (is_hopper ? 60 : 40) << 20;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return is_hopper ? 3'201'000 : 1'215'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return is_hopper ? 6016 : 5120;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return (is_hopper ? 227 : 163) << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return (is_hopper ? 228 : 164) << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65'536;
    default: return 0;
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int launch_count() { return launches; }

CUresult cuDriverGetVersion(int* version) { return answer(version, CUDA_VERSION); }
CUresult cuDeviceGetCount(int* count) { return answer(count, 2); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  return answer(value, property(which, device == 0));
}
CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "%s", device == 0 ? "NVIDIA H200" : "NVIDIA A100-SXM4-40GB");
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return answer(context, std::bit_cast<CUcontext>(static_cast<std::uintptr_t>(device) + 1));
}
CUresult cuCtxSetCurrent(CUcontext context) { return answer(&current, std::bit_cast<std::uintptr_t>(context)); }
CUresult cuCtxGetCurrent(CUcontext* context) { return answer(context, std::bit_cast<CUcontext>(current)); }
CUresult cuCtxGetDevice(CUdevice* device) {
  return current == 0 ? CUDA_ERROR_INVALID_CONTEXT : answer(device, current - 1);
}
CUresult cuCtxGetId(CUcontext /*context*/, unsigned long long* id) { return answer(id, current); }
CUresult cuLaunchKernelEx(const CUlaunchConfig* /*config*/, CUfunction /*function*/, void** /*parameters*/,
                          void** /*extra*/) {
  return answer(&launches, launches + 1);
}

// NVRTC looks for the driver's cache.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) { return CUDA_ERROR_NOT_SUPPORTED; }

// Every stream but the default one is being captured.
CUresult stream_capture_info(CUstream stream, CUstreamCaptureStatus* status) __asm__("cuStreamGetCaptureInfo_v2");
CUresult stream_capture_info(CUstream stream, CUstreamCaptureStatus* status) {
  return answer(status, stream == nullptr ? CU_STREAM_CAPTURE_STATUS_NONE : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
