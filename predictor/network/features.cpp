#include "predictor/network/features.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <iterator>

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

// Which parameters apply differs from candidate to candidate, so a branch on that would often be mispredicted.
void write_symbols(const std::vector<std::uint32_t>& first_symbols, const Configuration& configuration,
                   std::uint32_t* out) {
  for (std::size_t level = 0; level < first_symbols.size(); ++level) {
    const auto is_missing = static_cast<std::uint32_t>(configuration[level] == absent) |
                            static_cast<std::uint32_t>(first_symbols[level] == no_symbol);
    *out = (first_symbols[level] + configuration[level]) | (0 - is_missing);
    out += 1 - is_missing;
  }
}

Node node_named(const std::vector<NamedNode>& nodes, const std::string& name, const Spec& spec) {
  if (const auto index = index_named(nodes, name)) return nodes[*index].node;
  throw InputError(concat("the model reads ", quote(name), ", which the spec of ", spec.name, " does not have"));
}

std::vector<Node> feature_nodes(const Spec& spec, const Encoding& encoding) {
  const std::vector<NamedNode> sources = candidate_sources(spec);
  std::vector<Node> nodes;
  for (const CandidateFeature& feature : encoding.candidate_features)
    nodes.push_back(node_named(sources, feature.name, spec));
  return nodes;
}

std::size_t own_width_of(const Spec& spec, const std::vector<Node>& features) {
  std::size_t width = features.size();
  while (width > 0 && spec.program[features[width - 1]].level == 0) --width;
  return width;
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
    if (field.is_read()) sources.push_back({field.name, field.node});
  }
  for (const NamedNode& feature : spec.problem_features) sources.push_back({"feature " + feature.name, feature.node});
  for (std::size_t i = 0; i < device_properties.size(); ++i)
    sources.push_back({concat("device.", device_properties[i].name), spec.device[i]});
  return sources;
}

std::vector<Node> token_nodes(const Spec& spec, const Encoding& encoding) {
  const std::vector<NamedNode> sources = token_sources(spec);
  std::vector<Node> nodes;
  for (const Token& token : encoding.tokens) {
    nodes.push_back(node_named(sources, token.name, spec));
    if (spec.program[nodes.back()].kind != token.kind)
      throw InputError(concat("the model reads ", quote(token.name), " as another kind of value"));
  }
  return nodes;
}

std::size_t shared_width(const Spec& spec, const Encoding& encoding) {
  return encoding.candidate_width() - own_width_of(spec, feature_nodes(spec, encoding));
}

Featurizer::Featurizer(const Spec& spec, const Encoding& encoding, const Device& device, std::size_t device_index)
    : spec_(&spec),
      encoding_(&encoding),
      device_index_(device_index),
      features_(feature_nodes(spec, encoding)),
      own_width_(own_width_of(spec, features_)) {
  for (const Specialised& specialised : Specialised::all_of(spec))
    schedules_.push_back({sieve(specialised, true), sieve(specialised, false)});
  const Symbols symbols(spec);
  for (std::size_t level = 0; level < spec.parameters.size(); ++level)
    first_symbols_.push_back(symbol_of(spec, symbols, level, 0));
  for (const Node node : token_nodes(spec, encoding)) {
    const Token& token = encoding.tokens[inputs_.size()];
    Input& input = inputs_.emplace_back();
    input.node = node;
    input.is_field = index_named(spec.fields, token.name).has_value();
    for (std::size_t i = 0; i < device_properties.size(); ++i) {
      if (input.node == spec.device[i]) input.fixed = device.*device_properties[i].member;
    }
    for (const std::string& word : token.words) input.words.push_back(spec.program.find_word(word).value_or(-1));
  }
}

bool Featurizer::is_in_range(const Slot* slots) const {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Token& token = encoding_->tokens[i];
    const Input& input = inputs_[i];
    if (token.kind == Kind::word) {
      if (std::ranges::find(input.words, slots[input.node]) == input.words.end()) return false;
    } else if (input.is_field) {
      const double number = number_of(token.kind, slots[input.node]);
      if (number < token.min || number > token.max) return false;
    }
  }
  return true;
}

void Featurizer::tokens(const Slot* slots, float* out) const {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Token& token = encoding_->tokens[i];
    const Input& input = inputs_[i];
    const Slot slot = input.fixed.value_or(slots[input.node]);
    if (token.kind == Kind::word) {
      for (std::size_t word = 0; word < token.width(); ++word) *out++ = input.words[word] == slot ? 1 : 0;
    } else if (!token.knots.empty()) {
      out = write_number(token, slot, out);
    }
  }
  for (std::size_t device = 0; device < encoding_->devices; ++device) *out++ = device == device_index_ ? 1 : 0;
}

