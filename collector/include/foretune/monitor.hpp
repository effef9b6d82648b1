// How a program follows long work, and stops it.
#pragma once

#include <functional>
#include <string>

#include "foretune/error.hpp"

namespace foretune {

/// Thrown when a monitor asks to stop. Every finished measurement is kept, and the same call resumes the work.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

/// How far a step has come.
struct Progress {
  /// "compiling", "collecting", "training" or "timing".
  std::string step;
  /// From 0 to 1.
  double fraction = 0;
  /// A few words for a person, such as "12 of 400 sweeps".
  std::string detail;
};

/// Callbacks for long work. They may be called from any thread, but from one at a time.
struct Monitor {
  /// Called after each binary, each sweep and each few steps of training.
  std::function<void(const Progress&)> progress = [](const Progress&) {};
  /// Receives what a person should know but that does not stop the work.
  std::function<void(const std::string&)> note = [](const std::string&) {};
  /// Asked after each call of `progress`. Returning true ends the work with `Cancelled`.
  std::function<bool()> cancelled = [] { return false; };

  /// Calls `progress`, and throws `Cancelled` if asked to.
  void report(const Progress& state) const {
    progress(state);
    if (cancelled()) throw Cancelled();
  }
};

}  // namespace foretune
