// The configurations are sorted, so each position of the tree covers a range of them, and a problem's mask is one bit
// for each. A rule is evaluated once for each distinct way in which configurations enter it, not once for each.
#include <algorithm>

#include "predictor/space/staged.hpp"
#include "predictor/space/tree.hpp"

namespace foretune {
namespace {

class Bits {
 public:
  explicit Bits(std::size_t count) : words_((count + 63) / 64, ~std::uint64_t{0}) {}

  bool test(std::size_t i) const { return (words_[i / 64] >> (i % 64) & 1) != 0; }
  void clear(std::size_t i) { words_[i / 64] &= ~(std::uint64_t{1} << (i % 64)); }
  std::uint64_t& word(std::size_t i) { return words_[i]; }

  bool any(std::size_t begin, std::size_t end) const {
    std::uint64_t mask = ~std::uint64_t{0} << (begin % 64);
    for (std::size_t i = begin / 64; i < (end - 1) / 64; ++i, mask = ~std::uint64_t{0}) {
      if ((words_[i] & mask) != 0) return true;
    }
    return (words_[(end - 1) / 64] & mask & (~std::uint64_t{0} >> (63 - (end - 1) % 64))) != 0;
  }

 private:
  std::vector<std::uint64_t> words_;
};

// A subset of the configurations, as the non-zero words of its bits.
class Subset {
 public:
  void append(std::size_t i) {
    if (words_.empty() || words_.back().first != i / 64) words_.emplace_back(i / 64, 0);
    words_.back().second |= std::uint64_t{1} << (i % 64);
  }
  void remove_from(Bits& bits) const {
    for (const auto& [index, word] : words_) bits.word(index) &= ~word;
  }

 private:
  std::vector<std::pair<std::size_t, std::uint64_t>> words_;
};

struct StagedRule {
  const Rule* rule;
  Staged staged;
  std::vector<Subset> members;
};

struct Vertex {
  std::uint32_t begin;
  std::uint32_t end;
  std::uint16_t value;
  std::uint32_t first_child = 0;
  std::uint32_t end_child = 0;
};

std::vector<Node> feature_nodes(const Spec& spec) {
  std::vector<Node> nodes;
  for (const NamedNode& feature : spec.candidate_features) nodes.push_back(feature.node);
  return nodes;
}

class ListedSpace final : public Space {
 public:
  ListedSpace(const Spec& spec, const Device& device, std::vector<ListedConfiguration> list)
      : features_(spec.program, feature_nodes(spec)) {
    std::vector<Node> fixed_rules;
    for (const Rule& rule : spec.rules) {
      const Program::Info& info = spec.program[rule.holds];
      if (!info.per_problem) {
        fixed_rules.push_back(rule.holds);
      } else if (info.level > 0 && rule.origin != Rule::Origin::extreme) {
        rules_.push_back({&rule, Staged(spec.program, {rule.holds}), {}});
      }
    }
    Evaluator evaluator(spec, device);
    for (ListedConfiguration& entry : list) {
      evaluator.set_configuration(entry.configuration, entry.resources);
      const Slot* slots = evaluator.slots();
      if (std::any_of(fixed_rules.begin(), fixed_rules.end(), [&](Node holds) { return slots[holds] == 0; })) continue;
      for (StagedRule& rule : rules_) {
        const std::uint32_t row = rule.staged.add(slots);
        rule.members.resize(rule.staged.rows());
        rule.members[row].append(list_.size());
      }
      feature_rows_.push_back(features_.add(slots));
      list_.push_back(std::move(entry));
    }
    features_.finish();
    for (StagedRule& rule : rules_) rule.staged.finish();
    build_vertices(spec.parameters.size());
  }

  std::unique_ptr<Tree> tree(Evaluator& evaluator, const Restrictions& restrictions) const override {
    return std::make_unique<ListedTree>(*this, evaluator, mask(evaluator, restrictions));
  }

 private:
  class ListedTree final : public Tree {
   public:
    ListedTree(const ListedSpace& space, Evaluator& evaluator, Bits valid)
        : space_(space), evaluator_(evaluator), valid_(std::move(valid)) {}

