#include <cstdlib>

#include "collector/repeats.hpp"
#include "collector/worker/messages.hpp"
#include "collector/worker/worker.hpp"
#include "kernels/compile/compiler.hpp"

namespace foretune {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds heartbeat_interval{50};

Document failure(const char* kind, const std::exception& error) {
  return Document::table({{"failure", kind}, {"message", error.what()}});
}

class Server {
 public:
  int run() {
    for (;;) {
      const auto received = channel_.receive(std::nullopt);
      const auto* request = std::get_if<Document>(&received);
      if (request == nullptr || !channel_.send(answer(*request))) return 0;
    }
  }

 private:
  Document answer(const Document& request) {
    try {
      return perform(request["do"].text(), request);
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

  Document perform(const std::string& action, const Document& request) {
    if (action == "compile") return compile_unit(request);
    if (action == "measure") return measure(request);
    if (action == "load") kernel_ = Kernel::from_document(request["kernel"]);
    if (action == "prepare")
      rig_->prepare({bind_problem(*kernel_.spec, request["problem"].record()), request["operand"].text()},
                    request["pass"].integer());
    if (action != "open") return Document::table();
    const RigSettings settings = settings_from_document(request["settings"]);
    rig_ =
        settings.replay.empty() ? gpu_rig(kernel_, settings, [this] { heartbeat(); }) : replay_rig(kernel_, settings);
    return to_document(rig_->identity());
  }

  Document compile_unit(const Document& request) const {
    const Unit unit = Unit::from_document(request["unit"]);
    const Binary binary = compile(kernel_.sources.at(unit.source), unit, request["architecture"].integer());
    return binary ? Document::table({{"facts", to_document(binary.facts)}})
                  : Document::table({{"error", binary.first_error()}});
  }

  Document measure(const Document& request) {
    std::vector<Configuration> candidates;
    for (const Document& candidate : request["candidates"].items())
      candidates.push_back(vector_from_bytes<std::uint16_t>(candidate.text()));
    Document::Array results;
    for (const Measurement& result :
         measure_candidates(*rig_, candidates, static_cast<std::uint64_t>(request["seed"].integer()),
                            static_cast<std::size_t>(request["min_repeats"].integer()))) {
      results.push_back(to_document(result));
    }
    return Document::table({{"results", std::move(results)}});
  }

  void heartbeat() {
    if (Clock::now() - last_heartbeat_ < heartbeat_interval) return;
    last_heartbeat_ = Clock::now();
    channel_.send({});
  }

  Channel channel_{Descriptor(worker_descriptor)};
  Kernel kernel_;
  std::unique_ptr<Rig> rig_;
  Clock::time_point last_heartbeat_;
};

}  // namespace

int serve_as_worker() { return Server().run(); }

}  // namespace foretune
