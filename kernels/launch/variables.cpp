#include "kernels/launch/variables.hpp"

#include "kernels/launch/parameters.hpp"

namespace foretune {

Variables::Variables(const Function& function, const Evaluator& evaluator) {
  const std::vector<Argument>& arguments = evaluator.spec().arguments;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    const VariableFacts* variable = variable_of(argument, function.facts(), evaluator);
    if (variable == nullptr) continue;
    const CUdeviceptr address = function.variable(variable->symbol);
    if (argument.value() != nullptr) {
      const std::string bytes = pack_value(*argument.value(), evaluator);
      copies_.push_back({i, address, bytes.size(), function.keep_on_device(bytes), false});
    } else if (const std::size_t bytes = buffer_bytes(argument, evaluator); bytes > 0) {
      copies_.push_back({i, address, bytes, 0, argument.buffer()->role != BufferArgument::Role::in});
    }
  }
}

void Variables::copy_in(std::span<const CUdeviceptr> addresses, CUstream stream) const {
  for (const Copy& copy : copies_) {
    const CUdeviceptr from = copy.value != 0 ? copy.value : addresses[copy.argument];
    check(cuda().cuMemcpyAsync(copy.variable, from, copy.bytes, stream), "filling a variable");
  }
}

void Variables::copy_out(std::span<const CUdeviceptr> addresses, CUstream stream) const {
  for (const Copy& copy : copies_) {
    if (copy.is_written)
      check(cuda().cuMemcpyAsync(addresses[copy.argument], copy.variable, copy.bytes, stream), "reading a variable");
  }
}

}  // namespace foretune
