#include "collector/gpu/turns.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <future>
#include <tuple>

#include "kernels/compile/compiler.hpp"
#include "predictor/base/hash.hpp"

namespace foretune {

Turns::Turns(const std::filesystem::path& file, std::function<void()> heartbeat)
    : lock_(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)), heartbeat_(std::move(heartbeat)) {}

Turns Turns::at_current_gpu(std::function<void()> heartbeat) {
  if (cache_folder().empty()) return Turns("");
  CUdevice gpu = 0;
  CUuuid identity{};
  check(cuda().cuCtxGetDevice(&gpu), "finding the GPU");
  check(cuda().cuDeviceGetUuid(&identity, gpu), "identifying the GPU");
  const std::filesystem::path folder = cache_folder() / "turns";
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  return Turns(folder / Hash().add(std::string_view(identity.bytes, sizeof identity.bytes)).hex(),
               std::move(heartbeat));
}

void Turns::lock() {
  if (!lock_ || flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) return;
  if (!heartbeat_) return static_cast<void>(flock(lock_.get(), LOCK_EX));
  // Polling would leave the GPU idle between two turns.
  const auto locked = std::async(std::launch::async, flock, lock_.get(), LOCK_EX);
  while (locked.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) heartbeat_();
}

void Turns::unlock() { flock(lock_.get(), LOCK_UN); }

// The steady clock is the machine's, so the lock's file can hold the time. It starts again with the machine.
std::chrono::steady_clock::duration Turns::time_idle() const {
  auto shared = last_busy_;
  std::ignore = pread(lock_.get(), &shared, sizeof shared, 0);
  const auto now = std::chrono::steady_clock::now();
  return now - (shared <= now ? shared : last_busy_);
}

void Turns::note_busy() {
  last_busy_ = std::chrono::steady_clock::now();
  std::ignore = pwrite(lock_.get(), &last_busy_, sizeof last_busy_, 0);
}

Turns::Turn::Turn(Turns& turns, CUstream stream) : turns_(turns), stream_(stream) {
  if (turns_.depth_++ == 0) turns_.lock();
}

Turns::Turn::~Turn() {
  if (--turns_.depth_ > 0 || !turns_.lock_) return;
  // After a fault a kernel may never end. An error here stays with the context, so the next call reports it.
  if (std::uncaught_exceptions() == exceptions_) cuda().cuStreamSynchronize(stream_);
  turns_.unlock();
}

}  // namespace foretune
