// What a CUDA file declares, as far as its tokens tell.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/compile/tokens.hpp"

namespace foretune::tuner {

/// A parameter of a function or a template, or a variable.
struct Declaration {
  std::string name;
  /// Without qualifiers or stars, such as "unsigned int"; "typename" for a template's type.
  std::string type;
  bool is_pointer = false, is_const = false;
  /// What follows its equals sign; and an array's size, as a product.
  std::string initial = {}, size = {};
  /// A variable's namespaces, each followed by "::".
  std::string scope = {};
};

struct KernelSignature {
  /// With its namespaces.
  std::string name;
  std::vector<Declaration> template_parameters, parameters;
  std::span<const SourceToken> body;
};

struct Declarations {
  std::vector<KernelSignature> kernels;
  /// The __constant__ and __device__ ones.
  std::vector<Declaration> variables;
};

/// The tokens must outlive the result.
Declarations declarations_in(std::span<const SourceToken> tokens);

/// The position of the bracket that closes the one at `opening`, or the end.
std::size_t closing_of(std::span<const SourceToken> tokens, std::size_t opening);

}  // namespace foretune::tuner
