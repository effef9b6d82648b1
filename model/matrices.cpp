#include "model/matrices.hpp"

#include <algorithm>
#include <cmath>

namespace foretune {

Matrix zeros(std::size_t rows, std::size_t columns) { return {rows, columns, Floats(rows * columns)}; }

Weights zeros_like(Weights weights) {
  for_each_matrix(weights, [](const std::string&, Matrix& matrix) { std::ranges::fill(matrix.values, 0); });
  return weights;
}

std::vector<Matrix*> matrices_of(Weights& weights, Part part) {
  std::vector<Matrix*> matrices;
  for_each_matrix(weights, part, [&](const std::string&, Matrix& matrix) { matrices.push_back(&matrix); });
  return matrices;
}

void copy_into(const MatrixView& from, Matrix& to) {
  for (std::size_t row = 0; row < from.rows; ++row) {
    for (std::size_t column = 0; column < from.columns; ++column)
      to.row(row)[column] = from.values[row * from.row_stride + column * from.column_stride];
  }
}

Matrix product(const MatrixView& a, const Matrix& b) {
  Matrix result = zeros(a.rows, b.columns);
  supported_vector_code().front().multiply_add(a, b.values.data(), b.columns, result.values.data());
  return result;
}

// Newton-Schulz iterations, with the coefficients of Muon (Jordan and others, 2024).
void orthogonalise(Matrix& matrix, int iterations) {
  // The Gram matrix is of the shorter side, filled up with zeros to whole vectors.
  const bool is_wide = matrix.rows < matrix.columns;
  const MatrixView tall = is_wide ? matrix.view().transposed() : matrix.view();
  const std::size_t side = (tall.columns + row_multiple - 1) / row_multiple * row_multiple;
  Matrix x = zeros(tall.rows, side);
  copy_into(tall, x);
  const float norm = std::sqrt(supported_vector_code().front().dot(x.row(0), x.row(0), x.values.size()));
  for (float& value : x.values) value /= norm + 1e-12F;
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const Matrix gram = product(x.view().transposed(), x);
    Matrix factor = product(gram.view(), gram);
    for (std::size_t i = 0; i < factor.values.size(); ++i)
      factor.values[i] = 2.0315F * factor.values[i] - 4.7750F * gram.values[i];
    for (std::size_t i = 0; i < side; ++i) factor.row(i)[i] += 3.4445F;
    x = product(x.view(), factor);
  }
  const MatrixView result{x.values.data(), tall.rows, tall.columns, side};
  copy_into(is_wide ? result.transposed() : result, matrix);
}

// Gram-Schmidt on the unit vectors, with the covariance as the inner product.
Matrix whitening_of(const Matrix& covariance) {
  const std::size_t size = covariance.rows;
  std::vector<std::vector<double>> directions;
  Matrix whitening = zeros(size, size);
  for (std::size_t i = 0; i < size; ++i) {
    std::vector<double> direction(i + 1);
    direction[i] = 1;
    double variance = covariance.row(i)[i];
    for (const std::vector<double>& earlier : directions) {
      double overlap = 0;
      for (std::size_t k = 0; k < earlier.size(); ++k) overlap += covariance.row(i)[k] * earlier[k];
      for (std::size_t k = 0; k < earlier.size(); ++k) direction[k] -= overlap * earlier[k];
      variance -= overlap * overlap;
    }
    for (std::size_t k = 0; k <= i; ++k) whitening.row(k)[i] = static_cast<float>(direction[k] /= std::sqrt(variance));
    directions.push_back(std::move(direction));
  }
  return whitening;
}

}  // namespace foretune