void Featurizer::shared_features(const Slot* slots, ScorerInputs& inputs) const {
  inputs.shared.resize(encoding_->candidate_width() - own_width_);
  float* out = inputs.shared.data();
  for (std::size_t i = own_width_; i < features_.size(); ++i)
    *out++ =
        encoding_->candidate_features[i].scaling(number_of(spec_->program[features_[i]].kind, slots[features_[i]]));
  for (std::size_t device = 0; device < encoding_->devices; ++device) *out++ = device == device_index_ ? 1 : 0;
}

Featurizer::Sieve Featurizer::sieve(const Specialised& specialised, bool is_gate) const {
  std::vector<const Rule*> rules;
  std::vector<Node> outputs;
  for (const Rule& rule : spec_->rules) {
    const Program::Info& info = spec_->program[rule.holds];
    if (!info.per_problem || info.level == 0 || rule.origin > Rule::Origin::pruning) continue;
    if (specialised.known(rule.holds).value_or(0) != 0 || specialised.varies(rule.holds) == is_gate) continue;
    rules.push_back(&rule);
    outputs.push_back(rule.holds);
  }
  if (!is_gate) std::ranges::copy(std::span(features_).first(own_width_), std::back_inserter(outputs));
  return {std::move(rules), LaneProgram(*spec_, specialised, outputs)};
}

std::array<int, lane_count> Featurizer::Sieve::broken(const Evaluator& evaluator, const Floats& registers) const {
  std::array<int, lane_count> result{};
  for (std::size_t i = 0; i < rules.size(); ++i) {
    if (!evaluator.counts(*rules[i])) continue;
    const float* holds = lanes.output(registers, i);
    for (std::size_t lane = 0; lane < lane_count; ++lane) result[lane] |= holds[lane] == 0 ? 1 : 0;
  }
  return result;
}

void Featurizer::add_candidates(const Schedule& schedule, const Evaluator& evaluator,
                                std::span<const ListedConfiguration* const> some, std::size_t first_position,
                                ScorerInputs& inputs, std::vector<std::uint32_t>* kept) const {
  thread_local Floats registers;
  thread_local Floats scaled_lanes;
  const VectorCode& code = supported_vector_code().front();
  const auto& [gate, own] = schedule;
  if (kept != nullptr && !gate.rules.empty()) {
    gate.lanes.set_problem(code, evaluator.slots(), 1, registers);
    gate.lanes.run(code, some.first(1), registers);
    if (gate.broken(evaluator, registers).front() != 0) return;
  }
  const std::size_t levels = first_symbols_.size();
  float* const scaled = at_least(scaled_lanes, own_width_ * lane_count);
  own.lanes.set_problem(code, evaluator.slots(), std::min(lane_count, some.size()), registers);
  for (std::size_t first = 0; first < some.size(); first += lane_count) {
    const std::size_t count = std::min(lane_count, some.size() - first);
    own.lanes.run(code, some.subspan(first, count), registers);
    const auto broken = kept != nullptr ? own.broken(evaluator, registers) : std::array<int, lane_count>{};
    if (std::ranges::none_of(std::span(broken).first(count), std::logical_not())) continue;
    for (std::size_t i = 0; i < own_width_; ++i) {
      code.scale(own.lanes.output(registers, own.rules.size() + i), count, encoding_->candidate_features[i].scaling,
                 scaled + i * lane_count);
    }
    for (std::size_t lane = 0; lane < count; ++lane) {
      if (broken[lane] != 0) continue;
      if (kept != nullptr) kept->push_back(static_cast<std::uint32_t>(first_position + first + lane));
      float* row = inputs.own.data() + inputs.count * own_width_;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < own_width_; ++i) row[i] = scaled[i * lane_count + lane];
      write_symbols(first_symbols_, some[first + lane]->configuration, inputs.symbols.data() + inputs.count * levels);
      ++inputs.count;
    }
  }
}

void Featurizer::candidates(const Evaluator& evaluator, std::span<const ListedConfiguration* const> all,
                            ScorerInputs& inputs, std::vector<std::uint32_t>* kept) const {
  inputs.count = 0;
  inputs.own.resize(all.size() * own_width_);
  inputs.symbols.assign(all.size() * first_symbols_.size(), no_symbol);
  if (kept != nullptr) kept->clear();
  const auto schedule_at = [&](std::size_t i) {
    return Specialised::index_of(all[i]->configuration, schedules_.size());
  };
  for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
    while (end < all.size() && schedule_at(end) == schedule_at(first)) ++end;
    add_candidates(schedules_[schedule_at(first)], evaluator, all.subspan(first, end - first), first, inputs, kept);
  }
  inputs.own.resize(inputs.count * own_width_);
  inputs.symbols.resize(inputs.count * first_symbols_.size());
}

}  // namespace foretune
