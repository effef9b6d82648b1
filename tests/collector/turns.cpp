// Processes that share a GPU.
#include "collector/gpu/turns.hpp"

#include <thread>

#include "tests/support/testing.hpp"

namespace foretune::testing {

TEST_CASE("a GPU that another process has kept busy does not count as idle") {
  const Folder folder;
  Turns waiting(folder / "gpu");
  Turns working(folder / "gpu");
  Turns elsewhere(folder / "another");
  waiting.note_busy();
  elsewhere.note_busy();
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  const auto start = std::chrono::steady_clock::now();
  working.note_busy();
  const auto idle = waiting.time_idle();
  const auto since_start = std::chrono::steady_clock::now() - start;
  CHECK(idle <= since_start);
  CHECK(elsewhere.time_idle() > since_start);
}

TEST_CASE("a time from before the machine started again does not spare the GPU its warm-up") {
  const Folder folder;
  const Turns turns(folder.write("gpu", std::string(8, '\x7f')));
  CHECK(turns.time_idle() > std::chrono::seconds(1));
}

TEST_CASE("a process shows that it is alive for as long as it waits for its turn") {
  const Folder folder;
  Turns working(folder / "gpu");
  int heartbeats = 0;
  Turns waiting(folder / "gpu", [&] {
    if (++heartbeats == 3) working.unlock();
  });
  working.lock();
  waiting.lock();
  CHECK(heartbeats >= 3);
}

}  // namespace foretune::testing
