#include "model/descent.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "foretune/error.hpp"
#include "model/matrices.hpp"
#include "model/optimiser.hpp"

namespace foretune {
namespace {

constexpr double warm_up_fraction = 0.03;
constexpr double last_rate_factor = 0.01;
constexpr std::size_t steps_per_report = 100;

constexpr std::size_t first_validation = 100;
// Each validation comes this many times as late as the one before.
constexpr double validation_spacing = 1.3;
constexpr double min_improvement = 0.005;
constexpr int patience = 3;
// After the validation loss has stalled, the rest of the schedule takes this part of the steps so far.
constexpr double cool_down = 0.4;

double rate_factor(double done) {
  return std::min(done / warm_up_fraction, 1.0) * std::lerp(1, last_rate_factor, done);
}

// At a high learning rate the weights jitter, so it is their mean since the last validation that is validated.
class EarlyStop {
 public:
  EarlyStop(Weights& weights, const Objective& objective)
      : objective_(objective),
        mean_(weights),
        current_(matrices_of(weights, objective.part)),
        means_(matrices_of(mean_, objective.part)) {}

  bool has_stalled_after(std::size_t step) {
    const float part = 1 / static_cast<float>(++averaged_);
    for (std::size_t m = 0; m < means_.size(); ++m) {
      Floats& mean = means_[m]->values;
      for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += part * (current_[m]->values[i] - mean[i]);
    }
    if (step < next_) return false;
    next_ = static_cast<std::size_t>(static_cast<double>(step) * validation_spacing);
    averaged_ = 0;
    const double loss = objective_.validation_loss(mean_);
    stalls_ = loss < best_ * (1 - min_improvement) ? 0 : stalls_ + 1;
    best_ = std::min(best_, loss);
    return stalls_ >= patience;
  }

 private:
  const Objective& objective_;
  Weights mean_;
  std::vector<Matrix*> current_;
  std::vector<Matrix*> means_;
  std::size_t averaged_ = 0;
  std::size_t next_ = first_validation;
  double best_ = std::numeric_limits<double>::infinity();
  int stalls_ = 0;
};

}  // namespace

std::size_t descend(Weights& weights, const Objective& objective, const TrainSettings& settings,
                    const FitProgress& progress) {
  Optimiser optimiser(weights, objective.part, settings.keeps_to_start, objective.whitening);
  std::optional<EarlyStop> early_stop;
  if (objective.validation_loss) early_stop.emplace(weights, objective);

  std::size_t last = settings.steps;
  double done = 0;
  double recent = 0;
  for (std::size_t step = 1; step <= last; ++step) {
    done += (1 - done) / static_cast<double>(last - step + 1);
    recent += objective.next_batch(weights, optimiser.gradient());
    optimiser.step(settings.learning_rate * rate_factor(done), settings.weight_decay);
    if (early_stop && early_stop->has_stalled_after(step)) {
      last = std::min(last, step + static_cast<std::size_t>(cool_down * static_cast<double>(step)));
      early_stop.reset();
    }
    if (step % steps_per_report == 0) progress(done, std::exchange(recent, 0) / steps_per_report);
  }
  for (const Matrix* matrix : matrices_of(weights, objective.part)) {
    if (!std::ranges::all_of(matrix->values, [](float value) { return std::isfinite(value); }))
      throw Error("training diverged; try --set learning_rate=0.001");
  }
  return last;
}

}  // namespace foretune
