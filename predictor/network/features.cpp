#include "predictor/network/features.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "foretune/error.hpp"
#include "predictor/base/device_properties.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

float* write_number(const Token& token, Slot slot, float* out) {
  const float x = token.scaling(number_of(token.kind, slot));
  *out++ = x;
  for (std::size_t i = 1; i < token.knots.size(); ++i) {
    *out++ = std::clamp((x - token.knots[i - 1]) / (token.knots[i] - token.knots[i - 1]), 0.0F, 1.0F);
  }
  if (token.kind != Kind::integer) return out;
  const int twos = std::countr_zero(static_cast<std::uint64_t>(slot));
  for (int power = 1; power < static_cast<int>(Token::divisibility_width); ++power) *out++ = twos >= power ? 1 : 0;
  *out++ = slot % 3 == 0 ? 1 : 0;
  return out;
}

Node node_named(const std::vector<NamedNode>& nodes, const std::string& name, const Spec& spec) {
  if (const auto index = index_named(nodes, name)) return nodes[*index].node;
  throw InputError(concat("the model reads ", quote(name), ", which the spec of ", spec.name, " does not have"));
}

std::vector<const Rule*> sifting_rules(const Spec& spec) {
  std::vector<const Rule*> rules;
  for (const Rule& rule : spec.rules) {
    const Program::Info& info = spec.program[rule.holds];
    if (info.per_problem && info.level > 0 && rule.origin <= Rule::Origin::pruning) rules.push_back(&rule);
  }
  return rules;
}

std::vector<Node> lane_outputs(const Spec& spec, const Encoding& encoding, const std::vector<const Rule*>& rules) {
  const std::vector<NamedNode> sources = candidate_sources(spec);
  std::vector<Node> nodes;
  for (const CandidateFeature& feature : encoding.candidate_features)
    nodes.push_back(node_named(sources, feature.name, spec));
  for (const Rule* rule : rules) nodes.push_back(rule->holds);
  return nodes;
}

}  // namespace

std::vector<NamedNode> candidate_sources(const Spec& spec) {
  std::vector<NamedNode> sources = spec.candidate_features;
  sources.insert(sources.end(), spec.problem_features.begin(), spec.problem_features.end());
  sources.insert(sources.end(), spec.field_features.begin(), spec.field_features.end());
  return sources;
}

std::size_t Token::width() const {
  if (kind == Kind::word) return words.size() > 1 ? words.size() : 0;
  return knots.empty() ? 0 : knots.size() + (kind == Kind::integer ? divisibility_width : 0);
}

std::size_t Encoding::problem_width() const {
  std::size_t width = devices;
  for (const Token& token : tokens) width += token.width();
  return width;
}

std::vector<NamedNode> token_sources(const Spec& spec) {
  std::vector<NamedNode> sources;
  for (const ProblemField& field : spec.fields) {
    if (!field.hidden) sources.push_back({field.name, field.node});
  }
  for (const NamedNode& feature : spec.problem_features) sources.push_back({"feature " + feature.name, feature.node});
  for (std::size_t i = 0; i < device_properties.size(); ++i)
    sources.push_back({concat("device.", device_properties[i].name), spec.device[i]});
  return sources;
}

Featurizer::Featurizer(const Spec& spec, const Encoding& encoding, const Device& device, std::size_t device_index)
    : spec_(&spec),
      encoding_(&encoding),
      device_index_(device_index),
      rules_(sifting_rules(spec)),
      lanes_(spec, lane_outputs(spec, encoding, rules_)) {
  const std::vector<NamedNode> sources = token_sources(spec);
  for (const Token& token : encoding.tokens) {
    Input& input = inputs_.emplace_back();
    input.node = node_named(sources, token.name, spec);
    if (spec.program[input.node].kind != token.kind)
      throw InputError(concat("the model reads ", quote(token.name), " as another kind of value"));
    input.is_field = index_named(spec.fields, token.name).has_value();
    for (std::size_t i = 0; i < device_properties.size(); ++i) {
      if (input.node == spec.device[i]) input.fixed = device.*device_properties[i].member;
    }
    for (const std::string& word : token.words) input.words.push_back(spec.program.find_word(word).value_or(-1));
  }
}

bool Featurizer::problem(const Slot* slots, float* out) const {
  bool in_range = true;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Token& token = encoding_->tokens[i];
    const Input& input = inputs_[i];
    const Slot slot = input.fixed.value_or(slots[input.node]);
    if (token.kind == Kind::word) {
      in_range = in_range && std::find(input.words.begin(), input.words.end(), slot) != input.words.end();
      for (std::size_t word = 0; word < token.width(); ++word) *out++ = input.words[word] == slot ? 1 : 0;
      continue;
    }
    const double number = number_of(token.kind, slot);
    if (input.is_field && (number < token.min || number > token.max)) in_range = false;
    if (!token.knots.empty()) out = write_number(token, slot, out);
  }
  for (std::size_t device = 0; device < encoding_->devices; ++device) *out++ = device == device_index_ ? 1 : 0;
  return in_range;
}

void Featurizer::candidates(const Evaluator& evaluator, std::span<const ListedConfiguration* const> all,
                            std::vector<float>& rows, std::vector<std::uint32_t>* kept) const {
  thread_local Floats registers;
  thread_local Floats scaled;
  const VectorCode& code = supported_vector_code().front();
  const std::size_t width = encoding_->candidate_features.size();
  scaled.resize(width * lane_count);
  for (std::size_t first = 0; first < all.size(); first += lane_count) {
    const std::size_t count = std::min(lane_count, all.size() - first);
    lanes_.run(code, evaluator.slots(), all.subspan(first, count), registers);
    for (std::size_t i = 0; i < width; ++i)
      code.scale(lanes_.output(registers, i), encoding_->candidate_features[i].scaling, scaled.data() + i * lane_count);
    std::array<int, lane_count> broken{};
    for (std::size_t i = 0; kept != nullptr && i < rules_.size(); ++i) {
      if (!evaluator.counts(*rules_[i])) continue;
      const float* holds = lanes_.output(registers, width + i);
      for (std::size_t lane = 0; lane < lane_count; ++lane) broken[lane] |= holds[lane] == 0 ? 1 : 0;
    }
    for (std::size_t lane = 0; lane < count; ++lane) {
      if (broken[lane] != 0) continue;
      if (kept != nullptr) kept->push_back(static_cast<std::uint32_t>(first + lane));
      rows.resize(rows.size() + encoding_->candidate_width());
      float* row = rows.data() + rows.size() - encoding_->candidate_width();
      if (device_index_ < encoding_->devices) row[width + device_index_] = 1;
      for (std::size_t i = 0; i < width; ++i) row[i] = scaled[i * lane_count + lane];
    }
  }
}

}  // namespace foretune
