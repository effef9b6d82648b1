#pragma once

#include <stdexcept>

namespace foretune {

/// The base of everything that foretune throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller's input is at fault: a spec, a problem, a database, a model file or an operand.
class InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace foretune
