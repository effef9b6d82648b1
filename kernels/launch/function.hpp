#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernels/compile/compiler.hpp"
#include "kernels/launch/handles.hpp"

namespace foretune {

/// The source, with these macros, does not compile.
class CompileError : public Error {
 public:
  using Error::Error;
};

/// A kernel function, loaded into the current context, that may use all of the device's shared memory.
class Function {
 public:
  Function(const Binary& binary, const Device& device);

  CUfunction handle() const { return handle_; }
  const FunctionFacts& facts() const { return facts_; }

  /// The arguments must have the types of the kernel's parameters.
  template <typename... Arguments>
  void launch(const Launch& geometry, CUstream stream, Arguments... arguments) const {
    std::array<void*, sizeof...(arguments)> parameters = {&arguments...};
    launch_packed(geometry, false, parameters.data(), stream);
  }
  void launch_packed(const Launch& geometry, bool overlaps, void** parameters, CUstream stream) const;

  /// The address of one of its binary's variables.
  CUdeviceptr variable(const std::string& symbol) const;
  /// A copy of the bytes that lives as long as this does, since a graph may read it.
  CUdeviceptr keep_on_device(const std::string& bytes) const;

 private:
  OwnedModule module_;
  CUfunction handle_ = nullptr;
  FunctionFacts facts_;
  mutable std::map<std::string, DeviceMemory> kept_;
};

/// The functions of one context, each compiled and loaded when first asked for. Safe to share between threads.
class Functions {
 public:
  explicit Functions(Device device) : device_(std::move(device)) {}

  /// Throws CompileError. The function lives as long as this does.
  const Function& get(const SourceFile& source, const Unit& unit);
  const Device& device() const { return device_; }

 private:
  Device device_;
  std::mutex mutex_;
  std::map<std::string, Function> loaded_;
};

}  // namespace foretune
