// The operators and functions of the rule language: which kinds each takes, and the nodes that it becomes.
#pragma once

#include <span>
#include <string_view>

#include "predictor/spec/program.hpp"

namespace foretune {

/// Each throws InputError for operands of the wrong kind. An integer beside a real becomes a real.
Node apply_operator(std::string_view symbol, Node left, Node right, Program& program);
Node apply_condition(Node condition, Node if_true, Node if_false, Program& program);
Node apply_function(std::string_view name, std::span<const Node> arguments, Program& program);

}  // namespace foretune
