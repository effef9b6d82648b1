// A value is a branch if a depth-first search finds one valid completion of it.
#include <deque>

#include "foretune/error.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/space/tree.hpp"

namespace foretune {
namespace {

class OpenTree final : public Tree {
 public:
  OpenTree(Evaluator& evaluator, const Restrictions& restrictions)
      : evaluator_(evaluator), restrictions_(restrictions) {
    const Spec& spec = evaluator.spec();
    for (std::size_t level = 0; level < spec.parameters.size(); ++level) {
      if (!restrictions.pins.empty() && restrictions.pins[level] != absent) decided_at_ = level + 1;
    }
    for (const Rule& rule : spec.rules) {
      decided_at_ =
          std::max(decided_at_, std::min<std::size_t>(spec.program[rule.holds].level, spec.parameters.size()));
    }
  }

  void branches(Position position, std::size_t level, std::vector<Branch>& out) override {
    out.clear();
    evaluator_.set_configuration(configuration(position));
    any_value(evaluator_, level, [&](std::uint16_t value) {
      if (leads_on(level, value)) {
        out.push_back({value, static_cast<Position>(vertices_.size())});
        vertices_.push_back({value, position});
      }
      return false;
    });
  }

  const ListedConfiguration& at(Position leaf) override {
    return leaves_.emplace_back(ListedConfiguration{configuration(leaf), {}});
  }
  std::vector<const ListedConfiguration*> leaves() override { throw Error("an open space cannot be listed"); }
  bool is_exact() const override { return true; }

 private:
  Configuration configuration(Position leaf) const {
    Configuration values;
    for (; leaf != root; leaf = vertices_[leaf].parent) values.push_back(vertices_[leaf].value);
    return {values.rbegin(), values.rend()};
  }

  struct Vertex {
    std::uint16_t value;
    Position parent;
  };

  bool leads_on(std::size_t level, std::uint16_t value) {
    if (level >= decided_at_) return true;
    budget_.spend(evaluator_.spec());
    if (!restrictions_.allows(level, value) || try_parameter(evaluator_, level, value) != nullptr) return false;
    return level + 1 == decided_at_ ||
           any_value(evaluator_, level + 1, [&](std::uint16_t next) { return leads_on(level + 1, next); });
  }

  Evaluator& evaluator_;
  const Restrictions& restrictions_;
  /// No rule or pin concerns this parameter or a later one.
  std::size_t decided_at_ = 0;
  std::vector<Vertex> vertices_ = {{0, root}};
  std::deque<ListedConfiguration> leaves_;
  SearchBudget budget_;
};

class OpenSpace final : public Space {
 public:
  std::unique_ptr<Tree> tree(Evaluator& evaluator, const Restrictions& restrictions) const override {
    return std::make_unique<OpenTree>(evaluator, restrictions);
  }
};

}  // namespace

std::unique_ptr<Space> open_space() { return std::make_unique<OpenSpace>(); }

}  // namespace foretune
