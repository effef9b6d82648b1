
#include <chrono>
#include <variant>

#include "collector/repeats.hpp"
#include "collector/worker/messages.hpp"
#include "collector/worker/worker.hpp"
#include "kernels/compile/compiler.hpp"

namespace foretune {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds heartbeat_interval{50};

class Server {
 public:
  explicit Server(RigMaker make_rig) : make_rig_(std::move(make_rig)) {}

  int run() {
    for (;;) {
      const auto received = channel_.receive(std::nullopt);
      const auto* request = std::get_if<Document>(&received);
      if (request == nullptr ||
          !channel_.send(answer_or_failure([&] { return perform((*request)["do"].text(), *request); })))
        return 0;
    }
  }

 private:
  Document perform(const std::string& action, const Document& request) {
    if (action == "compile") return compile_units(request);
    if (action == "measure") return measure(request);
    if (action == "vendor") {
      const VendorTime time = rig_->time_vendor();
      return Document::table({{"vendor", time.vendor}, {"time_us", time.time_us}});
    }
    if (action == "load") kernel_ = Kernel::from_document(request["kernel"]);
    if (action == "prepare")
      rig_->prepare({bind_problem(*kernel_.spec, request["problem"].record()), request["operand"].text()});
    if (action == "examine") return Document::table({{"reason", rig_->why_unverifiable()}});
    if (action != "open") return Document::table();
    rig_ = make_rig_(kernel_, settings_from_document(request["settings"]), [this] { heartbeat(); });
    return to_document(rig_->identity());
  }

  Document compile_units(const Document& request) const {
    std::vector<Unit> units;
    for (const Document& unit : request["units"].items()) units.push_back(Unit::from_document(unit));
    Document::Array results;
    for (const Binary& binary :
         compile_together(kernel_.sources.at(units.at(0).source), units, request["architecture"].integer())) {
      results.push_back(binary ? Document::table({{"facts", to_document(binary.facts)}})
                               : Document::table({{"error", binary.first_error()}}));
    }
    return Document::table({{"results", std::move(results)}});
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
    return Document::table({{"results", std::move(results)}, {"dropped_records", rig_->take_dropped_records()}});
  }

  void heartbeat() {
    if (Clock::now() - last_heartbeat_ < heartbeat_interval) return;
    last_heartbeat_ = Clock::now();
    channel_.send({});
  }

  RigMaker make_rig_;
  Channel channel_{Descriptor(worker_descriptor)};
  Kernel kernel_;
  std::unique_ptr<Rig> rig_;
  Clock::time_point last_heartbeat_;
};

}  // namespace

int serve_as_worker(RigMaker make_rig) { return Server(std::move(make_rig)).run(); }

}  // namespace foretune
