// The configurations are sorted, so each position of the tree covers a range of them, and a problem's mask is one bit
// for each. A rule is evaluated once for each distinct way in which configurations enter it, not once for each.
// The cheap rules are applied to the whole list at once. The others are applied only as far as it takes to find one
// valid configuration under each branch that is asked about.
#include <algorithm>
#include <bit>

#include "predictor/space/staged.hpp"
#include "predictor/space/tree.hpp"

namespace foretune {
namespace {

class Bits {
 public:
  explicit Bits(std::size_t count) : words_((count + 63) / 64, ~std::uint64_t{0}) {}

  void clear(std::size_t i) { words_[i / 64] &= ~(std::uint64_t{1} << (i % 64)); }
  std::uint64_t& word(std::size_t i) { return words_[i]; }

  // The first bit that is set from `begin` on; `end` or more if there is none before that.
  std::size_t next(std::size_t begin, std::size_t end) const {
    for (std::size_t at = begin; at < end; at = (at | 63) + 1) {
      if (const std::uint64_t rest = words_[at / 64] >> (at % 64)) return at + std::countr_zero(rest);
    }
    return end;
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
  bool is_quick = true;
};

struct Vertex {
  std::uint32_t begin;
  std::uint32_t end;
  std::uint16_t value;
  std::uint32_t first_child = 0;
  std::uint32_t end_child = 0;
};

// The values and instructions that a quick mask may go through, which take about a microsecond.
constexpr std::size_t quick_cost = 400;

class ListedSpace final : public Space {
 public:
  ListedSpace(const Spec& spec, const Device& device, std::vector<ListedConfiguration> list) {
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
    std::vector<Instruction> fixed_code = spec.configuration_code;
    std::erase_if(fixed_code, [&](const Instruction& step) { return spec.program[step.out].per_problem; });
    for (ListedConfiguration& entry : list) {
      evaluator.set_configuration(entry.configuration, entry.resources, fixed_code);
      const Slot* slots = evaluator.slots();
      if (std::any_of(fixed_rules.begin(), fixed_rules.end(), [&](Node holds) { return slots[holds] == 0; })) continue;
      for (StagedRule& rule : rules_) {
        const std::uint32_t row = rule.staged.add(slots);
        rule.members.resize(rule.staged.rows());
        rule.members[row].append(list_.size());
        rows_.push_back(row);
      }
      list_.push_back(std::move(entry));
    }
    for (StagedRule& rule : rules_) rule.staged.finish();
    choose_quick_rules();
    build_vertices(spec.parameters.size());
  }

  std::unique_ptr<Tree> tree(Evaluator& evaluator, const Restrictions& restrictions) const override {
    return std::make_unique<ListedTree>(*this, evaluator, restrictions);
  }

 private:
  class ListedTree final : public Tree {
   public:
    ListedTree(const ListedSpace& space, Evaluator& evaluator, const Restrictions& restrictions)
        : space_(space),
          evaluator_(evaluator),
          possible_(space.list_.size()),
          is_exact_(restrictions.care != Restrictions::Care::quick || space.quick_is_exact_),
          is_thorough_(restrictions.care == Restrictions::Care::thorough) {
      space.apply_pins(restrictions, possible_);
      std::size_t deferred_rows = 0;
      for (std::size_t i = 0; i < space.rules_.size(); ++i) {
        const StagedRule& rule = space.rules_[i];
        const bool is_callers = rule.rule->origin == Rule::Origin::caller;
        if ((is_callers && !restrictions.has_limits) || !evaluator.counts(*rule.rule)) continue;
        if (rule.is_quick && !is_callers) {
          // Poison is an error unless another rule excludes those configurations, which the slow way finds out.
          for (std::uint32_t row = 0; row < rule.members.size(); ++row) is_thorough_ |= apply(rule, row) == poison;
        } else if (restrictions.care != Restrictions::Care::quick) {
          deferred_.push_back({i, deferred_rows});
          deferred_rows += rule.members.size();
        }
      }
      row_holds_.resize(deferred_rows);
      if (is_thorough_ || !deferred_.empty()) is_checked_.resize(space.list_.size());
    }

