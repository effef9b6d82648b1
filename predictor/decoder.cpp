#include "predictor/decoder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/network/network_codec.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

using Care = Restrictions::Care;

// A quick search counts if the decoder gives its valid leaves at least this much probability.
constexpr float min_valid_mass = 0.02F;

// An alternative is worth timing if it may win, which the decoder knows better than the scorer.
constexpr float decoder_weight_for_alternatives = 0.05F;

// One for each thread, so that a prediction allocates little and takes no lock.
struct Scratch {
  std::optional<Evaluator> evaluator;
  std::vector<float> tokens;
  NativeNetwork network;
  BeamSearch search;
};

Scratch& thread_scratch() {
  thread_local Scratch scratch;
  return scratch;
}

Restrictions restrictions_of(const Spec& spec, const PredictOptions& options) {
  if (options.top == 0 || std::max(options.top, options.beam) > max_beam) {
    throw InputError(concat("top and beam must be between 1 and ", with_commas(max_beam)));
  }
  Restrictions restrictions;
  restrictions.has_limits =
      options.deterministic || options.max_workspace_bytes != std::numeric_limits<std::int64_t>::max();
  if (!restrictions.has_limits && options.pinned.empty()) restrictions.care = Care::quick;
  if (!options.pinned.empty()) restrictions.pins.assign(spec.parameters.size(), absent);
  for (const auto& [name, value] : options.pinned) {
    const auto index = index_named(spec.parameters, name);
    if (!index) throw InputError(unknown_name("parameter", name, names_of(spec.parameters)));
    const auto position = find_value(spec.parameters[*index], value);
    if (!position)
      throw InputError(concat(name, " cannot be pinned to ", quote(value.text()), ", which is not one of its values"));
    restrictions.pins[*index] = *position;
  }
  return restrictions;
}

}  // namespace

// The work on one problem.
class Decoder::Run {
 public:
  Run(const Decoder& decoder, const Problem& problem, const PredictOptions& options, Network* network)
      : decoder_(decoder),
        spec_(*decoder.model_->spec),
        scratch_(thread_scratch()),
        evaluator_(*(scratch_.evaluator = decoder.evaluator_)),
        network_(network != nullptr ? *network : scratch_.network),
        restrictions_(restrictions_of(spec_, options)) {
    evaluator_.set_limits(options.max_workspace_bytes, options.deterministic);
    evaluator_.set_problem(problem);
    evaluator_.check_problem(problem);
    scratch_.tokens.resize(decoder.model_->weights.encoder.front().inputs());
    in_range_ = decoder.featurizer_.problem(evaluator_.slots(), scratch_.tokens.data());
    scratch_.network.use(decoder.model_->weights);
    tree_ = decoder.space_->tree(evaluator_, restrictions_);
  }

  // The first `count` of the beam. Each has been checked against every rule, and the evaluator is left at the best.
  std::vector<Scored> search(const SearchSettings& settings, std::size_t count) {
    if (count > 1 && !tree_->is_exact()) take_more_care();
    for (;;) {
      network_.encode(scratch_.tokens);
      const std::vector<Ranked>& ranked =
          scratch_.search.run({spec_, decoder_.symbols_, decoder_.featurizer_, evaluator_}, *tree_, network_, settings);
      if (ranked.empty() && tree_->is_exact() && std::exchange(prunes_, false)) {
        evaluator_.set_pruning(false);
        tree_ = decoder_.space_->tree(evaluator_, restrictions_);
      } else if (auto best = first_valid(ranked, count)) {
        return std::move(*best);
      } else {
        take_more_care();
      }
    }
  }

  // Whether the mask lets this configuration through. If so, the evaluator is left at it.
  bool admits(const Configuration& configuration) {
    std::vector<Tree::Branch> branches;
    Tree::Position position = Tree::root;
    for (std::size_t level = 0; level < configuration.size(); ++level) {
      tree_->branches(position, level, branches);
      const auto branch = std::find_if(branches.begin(), branches.end(),
                                       [&](const Tree::Branch& b) { return b.value == configuration[level]; });
      if (branch == branches.end()) return false;
      position = branch->next;
    }
    return is_valid(position);
  }

  Configuration fall_back(const Problem& problem) {
    const Model& model = *decoder_.model_;
    std::vector<ListedConfiguration> listed = model.listed_for(decoder_.device_);
    const auto fallback = model.default_is_sound ? default_configuration(evaluator_) : std::nullopt;
    // A listed default has been masked already, with its resources known.
    if (fallback && !std::binary_search(model.configurations.begin(), model.configurations.end(), *fallback) &&
        evaluator_.broken_rule() == nullptr && restrictions_.allows(*fallback)) {
      return *fallback;
    }
    throw InputError(nothing_fits(evaluator_, problem, decoder_.device_, std::move(listed), restrictions_));
  }

