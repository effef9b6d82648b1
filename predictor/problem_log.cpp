#include "predictor/problem_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

ProblemLog::ProblemLog() {
  const char* path = ::secure_getenv("FORETUNE_LOG_PROBLEMS");
  if (path == nullptr || *path == '\0') return;
  file_ = Descriptor(::open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file_)
    throw InputError(concat("cannot write ", path, ", which $FORETUNE_LOG_PROBLEMS names: ", system_error_text()));
}

void ProblemLog::add(const Spec& spec, const Problem& problem) const {
  if (!file_) return;
  const std::string line = concat(kernel_label, spec.name, ' ', describe(spec, problem), '\n');
  [[maybe_unused]] const auto written = ::write(file_.get(), line.data(), line.size());
}

}  // namespace foretune
