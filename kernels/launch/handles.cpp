#include "kernels/launch/handles.hpp"

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

void copy_and_wait(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  if (bytes > 0) check(cuda().cuMemcpyAsync(to, from, bytes, stream), "copying between host and GPU");
  check(cuda().cuStreamSynchronize(stream), "waiting for the GPU");
}

}  // namespace

OwnedStream make_stream() {
  CUstream stream = nullptr;
  check(cuda().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "creating a stream");
  return OwnedStream(stream);
}

OwnedEvent make_event() {
  CUevent event = nullptr;
  check(cuda().cuEventCreate(&event, CU_EVENT_DEFAULT), "creating an event");
  return OwnedEvent(event);
}

PinnedMemory make_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cuda().cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE),
        "pinning host memory");
  return PinnedMemory(memory);
}

OwnedGraph capture_graph(CUstream stream, const std::function<void()>& enqueue) {
  using Recording = Owned<CUgraph, &Driver::cuGraphDestroy>;
  check(cuda().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED), "starting a graph");
  CUgraph graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    cuda().cuStreamEndCapture(stream, &graph);
    const Recording discarded(graph);
    throw;
  }
  check(cuda().cuStreamEndCapture(stream, &graph), "ending a graph");
  const Recording recording(graph);
  CUgraphExec executable = nullptr;
  check(cuda().cuGraphInstantiateWithFlags(&executable, graph, 0), "instantiating a graph");
  return OwnedGraph(executable);
}

DeviceMemory::DeviceMemory(std::size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  if (const CUresult result = cuda().cuMemAlloc(&address_, bytes); result != CUDA_SUCCESS) {
    throw CudaError(result, concat("allocating ", with_commas(static_cast<std::int64_t>(bytes)), " bytes on the GPU"));
  }
}

void fill_bytes(CUdeviceptr address, unsigned char byte, std::size_t bytes, CUstream stream) {
  if (bytes > 0) check(cuda().cuMemsetD8Async(address, byte, bytes, stream), "filling memory");
}

void upload(CUdeviceptr to, std::string_view bytes, CUstream stream) {
  copy_and_wait(to, address_of(bytes.data()), bytes.size(), stream);
}

std::string download(CUdeviceptr from, std::size_t bytes, CUstream stream) {
  std::string copy(bytes, '\0');
  copy_and_wait(address_of(copy.data()), from, bytes, stream);
  return copy;
}

DeviceMemory to_device(std::string_view bytes, CUstream stream) {
  DeviceMemory memory(bytes.size());
  upload(memory.address(), bytes, stream);
  return memory;
}

}  // namespace foretune
