// The CUDA driver, opened on first use, so that programs start and predict on machines without one.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "foretune/device.hpp"
#include "foretune/error.hpp"
#include "kernels/launch/shared_library.hpp"

namespace foretune {

// clang-format off
#define FORETUNE_DRIVER_FUNCTIONS(X)                                                                                  \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString)                                               \
  X(cuDeviceGet) X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain)           \
  X(cuCtxGetCurrent) X(cuCtxSetCurrent) X(cuCtxGetDevice) X(cuCtxGetId) X(cuCtxSynchronize) X(cuDeviceGetUuid)        \
  X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemGetInfo)                                       \
  X(cuMemcpyAsync) X(cuMemsetD8Async)                                                                                 \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernelEx)              \
  X(cuModuleGetGlobal) X(cuTensorMapEncodeTiled) X(cuTensorMapEncodeIm2col)                                           \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamQuery) X(cuStreamGetId)                       \
  X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuThreadExchangeStreamCaptureMode)                                  \
  X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy)                             \
  X(cuUserObjectCreate) X(cuGraphRetainUserObject)                                                                    \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecordWithFlags) X(cuEventElapsedTime)
// clang-format on

struct Driver {
  FORETUNE_DRIVER_FUNCTIONS(FORETUNE_DECLARE_FUNCTION)
  /// cuStreamGetCaptureInfo as CUDA 12 has it. CUDA 13's headers declare only a later form.
  CUresult (*stream_capture_info)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*, const CUgraphNode**,
                                  std::size_t*) = nullptr;
};

/// Throws InputError if there is no GPU.
const Driver& cuda();
/// Why no GPU can be used; nothing if one can.
std::optional<std::string> why_no_gpu();

class CudaError : public Error {
 public:
  CudaError(CUresult result, std::string_view action);
  CUresult result() const { return result_; }

 private:
  CUresult result_;
};

inline void check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) throw CudaError(result, action);
}

int gpu_count();
Device gpu_properties(int ordinal);
/// For example "CUDA 13.0".
std::string driver_version();
/// Makes a GPU's primary context, which the CUDA runtime uses too, this thread's current one.
void use_gpu(int ordinal);
/// The unique number of the current context. With none, the first GPU is used, as the CUDA runtime would.
std::uint64_t current_context();
/// The GPU of the current context or, with none, the first. It starts no context.
int current_gpu();

/// Makes a context of a GPU current, and gives the thread its own back afterwards.
class ScopedGpu {
 public:
  explicit ScopedGpu(int ordinal);
  ScopedGpu(const ScopedGpu&) = delete;
  ScopedGpu& operator=(const ScopedGpu&) = delete;
  ~ScopedGpu() { cuda().cuCtxSetCurrent(callers_); }

 private:
  CUcontext callers_ = nullptr;
};

/// Lets this thread allocate and load code while a stream is being captured.
class RelaxedCapture {
 public:
  RelaxedCapture() { cuda().cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cuda().cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace foretune
