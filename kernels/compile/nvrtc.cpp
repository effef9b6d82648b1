#include "kernels/compile/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <filesystem>

#include "foretune/error.hpp"
#include "kernels/compile/overrides.hpp"
#include "kernels/compile/standard_headers.hpp"
#include "kernels/launch/shared_library.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// clang-format off
#define FORETUNE_NVRTC_FUNCTIONS(X)                                                                                 \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcAddNameExpression)     \
  X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)      \
  X(nvrtcGetLoweredName)
// clang-format on

constexpr std::string_view other_toolkit = ". FORETUNE_CUDA names another toolkit of the same major version";

struct Nvrtc {
  FORETUNE_NVRTC_FUNCTIONS(FORETUNE_DECLARE_FUNCTION)
  std::string version;
  /// Whether it knows the form of `mma.sp` that the 2:4 kernels use.
  bool has_ordered_metadata = false;
  std::vector<std::string> include_flags;
};

std::vector<std::string> toolkit_include_flags(const std::filesystem::path& library_folder) {
  // A toolkit and NVIDIA's CUDA 13 wheels keep headers beside the libraries; the CUDA 12 wheels in a package apart.
  for (const char* relative : {"../include", "../../cuda_runtime/include"}) {
    const std::filesystem::path folder = (library_folder / relative).lexically_normal();
    if (std::filesystem::exists(folder / "cuda_fp16.h"))
      return {"-I" + folder.string(), "-I" + (folder / "cccl").string()};
  }
  return {};
}

Nvrtc load() {
  const std::vector<std::string> paths = toolkit_library_paths("nvrtc");
  const auto library = SharedLibrary::open(paths);
  if (!library)
    throw Error(concat("NVRTC (", paths.back(),
                       ") was not found. Set FORETUNE_CUDA to a CUDA Toolkit's folder, or run scripts/setup"));
  Nvrtc table;
  FORETUNE_NVRTC_FUNCTIONS(FORETUNE_BIND_FUNCTION)
  int major = 0;
  int minor = 0;
  table.nvrtcVersion(&major, &minor);
  table.version = concat("NVRTC ", major, '.', minor);
  table.has_ordered_metadata = std::pair(major, minor) >= std::pair(12, 5);
  // NVRTC opens this by its bare name, which fails outside the system's library path unless it is loaded already.
  SharedLibrary::open({library->folder() / concat("libnvrtc-builtins.so.", major, '.', minor)});
  table.include_flags = toolkit_include_flags(library->folder());
  return table;
}

const Nvrtc& nvrtc() {
  static const Nvrtc table = load();
  return table;
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw Error(concat("NVRTC failed: ", nvrtc().nvrtcGetErrorString(result)));
}

struct DestroyProgram {
  void operator()(nvrtcProgram program) const { nvrtc().nvrtcDestroyProgram(&program); }
};
using OwnedProgram = std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, DestroyProgram>;

OwnedProgram create_program(const SourceFile& source, const Unit& unit) {
  CompilerInput input = compiler_input(source, unit.macros);
  const std::string text = concat(input.prelude, "#line 1\n", input.text);
  for (const std::string& name : source.outside_headers()) {
    if (auto header = standard_header(name)) input.headers.try_emplace(name, std::move(*header));
  }
  std::vector<const char*> names;
  std::vector<const char*> headers;
  for (const auto& [name, header] : input.headers) {
    names.push_back(name.c_str());
    headers.push_back(header.c_str());
  }
  nvrtcProgram program = nullptr;
  check(nvrtc().nvrtcCreateProgram(&program, text.c_str(), source.name().c_str(), static_cast<int>(names.size()),
                                   headers.data(), names.data()));
  return OwnedProgram(program);
}

