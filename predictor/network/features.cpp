#include "predictor/network/features.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "foretune/error.hpp"
#include "predictor/base/device_properties.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Far outside the training range a network's answer is noise, so inputs stop here.
constexpr float max_deviations = 6;

// For x >= 1, within 1e-5. Faster than the C library's, and the same in every one.
float fast_log2(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  const auto mantissa = std::bit_cast<float>((bits & 0x007FFFFFU) | 0x3F800000U);
  const float t = (mantissa - 1) / (mantissa + 1);
  const float t2 = t * t;
  // log2(m) = 2 atanh(t) / ln 2
  return static_cast<float>(static_cast<int>(bits >> 23) - 127) +
         t * (2.88539008F + t2 * (0.96179669F + t2 * (0.57707802F + t2 * (0.41219858F + t2 * 0.35F))));
}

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

}  // namespace

float Scaling::logarithm(double x) const {
  const float magnitude = fast_log2(1 + static_cast<float>(std::min(std::abs(x) / unit, 1e30)));
  return x < 0 ? -magnitude : magnitude;
}

float Scaling::operator()(double x) const {
  return std::clamp((logarithm(x) - mean) * inverse_deviation, -max_deviations, max_deviations);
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
    : spec_(&spec), encoding_(&encoding), device_index_(device_index) {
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
  for (const CandidateFeature& feature : encoding.candidate_features) {
    candidate_nodes_.push_back(node_named(spec.candidate_features, feature.name, spec));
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

void Featurizer::candidate(const Slot* slots, float* out) const {
  for (std::size_t i = 0; i < candidate_nodes_.size(); ++i) {
    const Node node = candidate_nodes_[i];
    out[i] = encoding_->candidate_features[i].scaling(number_of(spec_->program[node].kind, slots[node]));
  }
}

}  // namespace foretune
