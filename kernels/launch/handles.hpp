// Owners of CUDA's handles. Each needs a current context.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "kernels/launch/driver.hpp"

namespace foretune {

template <typename Handle, auto Destroy>
struct DestroyHandle {
  void operator()(Handle handle) const { (cuda().*Destroy)(handle); }
};

/// Errors on release are ignored: after a fault, or at exit, the context is gone anyway.
template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyHandle<Handle, Destroy>>;

using OwnedStream = Owned<CUstream, &Driver::cuStreamDestroy>;
using OwnedEvent = Owned<CUevent, &Driver::cuEventDestroy>;
using OwnedModule = Owned<CUmodule, &Driver::cuModuleUnload>;
using OwnedGraph = Owned<CUgraphExec, &Driver::cuGraphExecDestroy>;
/// Host memory that kernels can read and write at the same address.
using PinnedMemory = Owned<void*, &Driver::cuMemFreeHost>;

OwnedStream make_stream();
OwnedEvent make_event();
PinnedMemory make_pinned(std::size_t bytes);
/// Records what `enqueue` puts on the stream.
OwnedGraph capture_graph(CUstream stream, const std::function<void()>& enqueue);

class DeviceMemory {
 public:
  DeviceMemory() = default;
  explicit DeviceMemory(std::size_t bytes);
  DeviceMemory(DeviceMemory&& other) noexcept
      : address_(std::exchange(other.address_, 0)), size_(std::exchange(other.size_, 0)) {}
  DeviceMemory& operator=(DeviceMemory&& other) noexcept {
    std::swap(address_, other.address_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~DeviceMemory() {
    if (address_ != 0) cuda().cuMemFree(address_);
  }

  CUdeviceptr address() const { return address_; }
  void* pointer() const { return reinterpret_cast<void*>(address_); }  // NOLINT(performance-no-int-to-ptr)
  std::size_t size() const { return size_; }

 private:
  CUdeviceptr address_ = 0;
  std::size_t size_ = 0;
};

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

void fill_bytes(CUdeviceptr address, unsigned char byte, std::size_t bytes, CUstream stream);
inline void clear(const DeviceMemory& memory, CUstream stream) {
  fill_bytes(memory.address(), 0, memory.size(), stream);
}

/// Both wait for the stream.
void upload(CUdeviceptr to, std::string_view bytes, CUstream stream = nullptr);
std::string download(CUdeviceptr from, std::size_t bytes, CUstream stream = nullptr);
DeviceMemory to_device(std::string_view bytes, CUstream stream = nullptr);

}  // namespace foretune
