// A Gaussian process over the configurations of one problem. From a few hundred measurements it finds an optimum that
// a scorer, which is made to learn from many problems, smooths away.
#pragma once

#include <span>
#include <vector>

#include "predictor/spec/problem.hpp"

namespace foretune {

class GaussianProcess {
 public:
  explicit GaussianProcess(const std::vector<Parameter>& parameters);

  /// Returns its number, which counts from 0.
  std::size_t add(const Configuration& configuration);
  /// The time is infinite for a configuration that failed.
  void observe(std::size_t point, double time_us);

  /// Up to `count` of these points, none observed yet, by their expected improvement. Each is chosen as if those before
  /// it had turned out as expected, so they differ from each other. `boldness` multiplies the standard deviation.
  /// Something must have been observed.
  std::vector<std::size_t> most_promising(std::vector<std::size_t> points, std::size_t count, double boldness);

 private:
  struct Point {
    std::vector<float> place;
    /// Its covariances with the first of `basis_`, solved against their Cholesky factor.
    std::vector<float> solved = {};
  };
  struct Observation {
    std::size_t point;
    double time_us;
  };

  float covariance(const Point& a, const Point& b) const;
  void catch_up(Point& point) const;
  void extend_basis(std::size_t point);
  static std::vector<double> targets(std::span<const Observation> some);
  std::vector<Observation> best_and_spread(std::size_t count) const;
  void fit_weights();

  /// By parameter and value, with `absent` last.
  std::vector<std::vector<std::vector<float>>> coordinates_;
  /// How much a difference in each coordinate counts, and last the noise.
  std::vector<float> weights_, usual_weights_;
  std::vector<Point> points_;
  std::vector<Observation> observed_;
  std::size_t fitted_at_ = 0;
  /// The observations that predictions rest on, and the rows of their Cholesky factor.
  std::vector<Observation> basis_;
  std::vector<std::vector<float>> factor_;
};

}  // namespace foretune
