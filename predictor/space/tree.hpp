// The valid configurations of one problem, as a tree with one level for each parameter. That is the mask, in training
// and in the beam search alike. In an exact tree every branch leads to a valid configuration. A quick one leaves out
// the rules that cost more than a prediction may, so its leaves must be checked.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// A configuration and its binaries' resources on one architecture.
struct ListedConfiguration {
  Configuration configuration;
  std::vector<Resources> resources;
  /// Among a model's configurations, if it is one of them.
  std::uint32_t position = 0;
};

class Tree {
 public:
  using Position = std::uint32_t;
  static constexpr Position root = 0;

  struct Branch {
    /// `absent` is the only branch where the parameter does not apply.
    std::uint16_t value;
    Position next;
  };

  virtual ~Tree() = default;

  /// Replaces `out` with the values that parameter `level` can take at `position`.
  virtual void branches(Position position, std::size_t level, std::vector<Branch>& out) = 0;
  /// Lives as long as the tree.
  virtual const ListedConfiguration& at(Position leaf) = 0;
  /// All of them, in order. A tree that has no list of configurations throws Error.
  virtual std::vector<const ListedConfiguration*> leaves() = 0;
  /// Whether every rule has joined the mask, the extreme ones perhaps aside.
  virtual bool is_exact() const = 0;
};

/// Nothing if the mask does not let the configuration through.
inline std::optional<Tree::Position> find_leaf(Tree& tree, const Configuration& configuration) {
  thread_local std::vector<Tree::Branch> branches;
  Tree::Position position = Tree::root;
  for (std::size_t level = 0; level < configuration.size(); ++level) {
    tree.branches(position, level, branches);
    const auto branch = std::ranges::find(branches, configuration[level], &Tree::Branch::value);
    if (branch == branches.end()) return std::nullopt;
    position = branch->next;
  }
  return position;
}

struct Restrictions {
  /// For each parameter, the position of the value that it must read as, or `absent`. May be empty.
  Configuration pins;
  /// Whether the evaluator has limits of the caller's.
  bool has_limits = false;
  /// Each level of care costs more time. Only the last masks by `Rule::Origin::extreme`.
  enum class Care : std::uint8_t { quick, exact, thorough };
  Care care = Care::exact;

  bool allows(std::size_t level, std::uint16_t value) const {
    return pins.empty() || pins[level] == absent || pins[level] == (value == absent ? 0 : value);
  }
  bool allows(const Configuration& configuration) const {
    for (std::size_t level = 0; level < configuration.size(); ++level) {
      if (!allows(level, configuration[level])) return false;
    }
    return true;
  }
};

/// The configurations that a model may emit on one device.
class Space {
 public:
  virtual ~Space() = default;
  /// The evaluator has the problem set. The tree borrows both arguments.
  virtual std::unique_ptr<Tree> tree(Evaluator& evaluator, const Restrictions& restrictions) const = 0;
};

/// Only these configurations, which must be sorted. The spec must outlive the space.
std::unique_ptr<Space> listed_space(const Spec& spec, const Device& device, std::vector<ListedConfiguration> list);
/// Every combination of values that obeys the rules, without listing them.
std::unique_ptr<Space> open_space();

}  // namespace foretune
