#include "predictor/decoder.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <utility>

#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/network/beam_search.hpp"
#include "predictor/network/network_codec.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

using Care = Restrictions::Care;

// A quick search counts if the decoder gives its valid leaves at least this much probability.
constexpr float min_valid_mass = 0.02F;

// A shortlist of which less than this is valid was made for other problems than the one at hand.
constexpr float min_valid_part = 0.3F;

// An alternative is worth timing if it may win, which the decoder knows better than the scorer.
constexpr float decoder_weight_for_alternatives = 0.05F;

std::atomic<std::uint64_t> decoders_made = 0;

// One for each thread, so that a prediction allocates little and takes no lock.
struct Scratch {
  std::optional<Evaluator> evaluator;
  /// The decoder whose evaluator that is a copy of.
  std::uint64_t owner = 0;
  std::vector<float> tokens;
  NativeNetwork network;
  BeamSearch search;
  Ranking ranking;
  std::vector<Ranked> shortlist;

  Evaluator& evaluator_like(const Evaluator& original, std::uint64_t decoder) {
    if (owner != decoder || !evaluator) evaluator = original;
    owner = decoder;
    evaluator->set_pruning(true);
    return *evaluator;
  }
};

Scratch& thread_scratch() {
  thread_local Scratch scratch;
  return scratch;
}

