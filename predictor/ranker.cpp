#include "predictor/ranker.hpp"

#include <algorithm>

#include "foretune/error.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/sealed_file.hpp"
#include "predictor/base/text.hpp"
#include "predictor/model.hpp"
#include "predictor/network/network_codec.hpp"

namespace foretune {
namespace {

constexpr Seal ranker_seal{"FTRANKER", 1};

Ranker::Feature feature_from(const Document::Member& member) {
  const auto number = [&](const char* name) { return static_cast<float>(member.value[name].real()); };
  if (!(number("min") <= number("max"))) throw InputError("a feature has no range");
  return {member.name, number("min"), number("max"), number("mean"), number("inverse_deviation")};
}

}  // namespace

ScorerInputs Ranker::inputs_for(std::span<const float> rows) const {
  if (rows.empty() || rows.size() % features.size() != 0)
    throw InputError(concat(rows.size(), " numbers are not rows of ", features.size(), " features"));
  ScorerInputs inputs;
  inputs.count = rows.size() / features.size();
  inputs.own.reserve(rows.size());
  for (const float value : rows) {
    const Feature& feature = features[inputs.own.size() % features.size()];
    const float known = std::isnan(value) ? feature.mean : std::clamp(value, feature.min, feature.max);
    inputs.own.push_back((known - feature.mean) * feature.inverse_deviation);
  }
  return inputs;
}

std::vector<float> Ranker::score(std::span<const float> rows) const {
  const ScorerInputs inputs = inputs_for(rows);
  std::vector<float> scores(inputs.count);
  std::vector<Network::Opinion> opinions(inputs.count);
  NativeNetwork network;
  for (const Weights& scorer : scorers) {
    network.use(scorer);
    network.score(inputs, opinions);
    for (std::size_t i = 0; i < scores.size(); ++i) scores[i] += opinions[i].score / static_cast<float>(scorers.size());
  }
  return scores;
}

std::string encode_ranker(const Ranker& ranker) {
  Document::Table features;
  for (const auto& [name, min, max, mean, inverse_deviation] : ranker.features) {
    features.push_back(
        {name,
         Document::table({{"min", min}, {"max", max}, {"mean", mean}, {"inverse_deviation", inverse_deviation}})});
  }
  Document::Array scorers;
  for (const Weights& scorer : ranker.scorers) scorers.push_back(to_document(scorer));
  return ranker_seal.around(Document::table({{"features", features}, {"scorers", scorers}, {"notes", ranker.notes}}));
}

Ranker read_ranker(const std::filesystem::path& path) {
  Ranker ranker;
  ranker_seal.open(read_file(path, max_model_bytes), path.string(), [&](const Document& document) {
    for (const Document::Member& member : document["features"].members())
      ranker.features.push_back(feature_from(member));
    for (const Document& scorer : document["scorers"].items())
      ranker.scorers.push_back(scorer_from_document(scorer, ranker.features.size()));
    if (ranker.features.empty() || ranker.scorers.empty()) throw InputError("it has no feature, or no scorer");
    ranker.notes = document["notes"];
  });
  return ranker;
}

}  // namespace foretune
