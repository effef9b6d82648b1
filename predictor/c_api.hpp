// What other C functions need in order to speak as foretune.h does.
#pragma once

#include "foretune/foretune.h"
#include "foretune/predictor.hpp"

struct foretune_predictor {
  foretune::Predictor predictor;
};

namespace foretune {

/// Turns an exception into a status, and keeps its message for `foretune_last_error`.
foretune_status status_of(const std::function<void()>& work) noexcept;

}  // namespace foretune
