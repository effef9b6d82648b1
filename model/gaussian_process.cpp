#include "model/gaussian_process.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace foretune {
namespace {

// The weights are fitted again whenever the observations have grown by this factor.
constexpr double refit_growth = 1.4;
constexpr int fitting_steps = 12;
constexpr double fitting_rate = 0.25;
// The cost grows with the cube of the first and the square of the second.
constexpr std::size_t max_fitted = 192;
constexpr std::size_t max_basis = 512;
// The prior of the weights: every coordinate adds as much to the mean distance between two configurations, which is
// this; and the deviation of each weight's logarithm.
constexpr float usual_distance = 1;
constexpr double weight_deviation = 1.5;
constexpr float usual_noise = 0.01F;
constexpr float min_noise = 0.002F;

// In lanes, which the compiler may not do to a plain sum.
template <typename Term>
float sum_of(std::size_t count, const Term& term) {
  std::array<float, 4> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= count; i += sums.size()) {
#pragma GCC unroll 1
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += term(i + lane);
  }
  for (; i < count; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

float dot(const float* a, const float* b, std::size_t count) {
  return sum_of(count, [&](std::size_t i) { return a[i] * b[i]; });
}

// Whole numbers therefore name categories, all equally far apart.
float distance_between(float a, float b) { return std::min((a - b) * (a - b), 1.0F); }

// Which value it is; and for numbers, how large it is, and whether it is a power of two.
std::vector<std::vector<float>> coordinates_of(const Parameter& parameter) {
  const std::vector<Value>& values = parameter.values;
  std::vector<std::vector<float>> all(values.size() + 1);
  const auto add = [&](const auto& coordinate) {
    std::vector<float> column;
    for (std::size_t i = 0; i < values.size(); ++i) column.push_back(static_cast<float>(coordinate(i)));
    if (std::ranges::min(column) == std::ranges::max(column)) return;
    column.push_back(-1);
    for (std::size_t i = 0; i < all.size(); ++i) all[i].push_back(column[i]);
  };
  add([](std::size_t i) { return i; });
  if (values.size() < 3 || std::ranges::count(values, Kind::word, &Value::kind) > 0) return all;
  const auto [low, high] = std::ranges::minmax(values, {}, &Value::real);
  const auto size = [offset = low.real() > 0 ? 0 : 1 - low.real()](const Value& value) {
    return std::log(value.real() + offset);
  };
  add([&, from = size(low), to = size(high)](std::size_t i) { return (size(values[i]) - from) / (to - from); });
  add([&](std::size_t i) { return std::exp2(std::round(std::log2(values[i].real()))) == values[i].real(); });
  return all;
}

// Solves the first `count` rows of a lower triangular system, going on from those that `known` has already.
template <typename Right>
void substitute(const std::vector<std::vector<float>>& factor, std::vector<float>& known, std::size_t count,
                const Right& right) {
  for (std::size_t i = known.size(); i < count; ++i)
    known.push_back((static_cast<float>(right(i)) - dot(factor[i].data(), known.data(), i)) / factor[i][i]);
}

double expected_improvement(double gain, double deviation) {
  const double z = gain / deviation;
  return gain * std::erfc(-z / std::numbers::sqrt2) / 2 +
         deviation * std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

}  // namespace

GaussianProcess::GaussianProcess(const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) {
    const auto& places = coordinates_.emplace_back(coordinates_of(parameter));
    const std::size_t count = parameter.values.size();
    for (std::size_t k = 0; k < places.front().size(); ++k) {
      float sum = 0;
      for (std::size_t i = 0; i < count * count; ++i)
        sum += distance_between(places[i / count][k], places[i % count][k]);
      usual_weights_.push_back(static_cast<float>(count * count) / sum);
    }
  }
  for (float& weight : usual_weights_) weight *= usual_distance / static_cast<float>(usual_weights_.size());
  usual_weights_.push_back(usual_noise);
  weights_ = usual_weights_;
}

std::size_t GaussianProcess::add(const Configuration& configuration) {
  Point& point = points_.emplace_back();
  for (std::size_t i = 0; i < configuration.size(); ++i) {
    const auto& own = configuration[i] == absent ? coordinates_[i].back() : coordinates_[i][configuration[i]];
    point.place.insert(point.place.end(), own.begin(), own.end());
  }
  return points_.size() - 1;
}

void GaussianProcess::observe(std::size_t point, double time_us) {
  observed_.push_back({point, time_us});
  if (fitted_at_ == 0) return;
  extend_basis(point);
  basis_.back().time_us = time_us;
}

float GaussianProcess::covariance(const Point& a, const Point& b) const {
  const float sum =
      sum_of(a.place.size(), [&](std::size_t i) { return weights_[i] * distance_between(a.place[i], b.place[i]); });
  return 1 / (1 + sum);
}

void GaussianProcess::catch_up(Point& point) const {
  substitute(factor_, point.solved, basis_.size(),
             [&](std::size_t i) { return covariance(point, points_[basis_[i].point]); });
}

void GaussianProcess::extend_basis(std::size_t point) {
  catch_up(points_[point]);
  std::vector<float>& row = factor_.emplace_back(points_[point].solved);
  row.push_back(std::sqrt(std::max(1 - dot(row.data(), row.data(), row.size()), 0.0F) + weights_.back()));
  basis_.push_back({point, 0});
}

// Speeds rather than times, so that the slow configurations differ little. A failure counts as the slowest. Where
// nothing is known, less than the mean is expected: the search has chosen what it observed.
std::vector<double> GaussianProcess::targets(std::span<const Observation> some) {
  const double best_us = std::ranges::min(some, {}, &Observation::time_us).time_us;
  double slowest = 1;
  for (const Observation& each : some) {
    if (std::isfinite(each.time_us)) slowest = std::min(slowest, best_us / each.time_us);
  }
  std::vector<double> all;
  for (const Observation& each : some) all.push_back(std::isfinite(each.time_us) ? best_us / each.time_us : slowest);
  const double mean = std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
  for (double& target : all) target -= (mean + slowest) / 2;
  return all;
}

// The fastest, and an even spread of the others.
std::vector<GaussianProcess::Observation> GaussianProcess::best_and_spread(std::size_t count) const {
  std::vector<Observation> sorted = observed_;
  std::ranges::stable_sort(sorted, {}, &Observation::time_us);
  if (sorted.size() <= count) return sorted;
  const std::size_t half = count / 2;
  for (std::size_t i = 0; i < half; ++i) sorted[half + i] = sorted[half + i * (sorted.size() - half) / half];
  sorted.resize(2 * half);
  return sorted;
}

// Ascends the marginal likelihood, under a log-normal prior. The amplitude has a closed form.
void GaussianProcess::fit_weights() {
  const auto rest_on = [&](const std::vector<Observation>& some) {
    basis_.clear();
    factor_.clear();
    for (const Observation& each : some) points_[each.point].solved.clear();
    for (const Observation& each : some) extend_basis(each.point);
    basis_ = some;
  };
  const std::vector<Observation> fitted = best_and_spread(max_fitted);
  const std::vector<double> target = targets(fitted);
  const std::size_t count = fitted.size();
  const std::size_t width = weights_.size() - 1;
  std::vector<double> squares(weights_.size());
  for (int step = 1; step <= fitting_steps; ++step) {
    rest_on(fitted);
    // The columns of the factor's inverse give the covariance's inverse.
    std::vector<std::vector<float>> inverse(count);
    std::vector<float> solved;
    std::vector<float> pulls;
    substitute(factor_, solved, count, [&](std::size_t i) { return target[i]; });
    for (std::size_t i = 0; i < count; ++i) {
      inverse[i].resize(i);
      substitute(factor_, inverse[i], count, [&](std::size_t row) { return row == i; });
      pulls.push_back(dot(inverse[i].data(), solved.data(), count));
    }
    const float amplitude = dot(solved.data(), solved.data(), count) / static_cast<float>(count) + 1e-12F;
    std::vector<float> slopes(weights_.size());
    for (std::size_t i = 0; i < count; ++i) {
      const Point& a = points_[fitted[i].point];
      const auto tension = [&](std::size_t j) {
        return pulls[i] * pulls[j] / amplitude - dot(&inverse[i][i], &inverse[j][i], count - i);
      };
      slopes[width] += tension(i) / 2;
      for (std::size_t j = 0; j < i; ++j) {
        const Point& b = points_[fitted[j].point];
        const float likeness = covariance(a, b);
        const float force = tension(j) * likeness * likeness;
        for (std::size_t k = 0; k < width; ++k) slopes[k] -= force * distance_between(a.place[k], b.place[k]);
      }
    }
    for (std::size_t k = 0; k <= width; ++k) {
      const double slope =
          slopes[k] * weights_[k] - std::log(weights_[k] / usual_weights_[k]) / (weight_deviation * weight_deviation);
      squares[k] += slope * slope;
      weights_[k] *= static_cast<float>(std::exp(fitting_rate * slope / (std::sqrt(squares[k] / step) + 1e-6)));
    }
    weights_.back() = std::max(weights_.back(), min_noise);
  }
  for (Point& point : points_) point.solved = std::vector<float>();
  rest_on(best_and_spread(max_basis));
  fitted_at_ = observed_.size();
}

std::vector<std::size_t> GaussianProcess::most_promising(std::vector<std::size_t> points, std::size_t count,
                                                         double boldness) {
  const auto has_outgrown = [](std::size_t now, std::size_t then) {
    return static_cast<double>(now) >= refit_growth * static_cast<double>(then);
  };
  if (has_outgrown(observed_.size(), fitted_at_) || has_outgrown(basis_.size(), max_basis)) fit_weights();
  const std::size_t known = basis_.size();
  const std::vector<double> target = targets(basis_);
  std::vector<float> solved;
  substitute(factor_, solved, known, [&](std::size_t i) { return target[i]; });
  const double amplitude = dot(solved.data(), solved.data(), known) / static_cast<double>(known) + 1e-12;
  const double best = std::ranges::max(target);

  std::vector<std::size_t> chosen;
  while (chosen.size() < count && !points.empty()) {
    if (!chosen.empty()) extend_basis(chosen.back());
    std::vector<double> promise;
    promise.reserve(points.size());
    for (const std::size_t index : points) {
      catch_up(points_[index]);
      const std::vector<float>& own = points_[index].solved;
      const double variance = amplitude * std::max(1 - dot(own.data(), own.data(), own.size()), 1e-6F);
      promise.push_back(
          expected_improvement(dot(own.data(), solved.data(), known) - best, boldness * std::sqrt(variance)));
    }
    const auto pick = points.begin() + (std::ranges::max_element(promise) - promise.begin());
    chosen.push_back(*pick);
    points.erase(pick);
  }
  basis_.resize(known);
  factor_.resize(known);
  for (Point& point : points_) point.solved.resize(std::min(point.solved.size(), known));
  return chosen;
}

}  // namespace foretune
