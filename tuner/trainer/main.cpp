// foretune-train: a program of its own, because it links LibTorch. It answers one request from tuner/train.cpp.

#include <chrono>
#include <cstdio>
#include <future>
#include <mutex>
#include <thread>
#include <variant>

#include "collector/worker/messages.hpp"
#include "tuner/results.hpp"
#include "tuner/trainer/trainer.hpp"

namespace foretune::tuner {
namespace {

Document perform(const Document& request, const Monitor& monitor) {
  if (request["do"].text() == "rankers") return train_rankers_here(request["options"], monitor);
  TrainOptions training;
  ModelOptions timing;
  const bool trains = request["do"].text() == "train";
  read_flags(trains ? flags_of(training) : latency_flags(timing), request["options"]);
  return trains ? to_document(train_here(training, monitor)) : latency_here(timing, monitor);
}

int serve() {
  const Channel channel{Descriptor(worker_descriptor)};
  const auto received = channel.receive(std::nullopt);
  const auto* request = std::get_if<Document>(&received);
  if (request == nullptr) {
    std::fputs("error: this program is started by 'foretune train'\n", stderr);
    return 2;
  }
  std::mutex mutex;
  const auto send = [&](const Document& message) {
    const std::lock_guard lock(mutex);
    channel.send(message);
  };
  // Parts of a training report no progress, and a heartbeat lets the caller cancel during them.
  std::promise<void> finished;
  std::thread heart([&, end = finished.get_future()] {
    while (end.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) send({});
  });
  const Monitor monitor{[&](const Progress& progress) { send(foretune::to_document(progress)); },
                        [&](const std::string& note) {
                          send(Document::table({{"note", note}}));
                        }};
  send(answer_or_failure([&] { return perform(*request, monitor); }));
  finished.set_value();
  heart.join();
  return 0;
}

}  // namespace
}  // namespace foretune::tuner

int main() { return foretune::tuner::serve(); }
