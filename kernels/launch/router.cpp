#include "kernels/launch/router.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/launch/background.hpp"
#include "kernels/launch/trial.hpp"
#include "predictor/appraiser.hpp"
#include "predictor/base/text.hpp"
#include "predictor/choice_details.hpp"
#include "predictor/field_cache.hpp"

namespace foretune {
namespace {

// A substitute serves only until a binary is compiled, and saves the vendor's library from planning the problem.
constexpr double min_substitute_share = 0.5;
// The least that one more kernel is taken to add to a stream's time.
constexpr double extra_launch_us = 1.5;

std::string first_line_of(const std::exception& error) { return std::string(split(error.what(), '\n').front()); }

// Configurations that differ only in the kernel's arguments mostly share their binaries.
Configuration compiled_part(const Spec& spec, Configuration configuration) {
  for (std::size_t i = 0; i < configuration.size(); ++i) {
    if (spec.parameters[i].passing == Parameter::Passing::argument) configuration[i] = absent;
  }
  return configuration;
}

}  // namespace

class Router::ForContext {
 public:
  ForContext(const Router& router, const Predictor& predictor)
      : kernel_(router.runner_.kernel()),
        runner_(router.runner_),
        predictor_(predictor),
        appraiser_(predictor),
        evaluator_(*kernel_.spec, predictor_.device()) {
    evaluator_.set_pruning(false);
    const Device& device = predictor.device();
    if (!device.same_hardware(predictor.model_device())) {
      why_no_model_ = concat("no model was measured on ", device.name);
    } else if (predictor.model().vendor.name.empty() && device.architecture != router.trusted_architecture_) {
      why_no_model_ = concat("the model for ", device.name, " has no times of the vendor's library");
    }
  }

  bool serves(const Predictor& predictor) const { return &predictor.model() == &predictor_.model(); }

  std::shared_ptr<const Route> route(std::span<const Field> fields, const RouteTerms& terms, Stream stream) {
    const auto entry = entries_[terms.deterministic ? 1 : 0].get(fields, [] { return std::make_shared<Entry>(); });
    const std::lock_guard lock(entry->mutex);
    if (entry->route && entry->awaited.empty()) return entry->route;
    const bool waits = terms.waits || terms.deterministic || is_capturing(stream);
    const auto is_ready = [](const auto& binary) {
      return binary.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };
    try {
      if (!entry->route) entry->route = std::make_shared<const Route>(begin(fields, terms, waits, *entry));
      if (!entry->awaited.empty() && (waits || std::ranges::all_of(entry->awaited, is_ready)))
        entry->route = std::make_shared<const Route>(finish(fields, *entry));
    } catch (const std::exception& error) {
      entry->awaited.clear();
      entry->route = std::make_shared<const Route>(Route{Route::Kind::failed, first_line_of(error)});
    }
    return entry->route;
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<const Route> route;
    /// The route once the awaited binaries are in the cache.
    Route wanted{Route::Kind::own, "not compared, since the model has no times of the vendor's library"};
    std::vector<std::shared_future<void>> awaited;
  };

  Route begin(std::span<const Field> fields, const RouteTerms& terms, bool waits, Entry& entry) {
    if (!why_no_model_.empty()) return {Route::Kind::no_model, why_no_model_};
    Choice choice;
    try {
      choice = predictor_.predict(fields, {.pinned = {}, .deterministic = terms.deterministic});
    } catch (const InputError& error) {
      return {Route::Kind::refused, first_line_of(error)};
    }
    if (choice.outside_training_range() || choice.source() == Source::fallback)
      return {Route::Kind::outside_training_range, "the model was trained on nothing like it"};
    const Problem problem = bind_problem(*predictor_.model().spec, fields);
    if (const auto expected = appraiser_.rivalry(problem, choice)) {
      const double speedup = (expected->vendor_us + extra_us(terms)) / expected->own_us;
      entry.wanted.reason = concat("foretune is expected to have ", std::llround(100 * speedup), "% of ",
                                   predictor_.model().vendor.name, "'s speed");
      if (speedup < 1) return {Route::Kind::vendor_is_faster, entry.wanted.reason};
    }
    if (terms.deterministic) entry.wanted.pinned = choice.configuration();
    if (waits) return finish(fields, entry);

    const std::int64_t architecture = predictor_.device().architecture;
    for (const Unit& unit : missing(fields, choice.configuration()).value_or(std::vector<Unit>())) {
      const SourceFile& source = kernel_.sources.at(unit.source);
      if (!find_compiled(source, unit, architecture))
        entry.awaited.push_back(compile_in_background(source, unit, architecture));
    }
    return entry.awaited.empty() ? finish(fields, entry) : substitute(fields, problem, choice);
  }