  // Describes the configuration that the evaluator is at.
  std::shared_ptr<Choice::Details> describe(Configuration configuration, Source source) const {
    return std::make_shared<Choice::Details>(Choice::Details{decoder_.model_->spec,
                                                             std::move(configuration),
                                                             {},
                                                             evaluator_.launches(),
                                                             evaluator_.integer(spec_.workspace_bytes),
                                                             source,
                                                             !in_range_});
  }

 private:
  void take_more_care() {
    restrictions_.care = tree_->is_exact() ? Care::thorough : Care::exact;
    tree_ = decoder_.space_->tree(evaluator_, restrictions_);
  }

  // Nothing if the mask was too lax for this problem.
  std::optional<std::vector<Scored>> first_valid(const std::vector<Ranked>& ranked, std::size_t count) {
    float mass = 0;
    for (const Ranked& each : ranked) mass += std::exp(each.log_probability);
    if (!tree_->is_exact() && mass < min_valid_mass) return std::nullopt;
    std::vector<Scored> best(std::min(count, ranked.size()));
    for (std::size_t i = best.size(); i-- > 0;) {
      if (!is_valid(ranked[i].leaf) && restrictions_.care != Care::thorough) return std::nullopt;
      best[i] = {tree_->at(ranked[i].leaf).configuration, ranked[i].score, {}};
      const SearchSettings& search = decoder_.model_->search;
      if (search.use_scorer)
        best[i].expected_share = search.reachable_share * expected_share(ranked, i, search.doubt_scale);
    }
    return best;
  }

  bool is_valid(Tree::Position leaf) {
    const ListedConfiguration& listed = tree_->at(leaf);
    evaluator_.set_configuration(listed.configuration, listed.resources);
    return evaluator_.broken_rule() == nullptr;
  }

  const Decoder& decoder_;
  const Spec& spec_;
  Scratch& scratch_;
  Evaluator& evaluator_;
  Network& network_;
  Restrictions restrictions_;
  bool in_range_ = true;
  bool prunes_ = true;
  std::unique_ptr<Tree> tree_;
};

Decoder::Decoder(std::shared_ptr<const Model> model, Device device)
    : model_(std::move(model)),
      device_(std::move(device)),
      device_index_(Device::closest(device_, model_->devices)),
      was_measured_here_(device_.same_hardware(model_device())),
      symbols_(*model_->spec),
      featurizer_(*model_->spec, model_->encoding, model_device(), device_index_),
      evaluator_(*model_->spec, device_),
      space_(model_->space_for(device_)) {}

std::vector<Decoder::Scored> Decoder::rank(const Problem& problem, const PredictOptions& options,
                                           const SearchSettings& search, Network* network) const {
  return Run(*this, problem, options, network).search(search, search.beam);
}

Choice Decoder::choose(const Problem& problem, const PredictOptions& options, Network* network,
                       const Configuration* known) const {
  Run run(*this, problem, options, network);
  SearchSettings search = model_->search;
  const float no_margin = std::numeric_limits<float>::infinity();
  if (options.beam != 0) {
    search.beam = options.beam;
    search.margin = no_margin;
  }

  std::shared_ptr<Choice::Details> details;
  const auto& winners = model_->winners[device_index_];
  const auto winner = was_measured_here_ ? winners.find(problem_hash(*model_->spec, problem)) : winners.end();
  if (known == nullptr && winner != winners.end()) known = &winner->second;
  if (known != nullptr && run.admits(*known)) {
    details = run.describe(*known, Source::measured);
    if (search.use_scorer) details->expected_share = search.reachable_share;
  } else if (std::vector<Scored> best = run.search(search, 1); !best.empty()) {
    details = run.describe(std::move(best.front().configuration), Source::predicted);
    details->expected_share = best.front().expected_share;
  } else {
    return Choice(run.describe(run.fall_back(problem), Source::fallback));
  }

  if (options.top > 1) {  // a search of its own, so that asking for alternatives never changes the choice
    search.beam = std::max(search.beam, options.top);
    search.margin = no_margin;
    search.decoder_weight = std::max(search.decoder_weight, decoder_weight_for_alternatives);
    for (Scored& other : run.search(search, options.top)) {
      if (other.configuration == details->configuration || details->alternatives.size() + 1 == options.top) continue;
      details->alternatives.push_back(std::move(other.configuration));
    }
  }
  return Choice(std::move(details));
}

}  // namespace foretune
