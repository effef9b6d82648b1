#include "kernels/launch/function.hpp"

#include <array>

#include "kernels/launch/stand_in.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

Function::Function(const Binary& binary, const Device& device) : facts_(binary.facts) {
  const RelaxedCapture relaxed;
  CUmodule loaded = nullptr;
  check(cuda().cuModuleLoadData(&loaded, binary.cubin.data()), "loading a binary");
  module_.reset(loaded);
  check(cuda().cuModuleGetFunction(&handle_, loaded, binary.symbol.c_str()), "finding a function");
  const auto dynamic_bytes = static_cast<int>(device.shared_bytes_per_block - facts_.static_shared_bytes);
  check(cuda().cuFuncSetAttribute(handle_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_bytes),
        "raising a function's shared memory limit");
  if (device.architecture != stand_in_architecture) return;
  check(
      cuda().cuFuncSetAttribute(handle_, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, stand_in_carveout(device)),
      "limiting a stand-in's shared memory");
}

void Function::launch_packed(const Launch& geometry, bool overlaps, void** parameters, CUstream stream) const {
  std::array<CUlaunchAttribute, 2> attributes;
  unsigned count = 0;
  if (geometry.cluster.count() > 1) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {geometry.cluster.x, geometry.cluster.y, geometry.cluster.z};
  }
  if (overlaps) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  const CUlaunchConfig config = {
      geometry.grid.x,  geometry.grid.y,       geometry.grid.z, geometry.block.x,  geometry.block.y,
      geometry.block.z, geometry.shared_bytes, stream,          attributes.data(), count};
  check(cuda().cuLaunchKernelEx(&config, handle_, parameters, nullptr), "launching a kernel");
}

CUdeviceptr Function::variable(const std::string& symbol) const {
  const RelaxedCapture relaxed;
  CUdeviceptr address = 0;
  check(cuda().cuModuleGetGlobal(&address, nullptr, module_.get(), symbol.c_str()), "finding the variable " + symbol);
  return address;
}

CUdeviceptr Function::keep_on_device(const std::string& bytes) const {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const auto known = kept_.find(bytes); known != kept_.end()) return known->second.address();
  const RelaxedCapture relaxed;
  return kept_.emplace(bytes, to_device(bytes, make_stream().get())).first->second.address();
}

const Function& Functions::get(const SourceFile& source, const Unit& unit) {
  const std::string key = source.hash() + unit.label();
  std::unique_lock lock(mutex_);
  if (const auto known = loaded_.find(key); known != loaded_.end()) return known->second;
  lock.unlock();
  const Binary binary = compile(source, unit, device_.architecture);
  if (!binary) throw CompileError(concat(unit.label(), "does not compile:\n", trim(binary.log)));
  lock.lock();
  return loaded_.try_emplace(key, binary, device_).first->second;
}

}  // namespace foretune
