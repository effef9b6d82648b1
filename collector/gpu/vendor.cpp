#include "collector/gpu/vendor.hpp"

#include <algorithm>

#include "collector/repeats.hpp"
#include "datasets/shipped.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t vendor_finalists = 3;
constexpr std::size_t vendor_repeats = 7;

// The benchmark's library is the one part of foretune that links the vendor's.
const Vendor& vendor_of(const std::string& kernel) {
  const std::filesystem::path path = program_folder() / "libforetune-bench.so";
  if (!std::filesystem::exists(path)) throw InputError("foretune was built without cuDNN, cuBLAS and cuSPARSE");
  const auto library = SharedLibrary::open({path});
  if (!library) throw InputError(SharedLibrary::last_error());
  const Vendor* (*find)() = nullptr;
  library->bind(find, concat("foretune_vendor_of_", kernel).c_str());
  return *find();
}

VendorTime fastest_way(const Vendor& vendor, const Harness& harness, Timer& timer, const Workload& workload) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto buffer = [&](std::string_view name) { return reinterpret_cast<void*>(workload.address(name)); };
  std::vector<Trial> trials;
  for (const Peer& peer :
       vendor.ways({workload.evaluator(), buffer, harness.stream(), false, workload.operand()}).all) {
    if (!why_not_runnable(harness, peer)) trials.push_back({peer.run});
  }
  if (trials.empty()) throw ProblemUnavailable(concat(vendor.name, " does not take it"));
  std::multimap<double, std::size_t> by_time;
  for (const double time_us : timer.time(trials)) by_time.emplace(time_us, by_time.size());
  std::vector<Trial> finals;
  for (const auto& [time_us, position] : by_time) {
    if (finals.size() < vendor_finalists * vendor_repeats)
      finals.insert(finals.end(), vendor_repeats, trials[position]);
  }
  const std::vector<double> times = timer.time(finals);
  std::vector<double> medians;
  for (auto first = times.begin(); first != times.end(); first += vendor_repeats)
    medians.push_back(median({first, first + vendor_repeats}));
  return {vendor.name, std::ranges::min(medians)};
}

}  // namespace

std::optional<std::string> why_not_runnable(const Harness& harness, const Peer& peer) {
  try {
    {
      const auto turn = harness.take_turn();
      peer.run();
      if (peer.deliver) peer.deliver();
    }
    capture_graph(harness.stream(), peer.run);
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

VendorTime time_vendor(const Harness& harness, Timer& timer, const Workload& workload) {
  const Vendor& vendor = vendor_of(workload.evaluator().spec().name);
  try {
    return fastest_way(vendor, harness, timer, workload);
  } catch (const Fault&) {
    throw;
  } catch (const Error& error) {
    throw ProblemUnavailable(error.what());
  }
}

}  // namespace foretune
