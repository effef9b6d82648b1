#include "tuner/output_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "datasets/store/archive.hpp"
#include "foretune/error.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"

namespace foretune::tuner {

void check_output(const std::string& out, Writing writing, std::vector<std::string> inputs,
                  const std::optional<Kernel>& kernel) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (out.empty() || fs::is_directory(out, ignored))
    throw InputError(fmt::format("cannot write {}: it is not a file's name", quote(out)));
  const auto resolved = [&](const std::string& path) { return fs::weakly_canonical(fs::absolute(path), ignored); };
  const auto refuse_if = [&](bool holds, const char* what) {
    if (holds) throw InputError(fmt::format("{} {}, and is not written over", out, what));
  };
  const std::string start = read_start(out, 15);
  refuse_if(start == "SQLite format 3" || (is_archive(out) && writing != Writing::archive), "holds measurements");
  refuse_if(start.starts_with("FTMODEL\n") && writing != Writing::model, "is a model");
  const std::string extension = lowercase(resolved(out).extension().string());
  refuse_if(!start.empty() && (extension == ".toml" || extension == ".cu" || extension == ".cuh"),
            "is a spec or a source");
  if (kernel && !kernel->folder.empty() && !start.empty())
    inputs.insert(inputs.end(), kernel->files.begin(), kernel->files.end());
  for (const std::string& input : inputs) refuse_if(!input.empty() && resolved(input) == resolved(out), "is an input");
  if (!fs::is_other(out, ignored) && ::access(fs::absolute(out).parent_path().c_str(), W_OK) != 0)
    throw InputError(fmt::format("cannot write {}: {}", out, system_error_text()));
}

}  // namespace foretune::tuner
