// The little linear algebra that training needs beyond the predictor's vector code.
#pragma once

#include "predictor/network/weights.hpp"

namespace foretune {

Matrix zeros(std::size_t rows, std::size_t columns);
/// Weights of the same shapes, all zero.
Weights zeros_like(Weights weights);
/// Pointers to the matrices of one part, in the order of `for_each_matrix`.
std::vector<Matrix*> matrices_of(Weights& weights, Part part);

/// Copies `from` into the top left corner of `to`.
void copy_into(const MatrixView& from, Matrix& to);
/// The columns of `b` are a multiple of `row_multiple`.
Matrix product(const MatrixView& a, const Matrix& b);

/// Brings every singular value nearer to 1 with each iteration, and keeps the singular vectors.
void orthogonalise(Matrix& matrix, int iterations);
/// A matrix P for which transposed(P) * covariance * P is the identity. The covariance must be positive definite.
Matrix whitening_of(const Matrix& covariance);

}  // namespace foretune
