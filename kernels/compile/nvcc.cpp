// Parsing takes nearly all of nvcc's time, so one run turns all units into PTX, and then each is assembled alone.
#include "kernels/compile/nvcc.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <numeric>

#include "foretune/error.hpp"
#include "kernels/compile/overrides.hpp"
#include "kernels/compile/process.hpp"
#include "kernels/launch/shared_library.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_output_bytes = 1 << 30;
constexpr std::string_view unit_prefix = "foretune_unit_";

std::string nvcc_program() {
  for (const std::string& root : toolkit_roots()) {
    // NVIDIA's wheels put the root at the toolkit's top, and conda two folders below it.
    for (const char* relative : {"/bin/nvcc", "/../../bin/nvcc"}) {
      if (::access((root + relative).c_str(), X_OK) == 0) return root + relative;
    }
  }
  return "nvcc";
}

struct NvccRun {
  int status;
  std::string log;
};

NvccRun call_nvcc(const fs::path& folder, const std::vector<std::string>& arguments) {
  std::vector<std::string> command = {"env", "TMPDIR=" + folder.string(), "LC_ALL=C", nvcc_program()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const fs::path log = folder / "log";
  const Descriptor out(::open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  const int status = Process(command, {{out.get(), STDOUT_FILENO}, {out.get(), STDERR_FILENO}}).wait();
  return {status, read_file(log, max_output_bytes)};
}

void write_scratch(const fs::path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << text).flush()) throw Error(concat("cannot write ", path.string()));
}

std::string line_mark(std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return c == '"' || c == '\\' || c == '\n'; }, '_');
  return concat("#line 1 \"", name, "\"\n");
}

class NvccBatch {
 public:
  NvccBatch(const SourceFile& source, std::span<const Unit> units, std::int64_t architecture)
      : units_(units), binaries_(units.size()) {
    // A binary runs only on the architecture that it was compiled for, so it may use that architecture's own features.
    flags_ = {concat("--gpu-architecture=sm_", architecture, architecture >= 90 ? "a" : ""), "--expt-relaxed-constexpr",
              "--extended-lambda", "-Wno-deprecated-gpu-targets"};
    std::ranges::remove_copy(units.front().flags, std::back_inserter(flags_), "--device-int128");
    if (std::ranges::none_of(flags_, [](const std::string& flag) { return flag.starts_with("--std="); }))
      flags_.emplace_back("--std=c++20");
    lay_out(source);
  }

  std::vector<Binary> run() {
    std::vector<std::size_t> all(units_.size());
    std::iota(all.begin(), all.end(), std::size_t{0});
    build(all);
    return std::move(binaries_);
  }

 private:
  // Copies of the files keep their places relative to each other. The folders themselves come last, for a header whose
  // name is a macro's value. Links stand for them, because nvcc hands its arguments to a shell.
  void lay_out(const SourceFile& source) {
    const fs::path& top = folder_.path();
    const auto copy_of = [&](const fs::path& path) { return top / "tree" / path.lexically_normal().relative_path(); };
    const CompilerInput input = compiler_input(source, units_.front().macros);
    for (const auto& [path, text] : input.headers) write_scratch(copy_of(path), line_mark(path) + text);
    const fs::path main = copy_of(fs::path(source.folders().front()) / source.name());
    write_scratch(main, line_mark(source.name()) + input.text);
    prelude_ = concat(input.prelude, "#include \"", main.string(), "\"\n");

    std::vector<fs::path> folders;
    for (const std::string& folder : source.folders()) fs::create_directories(folders.emplace_back(copy_of(folder)));
    folders.push_back(top / "tree");
    folders.insert(folders.end(), source.folders().begin() + 1, source.folders().end());
    for (const fs::path& folder : folders) {
      const fs::path link = top / concat("include", flags_.size());
      fs::create_directory_symlink(folder, link);
      flags_.push_back("-I" + link.string());
    }
  }

  NvccRun call(std::vector<std::string> arguments) const {
    arguments.insert(arguments.end(), flags_.begin(), flags_.end());
    NvccRun result = call_nvcc(folder_.path(), arguments);
    if (result.log.starts_with("nvcc fatal") || result.status == 127)
      throw InputError(concat(nvcc_version(), " cannot compile ", units_.front().source, ": ", trim(result.log)));
    return result;
  }