std::vector<std::string> flags_for(const Unit& unit, std::int64_t architecture) {
  // A binary runs only on the architecture that it was compiled for, so it may use that architecture's own features.
  std::vector<std::string> flags = {concat("--gpu-architecture=sm_", architecture, architecture >= 90 ? "a" : "")};
  // Nothing here runs on the host, and NVRTC would take some lambdas for host functions.
  flags.emplace_back("--device-as-default-execution-space");
  flags.insert(flags.end(), unit.flags.begin(), unit.flags.end());
  if (std::none_of(flags.begin(), flags.end(), [](const std::string& flag) { return flag.starts_with("--std="); }))
    flags.emplace_back("--std=c++20");
  flags.insert(flags.end(), nvrtc().include_flags.begin(), nvrtc().include_flags.end());
  return flags;
}

// It goes on the line of the first error, which is all that most callers show.
void add_remedy(const SourceFile& source, std::string& log) {
  const std::size_t error = log.find("error");
  if (error == std::string::npos) return;
  const auto has = [](const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; };
  const std::size_t end = std::min(log.find('\n', error), log.size());
  if (has(log, "open source file")) {
    log.insert(end,
               ". NVRTC has few of the host's headers: set compiler = \"nvcc\" in the spec, or list the header's "
               "folder under 'include'");
  } else if (needs_nvcc(source) || has(log, "host ")) {
    log.insert(end, ". NVRTC takes device code only: for a file with host code, set compiler = \"nvcc\" in the spec");
  }
}

template <typename GetSize, typename Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  std::size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

}  // namespace

bool needs_nvcc(const SourceFile& source) {
  const auto is_for_devices = [](const std::string& name) {
    constexpr std::array starts = {"cuda/", "cuda_fp", "cuda_bf", "cuda_pipeline", "cooperative_groups", "mma.h"};
    return standard_header(name) ||
           std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
  };
  constexpr std::array host_names = {"main", "cudaMalloc", "cudaError_t", "cudaStream_t"};
  return source.text().find("<<<") != std::string::npos ||
         !std::ranges::all_of(source.outside_headers(), is_for_devices) ||
         std::ranges::any_of(host_names, [&](const char* name) { return source.mentions(name); });
}

std::string nvrtc_version() { return nvrtc().version; }

Binary run_nvrtc(const SourceFile& source, const Unit& unit, std::int64_t architecture) {
  const OwnedProgram program = create_program(source, unit);
  check(nvrtc().nvrtcAddNameExpression(program.get(), unit.function.c_str()));
  const std::vector<std::string> flags = flags_for(unit, architecture);
  std::vector<const char*> options;
  options.reserve(flags.size());
  for (const std::string& flag : flags) options.push_back(flag.c_str());
  const nvrtcResult result =
      nvrtc().nvrtcCompileProgram(program.get(), static_cast<int>(options.size()), options.data());

  Binary binary;
  binary.log = fetch(program.get(), nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
  std::erase(binary.log, '\0');
  if (result == NVRTC_ERROR_COMPILATION && binary.log.find("ordered_metadata") != std::string::npos &&
      !nvrtc().has_ordered_metadata)
    throw InputError(concat(source.name(), " needs CUDA 12.5 or later, and this is ", nvrtc_version(), other_toolkit));
  if (result == NVRTC_ERROR_COMPILATION) {
    add_remedy(source, binary.log);
    return binary;
  }
  if (result == NVRTC_ERROR_INVALID_OPTION && binary.log.find("--gpu-architecture") != std::string::npos) {
    throw InputError(concat(nvrtc_version(), " cannot compile for sm_", architecture, ". CUDA 13 begins at sm_75, and ",
                            "sm_100 and sm_120 need CUDA 12.8", other_toolkit));
  }
  if (result == NVRTC_ERROR_INVALID_OPTION)
    throw InputError(concat(nvrtc_version(), " cannot compile with ", join(flags, " "), ": ", trim(binary.log)));
  check(result);
  const char* symbol = nullptr;
  check(nvrtc().nvrtcGetLoweredName(program.get(), unit.function.c_str(), &symbol));
  binary.symbol = symbol;
  binary.cubin = fetch(program.get(), nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN);
  return binary;
}

}  // namespace foretune
