#include "predictor/problem_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// In double quotes, if a reader of the log could not tell where it ends.
std::string escaped(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t#\"") == std::string::npos) return word;
  std::string text = "\"";
  for (const char c : word) text += c == '"' || c == '\\' ? concat('\\', c) : concat(c);
  return text + '"';
}

}  // namespace

ProblemLog::ProblemLog() {
  const char* path = ::secure_getenv("FORETUNE_LOG_PROBLEMS");
  if (path == nullptr || *path == '\0') return;
  file_ = Descriptor(::open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file_)
    throw InputError(concat("cannot write ", path, ", which $FORETUNE_LOG_PROBLEMS names: ", system_error_text()));
}

void ProblemLog::add(const Spec& spec, const Problem& problem) const {
  if (!file_) return;
  std::string fields;
  for (std::size_t i = 0; i < spec.fields.size(); ++i) {
    if (problem.values[i] != spec.fields[i].default_value)
      fields += concat(' ', spec.fields[i].name, '=', escaped(problem.values[i].text()));
  }
  const std::string line = concat(kernel_label, escaped(spec.name), fields, '\n');
  [[maybe_unused]] const auto written = ::write(file_.get(), line.data(), line.size());
}

}  // namespace foretune