  double extra_us(const RouteTerms& terms) const {
    const double bytes_per_us = 1000.0 * static_cast<double>(predictor_.device().bandwidth_gb_per_s);
    return extra_launch_us * static_cast<double>(terms.extra_launches) +
           (bytes_per_us > 0 ? static_cast<double>(terms.extra_bytes) / bytes_per_us : 0);
  }

  Route finish(std::span<const Field> fields, Entry& entry) {
    entry.awaited.clear();  // the runner compiles what is not in the cache, so no call waits for the queue
    const Choice choice = runner_.prepare(fields, entry.wanted.pinned);
    const std::vector<Unit> units = missing(fields, choice.configuration()).value_or(std::vector<Unit>());
    const std::lock_guard lock(mutex_);
    used_.insert(compiled_part(*kernel_.spec, choice.details().configuration));
    for (const Unit& unit : units) loaded_.insert(unit.label());
    return entry.wanted;
  }

  Route substitute(std::span<const Field> fields, const Problem& problem, const Choice& choice) {
    const Spec& spec = *choice.details().spec;
    std::unique_lock lock(mutex_);
    const std::set<Configuration> used = used_;
    lock.unlock();
    const auto may_be_loaded = [&](const Configuration& each) { return used.contains(compiled_part(spec, each)); };
    for (const Configuration& other : appraiser_.runners_up(problem, choice, min_substitute_share, may_be_loaded)) {
      Record pinned = to_record(spec, other);
      if (const auto units = missing(fields, pinned); !units || !units->empty()) continue;
      try {
        runner_.prepare(fields, pinned);
        return {Route::Kind::substitute, "a substitute ran while its binary was compiling", std::move(pinned)};
      } catch (const InputError&) {
        continue;  // it breaks a rule that depends on its registers
      }
    }
    return {Route::Kind::compiling, "its binary was compiling"};
  }

  // The units that are not known to be loaded. Nothing if the configuration breaks a rule.
  std::optional<std::vector<Unit>> missing(std::span<const Field> fields, const Record& configuration) {
    const std::lock_guard lock(mutex_);
    evaluator_.set_problem(bind_problem(*kernel_.spec, fields));
    if (!evaluator_.bind(configuration, true) || evaluator_.broken_rule() != nullptr) return std::nullopt;
    std::vector<Unit> units = units_of(kernel_, evaluator_);
    std::erase_if(units, [&](const Unit& unit) { return loaded_.contains(unit.label()); });
    return units;
  }

  const Kernel& kernel_;
  const Runner& runner_;
  Predictor predictor_;
  Appraiser appraiser_;
  std::string why_no_model_;
  /// The second has those of deterministic calls.
  std::array<FieldCache<std::shared_ptr<Entry>>, 2> entries_;

  /// For the members below.
  std::mutex mutex_;
  Evaluator evaluator_;
  /// The compiled part of each configuration that has been prepared, and its units.
  std::set<Configuration> used_;
  std::set<std::string> loaded_;
};

std::shared_ptr<const Route> Router::route(std::span<const Field> problem, const RouteTerms& terms, Stream stream) {
  const Predictor predictor = runner_.predictor();
  std::unique_lock lock(mutex_);
  std::shared_ptr<ForContext>& known = contexts_[current_context()];
  if (!known || !known->serves(predictor)) known = std::make_shared<ForContext>(*this, predictor);
  const std::shared_ptr<ForContext> context = known;
  lock.unlock();
  return context->route(problem, terms, stream);
}

}  // namespace foretune
