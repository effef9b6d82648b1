// The `latency` command: predict() beside the same network in LibTorch, and beside a bare hash map.
#include <algorithm>
#include <array>
#include <chrono>
#include <unordered_map>
#include <utility>

#include "collector/repeats.hpp"
#include "collector/sampling.hpp"
#include "model/torch/torch_network.hpp"
#include "predictor/base/clock.hpp"
#include "predictor/base/text.hpp"
#include "predictor/decoder.hpp"
#include "tuner/trainer/trainer.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t new_problems = 1000;
constexpr std::size_t repeated_problems = 50;
constexpr std::size_t repeats = 2000;
constexpr int rounds = 9;
constexpr std::uint64_t unused_seed = 0x1A7E;

// Nanoseconds for one call, when `call` is given each index under `count`, `passes` times over.
template <typename Call>
double time_ns(std::size_t count, std::size_t passes, Call call) {
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t pass = 0; pass < passes; ++pass) {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum += call(i);
    asm volatile("" ::"r"(sum) : "memory");
  }
  return 1e9 * seconds_since(start) / static_cast<double>(count * passes);
}

// A map that a programmer would write by hand: keyed by the problem's numbers, with no lock and no limit on its size.
using Key = std::vector<std::uint64_t>;
struct KeyHash {
  std::size_t operator()(const Key& key) const noexcept {
    std::uint64_t hash = 0;
    for (const std::uint64_t number : key) hash = hash * 0x9E3779B97F4A7C15U + number;
    return hash;
  }
};

// A model of another release's kernel may lack some of its fields and values.
std::vector<Record> problems_for(const Decoder& decoder, const Kernel& kernel) {
  const Spec& spec = *decoder.model().spec;
  std::vector<Record> records;
  for (const ListedProblem& listed : sample_problems(kernel, decoder.device(), new_problems, unused_seed)) {
    Record fields = to_record(*kernel.spec, listed.problem);
    std::erase_if(fields, [&](const auto& field) { return !index_named(spec.fields, field.name); });
    try {
      decoder.choose(bind_problem(spec, fields), {});
      records.push_back(std::move(fields));
    } catch (const InputError&) {
      continue;
    }
  }
  if (records.empty()) throw InputError(concat("the model answers none of the problems that ", spec.name, " draws"));
  return records;
}

}  // namespace

Document latency_here(const ModelOptions& options, const Monitor& monitor) {
  const Target target(options.kernel, monitor);
  const Models models = target.models(options.model);
  const Device device = choose_device(options.device, models);
  const std::shared_ptr<const Model> model = closest_model(models, device);
  const Kernel kernel = target.kernel.value_or(Kernel{model->spec, {}, {}});
  const Decoder decoder(model, device);
  const std::vector<Record> records = problems_for(decoder, kernel);
  std::vector<std::vector<Field>> calls;
  calls.reserve(records.size());
  for (const Record& record : records) calls.emplace_back(record.begin(), record.end());

  std::vector<Key> keys(std::min(repeated_problems, calls.size()));
  std::unordered_map<Key, std::uint64_t, KeyHash> map;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    for (const Field& field : calls[i]) keys[i].push_back(field.value_key());
    map[keys[i]] = i;
  }
  const std::unique_ptr<Network> torch = torch_network(model->weights);
  const auto choose = [&](std::size_t i, Network* network) {
    return decoder.choose(bind_problem(*model->spec, calls[i]), {}, network);
  };

  std::array<std::vector<double>, 4> samples;
  auto& [fresh, libtorch, repeated, hashed] = samples;
  for (int round = 0; round < rounds; ++round) {
    const Predictor predictor(model, device);
    const auto predict = [&](std::size_t i) { return predictor.predict(std::span(std::as_const(calls[i]))).grid.x; };
    fresh.push_back(time_ns(calls.size(), 1, predict));
    time_ns(keys.size(), 1, predict);  // so that they are the ones in its cache
    repeated.push_back(time_ns(keys.size(), repeats, predict));
    hashed.push_back(time_ns(keys.size(), repeats, [&](std::size_t i) { return map.find(keys[i])->second; }));
    libtorch.push_back(time_ns(calls.size(), 1, [&](std::size_t i) { return choose(i, torch.get()).grid.x; }));
  }
  double agreed = 0;
  for (std::size_t i = 0; i < calls.size(); ++i)
    agreed += choose(i, nullptr).configuration() == choose(i, torch.get()).configuration() ? 1 : 0;
  return Document::table({{"new_problem_us", median(fresh) / 1000},
                          {"libtorch_us", median(libtorch) / 1000},
                          {"repeated_problem_ns", median(repeated)},
                          {"hash_map_ns", median(hashed)},
                          {"agreement", agreed / static_cast<double>(calls.size())},
                          {"vector_code", supported_vector_code().front().name}});
}

}  // namespace foretune::tuner
