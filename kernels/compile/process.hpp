#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace foretune {

/// A child process, started without a shell. It is killed when this is destroyed, or when its parent dies.
class Process {
 public:
  /// Ctrl-C reaches every process of a terminal's job. A worker that died of it would look like a crash.
  enum class Interrupts : std::uint8_t {
    end_it,
    ignored,
    /// It leaves the terminal's job, and is stopped together with the processes that it starts.
    own_group,
  };

  /// Each pair gives the child one of this process's descriptors under another number: {ours, its}.
  /// The first word is a path, or a name to look for on PATH. A program that cannot start ends with status 127.
  explicit Process(const std::vector<std::string>& command, const std::vector<std::pair<int, int>>& descriptors = {},
                   Interrupts interrupts = Interrupts::end_it);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  /// The exit status, or 128 plus the signal that ended it.
  int wait();
  /// The same, after killing it if it still runs.
  int stop();

 private:
  pid_t id_;
  bool has_group_;
  int status_ = -1;
};

}  // namespace foretune