    void branches(Position position, std::size_t /*level*/, std::vector<Branch>& out) override {
      out.clear();
      const Vertex& parent = space_.vertices_[position];
      for (Position next = parent.first_child; next < parent.end_child; ++next) {
        const Vertex& child = space_.vertices_[next];
        if (valid_.any(child.begin, child.end)) out.push_back({child.value, next});
      }
    }
    Configuration configuration(Position leaf) const override { return entry(leaf).configuration; }
    void evaluate_features(Position leaf) override {
      space_.features_.run(space_.feature_rows_[space_.vertices_[leaf].begin], evaluator_.slots());
    }
    void evaluate(Position leaf) override {
      evaluator_.set_configuration(entry(leaf).configuration, entry(leaf).resources);
    }

   private:
    const ListedConfiguration& entry(Position leaf) const { return space_.list_[space_.vertices_[leaf].begin]; }

    const ListedSpace& space_;
    Evaluator& evaluator_;
    Bits valid_;
  };

  void build_vertices(std::size_t levels) {
    vertices_.push_back({0, static_cast<std::uint32_t>(list_.size()), 0});
    level_starts_.push_back(0);
    for (std::size_t level = 0; level < levels; ++level) {
      const std::size_t first_parent = level_starts_.back();
      level_starts_.push_back(vertices_.size());
      for (std::size_t parent = first_parent; parent < level_starts_.back(); ++parent) {
        vertices_[parent].first_child = static_cast<std::uint32_t>(vertices_.size());
        for (std::uint32_t i = vertices_[parent].begin; i < vertices_[parent].end; ++i) {
          const std::uint16_t value = list_[i].configuration[level];
          if (i == vertices_[parent].begin || value != vertices_.back().value) vertices_.push_back({i, i, value});
          ++vertices_.back().end;
        }
        vertices_[parent].end_child = static_cast<std::uint32_t>(vertices_.size());
      }
    }
    level_starts_.push_back(vertices_.size());
  }

  void apply_pins(const Restrictions& restrictions, Bits& valid) const {
    for (std::size_t level = 0; level < restrictions.pins.size(); ++level) {
      if (restrictions.pins[level] == absent) continue;
      for (std::size_t v = level_starts_[level + 1]; v < level_starts_[level + 2]; ++v) {
        if (restrictions.allows(level, vertices_[v].value)) continue;
        for (std::uint32_t i = vertices_[v].begin; i < vertices_[v].end; ++i) valid.clear(i);
      }
    }
  }

  Bits mask(Evaluator& evaluator, const Restrictions& restrictions) const {
    Bits valid(list_.size());
    apply_pins(restrictions, valid);
    Slot* slots = evaluator.slots();
    bool thorough = restrictions.thorough;
    for (const StagedRule& rule : rules_) {
      if ((rule.rule->origin == Rule::Origin::caller && !restrictions.has_limits) || !evaluator.counts(*rule.rule))
        continue;
      for (std::uint32_t row = 0; row < rule.members.size(); ++row) {
        rule.staged.run(row, slots);
        if (slots[rule.rule->holds] == 0) rule.members[row].remove_from(valid);
        // That is an error unless another rule excludes those configurations, which the slow way finds out.
        if (slots[rule.rule->holds] == poison) thorough = true;
      }
    }
    for (std::size_t i = 0; thorough && i < list_.size(); ++i) {
      if (!valid.test(i)) continue;
      evaluator.set_configuration(list_[i].configuration, list_[i].resources);
      if (evaluator.broken_rule() != nullptr) valid.clear(i);
    }
    return valid;
  }

  std::vector<ListedConfiguration> list_;
  std::vector<Vertex> vertices_;
  std::vector<std::size_t> level_starts_;
  std::vector<StagedRule> rules_;
  Staged features_;
  std::vector<std::uint32_t> feature_rows_;
};

}  // namespace

std::unique_ptr<Space> listed_space(const Spec& spec, const Device& device, std::vector<ListedConfiguration> list) {
  return std::make_unique<ListedSpace>(spec, device, std::move(list));
}

}  // namespace foretune