  // The variable makes the PTX say the function's symbol. The launch makes an error say which unit led to it.
  NvccRun translate(std::span<const std::size_t> some) const {
    std::string text = prelude_;
    for (const std::size_t i : some) {
      const std::string name = concat(unit_prefix, i, '_');
      const std::string& function = units_[i].function;
      text += line_mark(name);
      if (some.size() > 1 && function.ends_with('>')) {
        text += concat("template <typename... A> void ", name, "launch(void (*)(A...), A*... a) { ", function,
                       "<<<1, 1>>>(*a...); } template <typename... A> void ", name, "call(void (*f)(A...)) { ", name,
                       "launch(f, static_cast<A*>(nullptr)...); } void ", name, "use() { ", name, "call((decltype(&",
                       function, "))nullptr); } ");
      }
      text += concat("__device__ void* ", name, " = (void*)&", function, ";\n");
    }
    write_scratch(folder_.path() / "units.cu", text);
    return call({"--ptx", folder_.path() / "units.cu", "-o", folder_.path() / "units.ptx"});
  }

  void assemble(std::span<const std::size_t> some, const std::string& warnings) {
    const std::string whole = read_file(folder_.path() / "units.ptx", max_output_bytes);
    std::string ptx;
    for (const std::string_view line : split(whole, '\n')) {
      const std::size_t name = line.find(unit_prefix);
      if (name == std::string_view::npos || line.find(".global") > name) {
        ptx.append(line).push_back('\n');
      } else {  // left in, it would keep every unit's function in each binary
        const std::string_view value = trim(line.substr(line.find('=') + 1));
        binaries_.at(std::strtoul(line.data() + name + unit_prefix.size(), nullptr, 10)).symbol =
            value.substr(0, value.find(';'));
      }
    }
    write_scratch(folder_.path() / "units.ptx", ptx);
    for (const std::size_t i : some) {
      Binary& binary = binaries_[i];
      if (ptx.find(".entry " + binary.symbol) == std::string::npos || binary.symbol.empty()) {
        binary.log = concat("error: ", units_[i].function, " is not a __global__ function");
        continue;
      }
      const fs::path out = folder_.path() / "unit.cubin";
      const NvccRun result = call({"--cubin", "--entries", binary.symbol, folder_.path() / "units.ptx", "-o", out});
      binary.log = (result.status == 0 ? warnings : "") + result.log;
      if (result.status == 0) binary.cubin = read_file(out, max_output_bytes);
    }
  }

  // Gives each unit that an error names that error, and returns the others.
  std::vector<std::size_t> without_culprits(std::vector<std::size_t> some, const std::string& log) {
    std::vector<std::string> errors;
    bool is_error = false;
    for (const std::string_view line : split(log, '\n')) {
      const bool starts_message = !line.empty() && !line.starts_with(' ');
      if (starts_message) is_error = line.find("error") != std::string_view::npos;
      if (starts_message && is_error) errors.emplace_back();
      if (is_error) errors.back().append(line).push_back('\n');
    }
    std::erase_if(some, [&](std::size_t i) {
      for (const std::string& error : errors) {
        if (error.find(concat(unit_prefix, i, '_')) != std::string::npos) binaries_[i].log += error;
      }
      return !binaries_[i].log.empty();
    });
    return some;
  }

  void build(const std::vector<std::size_t>& some) {
    if (some.empty()) return;
    const NvccRun result = translate(some);
    if (result.status == 0) return assemble(some, result.log);
    const std::vector<std::size_t> rest = some.size() == 1 ? some : without_culprits(some, result.log);
    if (rest.size() < some.size()) return build(rest);
    if (some.size() > 1 && !source_compiles_) source_compiles_ = translate({}).status == 0;
    if (some.size() > 1 && *source_compiles_) {
      const auto middle = some.begin() + std::ssize(some) / 2;
      build({some.begin(), middle});
      return build({middle, some.end()});
    }
    for (const std::size_t i : some) binaries_[i].log = result.log;
  }

  TemporaryFolder folder_;
  std::span<const Unit> units_;
  std::vector<Binary> binaries_;
  std::vector<std::string> flags_;
  std::string prelude_;
  std::optional<bool> source_compiles_;
};

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::absolute(fs::temp_directory_path() / "foretune-XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) throw Error(concat("cannot make ", name, ": ", system_error_text()));
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string nvcc_version() {
  static const std::string version = [] {
    const auto [status, log] = call_nvcc(TemporaryFolder().path(), {"--version"});
    const std::size_t mark = log.find(", V");
    if (status != 0 || mark == std::string::npos) {
      throw InputError(
          "the spec asks for nvcc, which was not found. Put it on PATH, or set FORETUNE_CUDA to a CUDA Toolkit's "
          "folder");
    }
    return "nvcc " + log.substr(mark + 3, log.find('\n', mark) - mark - 3);
  }();
  return version;
}

std::vector<Binary> run_nvcc(const SourceFile& source, std::span<const Unit> units, std::int64_t architecture) {
  return NvccBatch(source, units, architecture).run();
}

}  // namespace foretune
