#include "model/fit_ranker.hpp"
#include "model/torch/torch_network.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/files.hpp"
#include "tuner/trainer/trainer.hpp"

namespace foretune::tuner {
namespace {

constexpr std::uint64_t max_rows_bytes = std::uint64_t{8} << 30;

FeatureTable feature_table_of(const Document& job) {
  FeatureTable table;
  for (const Document& name : job["features"].items()) table.features.push_back(name.text());
  for (const Document& length : job["lengths"].items()) table.lengths.push_back(length.integer());
  for (const Document& count : job["repeats"].items()) table.repeats.push_back(count.integer());
  table.rows = vector_from_bytes<float>(read_file(job["rows"].text(), max_rows_bytes));
  return table;
}

}  // namespace

Document train_rankers_here(const Document& jobs, const Monitor& monitor) {
  const auto count = static_cast<double>(jobs.items().size());
  double finished = 0;
  for (const Document& job : jobs.items()) {
    std::vector<std::string> assignments;
    for (const Document& assignment : job["set"].items()) assignments.push_back(assignment.text());
    TrainSettings settings;
    settings.set(assignments);
    const bool is_prior = job["is_prior"].boolean();
    settings.whitens = !is_prior;
    const auto report = [&](double done, double) {
      monitor.progress({"training", (finished + done) / count, job["out"].text()});
    };
    Ranker ranker = fit_ranker(feature_table_of(job), settings, report,
                               is_prior ? ScorerGradient(add_scorer_gradient) : ScorerGradient());
    ranker.notes = job["notes"];
    publish_file(job["out"].text(), encode_ranker(ranker));
    ++finished;
  }
  return Document::table();
}

}  // namespace foretune::tuner
