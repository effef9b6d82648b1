// Turns a problem, a device and a candidate into the network's inputs. Training and prediction both use this.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "foretune/device.hpp"
#include "predictor/network/lanes.hpp"
#include "predictor/network/network.hpp"

namespace foretune {

/// One token of the encoder's input: a problem field, a derived feature or a device property.
///
/// A number becomes its scaled logarithm and a piecewise-linear code of that; an integer adds whether 2, 4, ... 256 and
/// 3 divide it. A word is one-hot.
struct Token {
  static constexpr std::size_t divisibility_width = 9;

  /// A field's name, "feature <name>" or "device.<property>".
  std::string name;
  Kind kind = Kind::integer;
  Scaling scaling;
  /// Rising, in the scaled logarithm. The code has one entry for each gap.
  std::vector<float> knots;
  std::vector<std::string> words;
  /// The range seen in training.
  double min = 0;
  double max = 0;

  /// 0 for a token that never varied in training, which is kept only to know the range.
  std::size_t width() const;
};

struct CandidateFeature {
  std::string name;
  Scaling scaling;
};

/// What training learnt about the inputs.
struct Encoding {
  std::vector<Token> tokens;
  /// The number of devices, if there are several: the last token is a one-hot code of the device.
  std::size_t devices = 0;
  std::vector<CandidateFeature> candidate_features;

  std::size_t problem_width() const;
  /// The code of the device follows a candidate's features too.
  std::size_t candidate_width() const { return candidate_features.size() + devices; }
};

/// Every token that a spec offers, with the node that gives its value.
std::vector<NamedNode> token_sources(const Spec& spec);
/// Every feature that a spec offers the scorer.
std::vector<NamedNode> candidate_sources(const Spec& spec);
/// The node of each token. Throws InputError if the spec lacks one, or has it as another kind of value.
std::vector<Node> token_nodes(const Spec& spec, const Encoding& encoding);
/// How many of the scorer's inputs depend on the problem and the device alone. Throws InputError if the spec lacks one
/// of the scorer's features.
std::size_t shared_width(const Spec& spec, const Encoding& encoding);
/// A slot as a number; 0 if it is poisoned.
inline double number_of(Kind kind, Slot slot) {
  return slot == poison ? 0 : kind == Kind::real ? real_of(slot) : static_cast<double>(slot);
}

class Featurizer {
 public:
  /// `device` is one of the model's own, at `device_index`, so that an unknown GPU never makes the network extrapolate.
  /// Throws InputError if the spec lacks a token or feature. The spec and the encoding must outlive the featurizer.
  Featurizer(const Spec& spec, const Encoding& encoding, const Device& device, std::size_t device_index);

  /// Whether every field lies in the range seen in training.
  bool is_in_range(const Slot* slots) const;
  /// Writes the encoder's `problem_width()` inputs.
  void tokens(const Slot* slots, float* out) const;
  /// Sets the scorer's inputs that depend on the problem alone.
  void shared_features(const Slot* slots, ScorerInputs& inputs) const;
  /// Sets the scorer's other inputs. With `kept`, leaves out the candidates that break a rule, and lists the positions
  /// of the others there.
  void candidates(const Evaluator& evaluator, std::span<const ListedConfiguration* const> all, ScorerInputs& inputs,
                  std::vector<std::uint32_t>* kept = nullptr) const;

 private:
  struct Input {
    Node node = 0;
    bool is_field = false;
    /// For a device property.
    std::optional<Slot> fixed;
    std::vector<Slot> words;
  };

  /// Rules, and the lanes that decide them.
  struct Sieve {
    std::vector<const Rule*> rules;
    /// The rules are its first outputs.
    LaneProgram lanes;

    /// Whether each lane breaks a rule, once the lanes have run.
    std::array<int, lane_count> broken(const Evaluator& evaluator, const Floats& registers) const;
  };
  struct Schedule {
    /// The rules that all of the schedule's candidates obey or break together.
    Sieve gate;
    /// The other rules that depend on the problem, and then a candidate's own features.
    Sieve own;
  };

  Sieve sieve(const Specialised& specialised, bool is_gate) const;
  void add_candidates(const Schedule& schedule, const Evaluator& evaluator,
                      std::span<const ListedConfiguration* const> some, std::size_t first_position,
                      ScorerInputs& inputs, std::vector<std::uint32_t>* kept) const;

  const Spec* spec_;
  const Encoding* encoding_;
  std::size_t device_index_;
  std::vector<Input> inputs_;
  /// For each parameter, the symbol of its first value; `no_symbol` if it has no other.
  std::vector<std::uint32_t> first_symbols_;
  /// The node of each of the scorer's features. Those from `own_width_` on depend on the problem alone.
  std::vector<Node> features_;
  std::size_t own_width_;
  std::vector<Schedule> schedules_;
};

}  // namespace foretune
