#include "kernels/prepared_operand.hpp"

#include <algorithm>

#include "kernels/launch/parameters.hpp"
#include "predictor/base/text.hpp"
#include "predictor/model.hpp"

namespace foretune {

PreparedOperand::PreparedOperand(std::string_view kernel, Record fields, BatchRange batches,
                                 const std::function<HookFunction>& lay_out)
    : runner_(Runner::builtin(kernel)), fields_(std::move(fields)), key_(fields_.begin(), fields_.end()) {
  const Predictor predictor = runner_.predictor();
  const Spec& spec = *predictor.model().spec;
  pinned_ = predictor.choose_prepared(fields_, batches.min, batches.max);

  Record whole = fields_;
  whole.push_back(
      {std::find_if(spec.fields.begin(), spec.fields.end(), std::mem_fn(&ProblemField::batch))->name, batches.min});
  Evaluator evaluator(spec, predictor.device());
  evaluator.set_problem(bind_problem(spec, whole));
  evaluator.bind(pinned_, true);
  HostBuffers host;
  call_hook(lay_out, evaluator, {}, 0, host,
            [&](std::size_t i) { return std::string(buffer_bytes(spec.arguments[i], evaluator), '\0'); });
  for (std::size_t i = 0; i < spec.arguments.size(); ++i) {
    const BufferArgument* buffer = spec.arguments[i].buffer();
    if (buffer != nullptr && buffer->fill == BufferArgument::Fill::prepared && is_launched_with(spec, i))
      buffers_.push_back(to_device(host[i]));
  }
}

std::span<const Field> PreparedOperand::problem(std::initializer_list<Field> more) const {
  thread_local std::vector<Field> all;
  all = key_;
  all.insert(all.end(), more);
  return all;
}

void PreparedOperand::launch(std::initializer_list<Field> more, std::initializer_list<const void*> others,
                             Stream stream) const {
  thread_local std::vector<const void*> pointers;
  pointers.clear();
  for (const DeviceMemory& buffer : buffers_) pointers.push_back(buffer.pointer());
  pointers.insert(pointers.end(), others);
  runner_.launch(problem(more), pinned_, pointers, stream);
}

Choice PreparedOperand::prepare(std::initializer_list<Field> more) const {
  return runner_.prepare(problem(more), pinned_);
}

std::int64_t PreparedOperand::integer(std::string_view field) const {
  return fields_[index_named(fields_, field).value()].value.integer();
}

}  // namespace foretune
