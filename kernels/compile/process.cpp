#include "kernels/compile/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "foretune/error.hpp"
#include "predictor/base/files.hpp"

namespace foretune {

Process::Process(const std::vector<std::string>& command, const std::vector<std::pair<int, int>>& descriptors,
                 Interrupts interrupts)
    : has_group_(interrupts == Interrupts::own_group) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const pid_t parent = ::getpid();
  id_ = ::fork();
  if (id_ < 0) throw Error("cannot start a process: " + system_error_text());
  if (has_group_) ::setpgid(id_, id_);  // on both sides, since either may run first
  if (id_ > 0) return;
  // Only system calls from here on: another thread may have held a lock at the fork.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (interrupts == Interrupts::ignored) ::signal(SIGINT, SIG_IGN);
  for (const auto& [ours, its] : descriptors) {
    ::dup2(ours, its);
    ::fcntl(its, F_SETFD, 0);
  }
  if (::getppid() == parent) ::execvp(words[0], words.data());
  ::_exit(127);
}

Process::~Process() { stop(); }

int Process::wait() {
  while (status_ < 0) {
    int status = 0;
    if (::waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return status_;
}

int Process::stop() {
  if (status_ < 0) ::kill(has_group_ ? -id_ : id_, SIGKILL);
  return wait();
}

}  // namespace foretune
