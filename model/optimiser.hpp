// Muon (Jordan and others, 2024) for the matrices between layers, and AdamW for the rest. Muon steps along the
// orthogonal factor of a matrix's momentum, so directions that few problems need are learnt as fast as common ones.
#pragma once

#include "predictor/network/weights.hpp"

namespace foretune {

class Optimiser {
 public:
  /// The weights must outlive this. They decay towards zero, or towards where they start. With a `whitening`, the
  /// scorer's first layer moves as it would if its inputs had been multiplied by that matrix.
  Optimiser(Weights& weights, Part part, bool keeps_to_start, Matrix whitening);

  /// What the next step descends. It is zero after each step.
  Weights& gradient() { return gradient_; }
  void step(double rate, double decay);

 private:
  struct Block {
    Matrix* weights;
    Matrix* gradient;
    bool is_dense;
    bool is_whitened;
    Floats home;
    Floats mean;
    Floats square;
  };

  void turn_into_update(Block& block, float gradient_scale) const;

  Weights gradient_;
  Matrix whitening_;
  int iterations_;
  std::vector<Block> blocks_;
  double steps_ = 0;
};

}  // namespace foretune
