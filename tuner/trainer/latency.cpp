// The `latency` command: predict() beside the same network in LibTorch, and beside a bare hash map.
#include <algorithm>
#include <array>
#include <chrono>
#include <unordered_map>

#include "collector/repeats.hpp"
#include "collector/sampling.hpp"
#include "model/torch/torch_network.hpp"
#include "predictor/decoder.hpp"
#include "tuner/trainer/trainer.hpp"

namespace foretune::tuner {
namespace {

constexpr std::size_t new_problems = 1000;
constexpr std::size_t repeated_problems = 50;
constexpr std::size_t repeats = 2000;
constexpr int rounds = 9;
constexpr std::uint64_t unused_seed = 0x1A7E;

// Nanoseconds for each of the `calls` that `work` makes.
template <typename Work>
double time_ns(std::size_t calls, Work work) {
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t result = work();
  asm volatile("" ::"r"(result));
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
         static_cast<double>(calls);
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

class Trials {
 public:
  Trials(const Kernel& kernel, std::shared_ptr<const Model> model, const Device& device)
      : model_(std::move(model)), device_(device), decoder_(model_, device), torch_(torch_network(model_->weights)) {
    for (const ListedProblem& listed : sample_problems(kernel, device, new_problems, unused_seed))
      records_.push_back(to_record(*kernel.spec, listed.problem));
    for (const Record& record : records_) calls_.emplace_back(record.begin(), record.end());
  }

  double new_problem_ns() const {
    const Predictor fresh(model_, device_);
    return time_ns(calls_.size(), [&] { return predict_all(fresh, calls_.size()); });
  }

  double libtorch_ns() const {
    return time_ns(calls_.size(), [&] {
      std::uint64_t sum = 0;
      for (const auto& call : calls_)
        sum += decoder_.choose(bind_problem(*model_->spec, call), {}, torch_.get()).grid.x;
      return sum;
    });
  }

  double repeated_problem_ns() const {
    const Predictor predictor(model_, device_);
    predict_all(predictor, repeated());
    return time_ns(repeats * repeated(), [&] {
      std::uint64_t sum = 0;
      for (std::size_t i = 0; i < repeats; ++i) sum += predict_all(predictor, repeated());
      return sum;
    });
  }

  double hash_map_ns() const {
    std::vector<Key> keys(repeated());
    std::unordered_map<Key, std::uint64_t, KeyHash> map;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      for (const Field& field : calls_[i]) keys[i].push_back(field.value_key());
      map[keys[i]] = i;
    }
    return time_ns(repeats * keys.size(), [&] {
      std::uint64_t sum = 0;
      for (std::size_t i = 0; i < repeats; ++i) {
        for (const Key& key : keys) sum += map.find(key)->second;
        asm volatile("" ::: "memory");
      }
      return sum;
    });
  }

  // The fraction of problems for which both networks choose alike.
  double agreement() const {
    const auto agreed = std::count_if(calls_.begin(), calls_.end(), [&](const std::vector<Field>& call) {
      const Problem problem = bind_problem(*model_->spec, call);
      return decoder_.choose(problem, {}).configuration() == decoder_.choose(problem, {}, torch_.get()).configuration();
    });
    return static_cast<double>(agreed) / static_cast<double>(calls_.size());
  }

 private:
  std::size_t repeated() const { return std::min(repeated_problems, calls_.size()); }

  std::uint64_t predict_all(const Predictor& predictor, std::size_t count) const {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum += predictor.predict(std::span(calls_[i])).grid.x;
    return sum;
  }

  std::shared_ptr<const Model> model_;
  Device device_;
  Decoder decoder_;
  std::unique_ptr<Network> torch_;
  std::vector<Record> records_;
  std::vector<std::vector<Field>> calls_;
};

}  // namespace

Document latency_here(const ModelOptions& options, const Monitor& monitor) {
  const Target target(options.kernel, monitor);
  const Models models = target.models(options.model);
  const Device device = choose_device(options.device, models);
  const std::shared_ptr<const Model> model = closest_model(models, device);
  const Trials trials(target.kernel.value_or(Kernel{model->spec, {}, {}}), model, device);

  constexpr std::array measures = {&Trials::new_problem_ns, &Trials::libtorch_ns, &Trials::repeated_problem_ns,
                                   &Trials::hash_map_ns};
  std::array<std::vector<double>, measures.size()> samples;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < measures.size(); ++i) samples[i].push_back((trials.*measures[i])());
  }
  return Document::table({{"new_problem_us", median(samples[0]) / 1000},
                          {"libtorch_us", median(samples[1]) / 1000},
                          {"repeated_problem_ns", median(samples[2])},
                          {"hash_map_ns", median(samples[3])},
                          {"agreement", trials.agreement()},
                          {"vector_code", supported_vector_code().front().name}});
}

}  // namespace foretune::tuner
