// Processes that measure on one GPU take turns at it, so that none times another's kernels. One can then compile, build
// a graph or prepare an operand while another times.
#pragma once

#include <chrono>
#include <exception>
#include <functional>

#include "kernels/launch/driver.hpp"
#include "predictor/base/files.hpp"

namespace foretune {

class Turns {
 public:
  /// With those that lock the same file. `heartbeat` is called now and then during a long wait for a turn.
  explicit Turns(const std::filesystem::path& file, std::function<void()> heartbeat = {});
  /// The file is in the cache, so only processes with the same cache take turns.
  static Turns at_current_gpu(std::function<void()> heartbeat);

  void lock();
  void unlock();

  /// The GPU is this process's until the outermost of these ends, and its stream is idle.
  class Turn {
   public:
    Turn(Turns& turns, CUstream stream);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Turns& turns_;
    CUstream stream_;
    int exceptions_ = std::uncaught_exceptions();
  };

  /// How long ago any of the processes called `note_busy`. Both are for the one whose turn it is.
  std::chrono::steady_clock::duration time_idle() const;
  void note_busy();

 private:
  Descriptor lock_;
  std::function<void()> heartbeat_;
  std::chrono::steady_clock::time_point last_busy_;
  int depth_ = 0;
};

}  // namespace foretune
