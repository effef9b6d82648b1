#include "collector/gpu/turns.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "kernels/compile/compiler.hpp"
#include "predictor/base/hash.hpp"

namespace foretune {

Turns::Turns() {
  if (cache_folder().empty()) return;
  CUdevice gpu = 0;
  CUuuid identity{};
  check(cuda().cuCtxGetDevice(&gpu), "finding the GPU");
  check(cuda().cuDeviceGetUuid(&identity, gpu), "identifying the GPU");
  const std::filesystem::path folder = cache_folder() / "turns";
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string name = Hash().add(std::string_view(identity.bytes, sizeof identity.bytes)).hex();
  lock_ = Descriptor(open((folder / name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
}

Turns::Turn::Turn(Turns& turns, CUstream stream) : turns_(turns), stream_(stream) {
  if (turns_.depth_++ == 0 && turns_.lock_) flock(turns_.lock_.get(), LOCK_EX);
}

Turns::Turn::~Turn() {
  if (--turns_.depth_ > 0 || !turns_.lock_) return;
  // After a fault a kernel may never end. An error here stays with the context, so the next call reports it.
  if (std::uncaught_exceptions() == exceptions_) cuda().cuStreamSynchronize(stream_);
  flock(turns_.lock_.get(), LOCK_UN);
}

}  // namespace foretune
