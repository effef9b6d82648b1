// The steps of `Spec::from_document`, in the order in which it takes them.
#pragma once

#include "predictor/spec/entry.hpp"

namespace foretune {

/// [problem], [parameters], [derived] and [default].
void read_declarations(const Entry& root, Spec& spec);
/// [arguments].
void read_arguments(const Entry& root, Spec& spec);
/// [launch], [reference], [defines] and the compiler flags.
void read_launches(const Entry& root, Spec& spec);
/// The rules that every launch must obey whether or not the spec says so.
void add_hardware_rules(Spec& spec);
/// The scorer's features that follow from the launch description, or from the sizes where there is none.
void add_implied_features(Spec& spec);

/// The argument of that name. A field, parameter or derived value becomes a scalar argument on first use.
std::size_t argument_named(const Entry& name, Spec& spec);

}  // namespace foretune
