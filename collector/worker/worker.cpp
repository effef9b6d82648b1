#include "collector/worker/worker.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <variant>

#include "datasets/shipped.hpp"

namespace foretune {
namespace {

constexpr std::chrono::minutes start_patience{2};
constexpr std::chrono::milliseconds look_interval{50};

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error("cannot make a socket: " + system_error_text());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Document failure(const char* kind, const std::exception& error) {
  return Document::table({{"failure", kind}, {"message", error.what()}});
}

[[noreturn]] void throw_again(const Document& reply) {
  const std::string& kind = reply["failure"].text();
  const std::string& message = reply["message"].text();
  if (kind == "input") throw InputError(message);
  if (kind == "unavailable") throw ProblemUnavailable(message);
  if (kind != "fault") throw Error(message);
  const Document& culprit = reply["culprit"];
  throw Fault(
      culprit.is(Document::Type::null) ? std::nullopt : std::optional(static_cast<std::size_t>(culprit.integer())),
      static_cast<Outcome>(reply["outcome"].integer()), message);
}

}  // namespace

WorkerCommand own_worker() { return {program_folder() / "foretune", "worker"}; }

Document answer_or_failure(const std::function<Document()>& work) {
  try {
    return work();
  } catch (const Fault& fault) {
    Document reply = failure("fault", fault);
    reply.set("culprit", fault.culprit());
    reply.set("outcome", static_cast<int>(fault.outcome()));
    return reply;
  } catch (const ProblemUnavailable& error) {
    return failure("unavailable", error);
  } catch (const InputError& error) {
    return failure("input", error);
  } catch (const std::exception& error) {
    return failure("other", error);
  }
}

// What a kernel prints must not end up among the command's results.
Worker::Worker(const WorkerCommand& command, std::pair<Descriptor, Descriptor> sockets, Process::Interrupts interrupts)
    : process_(command, {{sockets.second.get(), worker_descriptor}, {STDERR_FILENO, STDOUT_FILENO}}, interrupts),
      channel_(std::move(sockets.first)) {
  const Descriptor theirs = std::move(sockets.second);  // closed now, or the worker's death would go unnoticed
}

Worker::Worker(const WorkerCommand& command) : Worker(command, socket_pair(), Process::Interrupts::ignored) {}

Worker::Worker(const WorkerCommand& command, const Kernel& kernel)
    : Worker(command, socket_pair(),
             kernel.spec->compiler == Compiler::nvcc ? Process::Interrupts::own_group : Process::Interrupts::ignored) {
  try {
    call(Document::table({{"do", "load"}, {"kernel", kernel.to_document()}}), start_patience);
  } catch (const Fault& fault) {
    throw Error(fmt::format("cannot start {} as a worker: {}", command.front(), fault.what()));
  }
}

std::chrono::milliseconds Worker::wait_while_wanted(std::chrono::milliseconds patience) {
  for (; is_unwanted_ && patience > look_interval && !channel_.has_news(look_interval); patience -= look_interval) {
    if (!is_unwanted_() && !has_passed(deadline_)) continue;
    process_.stop();
    throw OutOfTime();
  }
  return patience;
}

Document Worker::call(const Document& request, std::chrono::milliseconds patience, const Monitor& monitor) {
  channel_.send(request);
  for (;;) {
    const std::chrono::milliseconds rest = wait_while_wanted(patience);
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - std::chrono::steady_clock::now());
    auto received = left.count() > 0 ? channel_.receive(std::min(rest, left)) : Channel::Loss::silent;
    if (const auto* loss = std::get_if<Channel::Loss>(&received)) {
      const int status = process_.stop();
      if (has_passed(deadline_)) throw OutOfTime();
      if (*loss == Channel::Loss::silent)
        throw Fault(std::nullopt, Outcome::timeout, fmt::format("no answer for {} ms", patience.count()));
      throw Fault(std::nullopt, Outcome::crash,
                  status > 128 ? fmt::format("the worker died of signal {}", status - 128)
                               : fmt::format("the worker ended with status {}", status));
    }
    auto& reply = std::get<Document>(received);
    if (reply.is(Document::Type::null)) {  // a heartbeat
      if (monitor.cancelled()) throw Cancelled();
    } else if (const Document* note = reply.find("note")) {
      monitor.note(note->text());
    } else if (const Document* step = reply.find("step")) {
      monitor.report({step->text(), reply["fraction"].real(), reply["detail"].text()});
    } else {
      if (reply.find("failure") != nullptr) throw_again(reply);
      return std::move(reply);
    }
  }
}

}  // namespace foretune