// Elsewhere other configurations are valid or good than those on the shortlists, and the mask has to guide the decoder.
bool has_same_limits(const Device& a, const Device& b) {
  return a.architecture == b.architecture && a.multiprocessors == b.multiprocessors &&
         a.shared_bytes_per_block == b.shared_bytes_per_block;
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
        evaluator_(scratch_.evaluator_like(decoder.evaluator_, decoder.number_)),
        network_(network != nullptr ? *network : scratch_.network),
        restrictions_(restrictions_of(spec_, options)) {
    evaluator_.set_limits(options.max_workspace_bytes, options.deterministic);
    evaluator_.set_problem(problem);
    evaluator_.check_problem(problem);
    scratch_.network.use(decoder.model_->weights);
    scratch_.ranking.set_problem(decoder.featurizer_, evaluator_);
  }

  struct Listed {
    Scored best;
    const ListedConfiguration* candidate;
    bool suffices;
  };

  // The best of the problem's shortlist, at which the evaluator is left. The list was made with no restriction in mind,
  // so there is no answer if its best is ruled out.
  std::optional<Listed> best_of_shortlist() {
    const std::vector<std::uint32_t>& list = decoder_.model_->shortlists.find(scratch_.ranking.problem_features());
    std::vector<Ranked>& ranked = scratch_.shortlist;
    ranked.clear();
    for (const std::uint32_t position : list) {
      const ListedConfiguration& listed = decoder_.listed_[position];
      __builtin_prefetch(listed.configuration.data());
      __builtin_prefetch(listed.resources.data());
      ranked.push_back({&listed});
    }
    scratch_.ranking.score(ranked, true, network_, 0);
    sort_best_first(ranked);
    if (ranked.empty() || !restrictions_.allows(ranked[0].candidate->configuration) || !is_valid(*ranked[0].candidate))
      return std::nullopt;
    const bool is_whole = list.size() == decoder_.listed_.size();
    return Listed{scored(ranked, 0), ranked[0].candidate,
                  is_whole || static_cast<float>(ranked.size()) >= min_valid_part * static_cast<float>(list.size())};
  }

  // The first `count` of the beam. Each has been checked against every rule, and the evaluator is left at the best.
  std::vector<Scored> search(const SearchSettings& settings, std::size_t count) {
    if (count > 1 && !tree().is_exact()) take_more_care();
    scratch_.tokens.resize(decoder_.model_->weights.encoder.front().inputs());
    decoder_.featurizer_.tokens(evaluator_.slots(), scratch_.tokens.data());
    for (;;) {
      network_.encode(scratch_.tokens);
      std::vector<Ranked>& ranked = scratch_.search.run(spec_, decoder_.symbols_, tree(), network_, settings);
      if (settings.use_scorer) scratch_.ranking.score(ranked, !tree().is_exact(), network_, settings.decoder_weight);
      sort_best_first(ranked);
      if (ranked.empty() && tree().is_exact() && std::exchange(prunes_, false)) {
        evaluator_.set_pruning(false);
        tree_.reset();
      } else if (auto best = first_valid(ranked, count)) {
        return std::move(*best);
      } else {
        take_more_care();
      }
    }
  }

  // The evaluator is left at it.
  std::optional<Scored> best(const SearchSettings& settings, bool tries_shortlist) {
    std::optional<Listed> listed = tries_shortlist ? best_of_shortlist() : std::nullopt;
    if (listed && listed->suffices) return std::move(listed->best);
    std::vector<Scored> found = search(settings, 1);
    if (listed && (found.empty() || found.front().score < listed->best.score) && is_valid(*listed->candidate))
      return std::move(listed->best);
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
  }

  // Whether the mask lets this configuration through. If so, the evaluator is left at it.
  bool admits(const Configuration& configuration) {
    const std::optional<Tree::Position> leaf = find_leaf(tree(), configuration);
    return leaf && is_valid(tree().at(*leaf));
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
                                                             !decoder_.featurizer_.is_in_range(evaluator_.slots())});
  }

 private:
  Tree& tree() {
    if (!tree_) tree_ = decoder_.space().tree(evaluator_, restrictions_);
    return *tree_;
  }

  Scored scored(const std::vector<Ranked>& ranked, std::size_t i) const {
    Scored result{ranked[i].candidate->configuration, ranked[i].score, {}};
    const SearchSettings& search = decoder_.model_->search;
    if (search.use_scorer)
      result.expected_share = search.reachable_share * expected_share(ranked, i, search.uncertainty_scale);
    return result;
  }

  void take_more_care() {
    restrictions_.care = tree().is_exact() ? Care::thorough : Care::exact;
    tree_.reset();
  }

  // Nothing if the mask was too lax for this problem.
  std::optional<std::vector<Scored>> first_valid(const std::vector<Ranked>& ranked, std::size_t count) {
    float mass = 0;
    for (const Ranked& each : ranked) mass += std::exp(each.log_probability);
    if (!tree().is_exact() && mass < min_valid_mass) return std::nullopt;
    std::vector<Scored> best(std::min(count, ranked.size()));
    for (std::size_t i = best.size(); i-- > 0;) {
      if (!is_valid(*ranked[i].candidate) && restrictions_.care != Care::thorough) return std::nullopt;
      best[i] = scored(ranked, i);
    }
    return best;
  }

  bool is_valid(const ListedConfiguration& listed) {
    return decoder_.launch_code_.check(evaluator_, listed.configuration, listed.resources);
  }

  const Decoder& decoder_;
  const Spec& spec_;
  Scratch& scratch_;
  Evaluator& evaluator_;
  Network& network_;
  Restrictions restrictions_;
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
      launch_code_(*model_->spec),
      number_(++decoders_made) {
  if (!model_->shortlists.vertices.empty() && has_same_limits(device_, model_device()))
    listed_ = model_->listed_for(device_);
}

const Space& Decoder::space() const {
  if (!lazy_->is_built) {
    const std::lock_guard lock(lazy_->mutex);
    if (!lazy_->space) lazy_->space = model_->space_for(device_);
    lazy_->is_built = true;
  }
  return *lazy_->space;
}

std::vector<Decoder::Scored> Decoder::rank(const Problem& problem, const PredictOptions& options,
                                           const SearchSettings& search, Network* network) const {
  return Run(*this, problem, options, network).search(search, search.beam);
}

const Configuration* Decoder::leader_of(const Problem& problem) const {
  if (!was_measured_here_ || device_index_ >= model_->leaders.size()) return nullptr;
  const auto& leaders = model_->leaders[device_index_];
  const auto leader = leaders.empty() ? leaders.end() : leaders.find(problem_hash(*model_->spec, problem));
  return leader == leaders.end() ? nullptr : &leader->second;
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
  } else if (std::optional<Scored> best = run.best(search, !listed_.empty() && options.beam == 0)) {
    details = run.describe(std::move(best->configuration), Source::predicted);
    if (const Configuration* leader = leader_of(problem); leader != nullptr && run.admits(*leader))
      details = run.describe(*leader, Source::predicted);
    details->expected_share = best->expected_share;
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
