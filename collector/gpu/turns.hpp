// Processes that measure on one GPU take turns at it, so that none times another's kernels. One can then compile, build
// a graph or prepare an operand while another times.
#pragma once

#include <exception>

#include "kernels/launch/driver.hpp"
#include "predictor/base/files.hpp"

namespace foretune {

class Turns {
 public:
  /// At the current context's GPU. The lock is a file in the cache, so only processes with the same one take turns.
  Turns();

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

 private:
  Descriptor lock_;
  int depth_ = 0;
};

}  // namespace foretune
