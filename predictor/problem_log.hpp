#pragma once

#include "predictor/base/files.hpp"
#include "predictor/spec/problem.hpp"

namespace foretune {

/// A line of a problem list that starts with this, and a name, is for that kernel alone.
inline constexpr std::string_view kernel_label = "kernel:";

/// Appends problems to the file that $FORETUNE_LOG_PROBLEMS names, if any. Processes and kernels can share the file.
class ProblemLog {
 public:
  /// Throws InputError if the file cannot be opened.
  ProblemLog();

  /// A full disk loses the line, and not the prediction.
  void add(const Spec& spec, const Problem& problem) const;

 private:
  Descriptor file_;
};

}  // namespace foretune
