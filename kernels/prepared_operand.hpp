#pragma once

#include <map>

#include "foretune/runner.hpp"
#include "kernels/hooks.hpp"
#include "kernels/launch/handles.hpp"

namespace foretune {

/// An operand of a built-in kernel on the current GPU, in the layout that the model chose for a range of batches.
class PreparedOperand {
 public:
  /// `fields` describe it, without the batch. `lay_out` writes the buffers that the launches take.
  PreparedOperand(std::string_view kernel, Record fields, BatchRange batches,
                  const std::function<HookFunction>& lay_out);
  PreparedOperand(const PreparedOperand&) = delete;
  PreparedOperand& operator=(const PreparedOperand&) = delete;

  /// `more` are the remaining fields. The spec lists the prepared buffers first, and `others` follow them.
  void launch(std::initializer_list<Field> more, std::initializer_list<const void*> others, Stream stream) const;
  Choice prepare(std::initializer_list<Field> more) const;

  std::int64_t integer(std::string_view field) const;

 private:
  std::span<const Field> problem(std::initializer_list<Field> more) const;

  const Runner& runner_;
  Record fields_;
  std::vector<Field> key_;
  Record pinned_;
  std::vector<DeviceMemory> buffers_;
};

}  // namespace foretune