    void branches(Position position, std::size_t /*level*/, std::vector<Branch>& out) override {
      out.clear();
      const Vertex& parent = space_.vertices_[position];
      for (Position next = parent.first_child; next < parent.end_child; ++next) {
        const Vertex& child = space_.vertices_[next];
        std::size_t i = possible_.next(child.begin, child.end);
        while (i < child.end && !is_valid(i)) i = possible_.next(i + 1, child.end);
        if (i < child.end) out.push_back({child.value, next});
      }
    }
    const ListedConfiguration& at(Position leaf) override { return space_.list_[space_.vertices_[leaf].begin]; }
    std::vector<const ListedConfiguration*> leaves() override {
      std::vector<const ListedConfiguration*> all;
      const std::size_t end = space_.list_.size();
      for (std::size_t i = possible_.next(0, end); i < end; i = possible_.next(i + 1, end)) {
        if (is_valid(i)) all.push_back(&space_.list_[i]);
      }
      return all;
    }
    bool is_exact() const override { return is_exact_; }

   private:
    struct Deferred {
      std::size_t rule;
      /// In `row_holds_`.
      std::size_t first_row;
    };

    Slot apply(const StagedRule& rule, std::uint32_t row) {
      Slot* slots = evaluator_.slots();
      rule.staged.run(row, slots);
      if (slots[rule.rule->holds] == 0) rule.members[row].remove_from(possible_);
      return slots[rule.rule->holds];
    }

    bool is_valid(std::size_t i) {
      if (is_checked_.empty() || is_checked_[i] != 0) return true;
      bool needs_all_rules = is_thorough_;
      for (const auto& [rule, first_row] : deferred_) {
        const std::uint32_t row = space_.rows_[i * space_.rules_.size() + rule];
        if (row_holds_[first_row + row] != 0) continue;
        const Slot holds = apply(space_.rules_[rule], row);
        if (holds == 0) return false;
        needs_all_rules |= holds == poison;
        row_holds_[first_row + row] = holds != poison ? 1 : 0;
      }
      if (needs_all_rules) {
        evaluator_.set_configuration(space_.list_[i].configuration, space_.list_[i].resources);
        if (evaluator_.broken_rule() != nullptr) {
          possible_.clear(i);
          return false;
        }
      }
      is_checked_[i] = 1;
      return true;
    }

    const ListedSpace& space_;
    Evaluator& evaluator_;
    /// The configurations that no rule has excluded so far.
    Bits possible_;
    bool is_exact_;
    bool is_thorough_;
    std::vector<Deferred> deferred_;
    std::vector<std::uint8_t> row_holds_;
    /// Empty if nothing is left to check.
    std::vector<std::uint8_t> is_checked_;
  };

  // The spec's own rules come first, since they exclude far more than the hardware's.
  void choose_quick_rules() {
    std::vector<StagedRule*> order;
    for (StagedRule& rule : rules_) {
      if (rule.rule->origin != Rule::Origin::caller) order.push_back(&rule);
    }
    std::ranges::stable_sort(order, {}, [](const StagedRule* rule) {
      return std::pair(rule->rule->origin == Rule::Origin::hardware, rule->staged.cost());
    });
    std::size_t cost = 0;
    for (StagedRule* rule : order) {
      cost += rule->staged.cost();
      rule->is_quick = quick_is_exact_ = cost <= quick_cost;
    }
  }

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

  std::vector<ListedConfiguration> list_;
  std::vector<Vertex> vertices_;
  std::vector<std::size_t> level_starts_;
  std::vector<StagedRule> rules_;
  /// For each configuration, its row in each of the rules.
  std::vector<std::uint32_t> rows_;
  bool quick_is_exact_ = true;
};

}  // namespace

std::unique_ptr<Space> listed_space(const Spec& spec, const Device& device, std::vector<ListedConfiguration> list) {
  return std::make_unique<ListedSpace>(spec, device, std::move(list));
}

}  // namespace foretune
