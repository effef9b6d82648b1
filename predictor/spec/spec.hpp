// A kernel's declaration, checked and compiled. docs/spec.md describes the format.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "predictor/base/document.hpp"
#include "predictor/spec/arguments.hpp"
#include "predictor/spec/expression.hpp"

namespace foretune {

inline constexpr std::size_t max_fields = 256;
inline constexpr std::size_t max_parameters = 64;
inline constexpr std::size_t max_values = 4096;
inline constexpr std::size_t max_launches = 32;

struct ProblemField {
  std::string name;
  Node node = 0;
  Kind kind = Kind::integer;
  std::optional<Value> default_value;
  /// The only values allowed. If empty, `min` and `max` give the range that training problems are drawn from.
  std::vector<Value> values;
  Value min;
  Value max;
  /// Problems that differ only in batch fields fall on the same side of a split.
  bool batch = false;
  /// Describes the test data and is not known to a caller, so the model does not see it.
  bool hidden = false;
  /// The model sees it only through the spec's features.
  bool indirect = false;
  /// Problems are drawn with such values, and a rule refuses others.
  std::int64_t multiple_of = 1;

  bool is_read() const { return !hidden && !indirect; }
};

struct Parameter {
  enum class Passing : std::uint8_t { macro, argument };

  std::string name;
  Node node = 0;
  std::vector<Value> values;
  std::vector<Slot> slots;
  /// Depends on earlier parameters only. Where it is false, the parameter reads as its first value.
  Node when = Program::yes;
  Passing passing = Passing::macro;
  /// Shapes an operand that is prepared once.
  bool prepared = false;
};

struct Rule {
  enum class Origin : std::uint8_t {
    spec,
    /// Only saves measuring time, so a prediction sets it aside if nothing else fits.
    pruning,
    hardware,
    /// A hardware limit that only extreme problems reach, so it is checked last.
    extreme,
    /// One of `PredictOptions`' limits.
    caller,
  };

  std::string name;
  Node holds = Program::yes;
  Origin origin = Origin::spec;
  /// For a limit: what it counts, how much is needed and how much is allowed.
  std::string unit = {};
  Node needed = 0;
  Node allowed = 0;
};

struct Geometry {
  std::array<Node, 3> grid = {Program::yes, Program::yes, Program::yes};
  std::array<Node, 3> block = grid;
  std::array<Node, 3> cluster = grid;
  Node shared_bytes = Program::no;
  /// Of the binary, so 0 until it is known.
  Node registers = Program::no;
  Node static_shared_bytes = Program::no;
};

struct LaunchSpec {
  std::string source;
  /// May have template arguments.
  std::string function;
  Node when = Program::yes;
  bool main = false;
  /// May start before the previous launch ends (programmatic dependent launch).
  Node overlaps = Program::no;
  Geometry geometry;
  /// Positions in `Spec::arguments`.
  std::vector<std::size_t> arguments;
  Node min_architecture = Program::no;
};

struct NamedNode {
  std::string name;
  Node node = 0;
};

enum class Compiler : std::uint8_t { nvrtc, nvcc };

struct Spec {
  /// Throws InputError, naming `origin`, the line and the key.
  static std::shared_ptr<const Spec> from_document(Document document, std::string origin);

  Document document;
  /// The file that the document came from.
  std::string origin;
  std::string name;
  std::string description;

  Program program;
  Scope scope;
  std::vector<ProblemField> fields;
  std::vector<Parameter> parameters;
  /// In the order of `device_properties`.
  std::vector<Node> device;
  Node max_workspace_bytes = 0;
  Node needs_determinism = 0;

  std::vector<Rule> rules;
  /// The values that the default configuration has, if the spec gives one.
  std::optional<Record> default_values;
  /// What the encoder sees besides the fields, and what the scorer sees of a candidate.
  std::vector<NamedNode> problem_features;
  std::vector<NamedNode> candidate_features;
  /// The fields as numbers: a word is one for each of its values.
  std::vector<NamedNode> field_features;
  /// Whether a split keeps the same problem on two devices apart.
  bool split_by_device = false;

  Compiler compiler = Compiler::nvrtc;
  /// Folders of headers, relative to the spec.
  std::vector<std::string> include;
  std::vector<NamedNode> defines;
  /// Compiler flags, each with its condition.
  std::vector<NamedNode> flags;
  /// Whether a source file mentions a macro. Where the sources are not at hand, any might.
  std::function<bool(const std::string& source, std::string_view macro)> reads = [](auto&&...) { return true; };
  std::vector<Argument> arguments;
  /// Empty for an imported table.
  std::vector<LaunchSpec> launches;
  Node workspace_bytes = Program::no;

  /// The reference is these launches, or else the named host function, or else the default configuration.
  std::vector<LaunchSpec> reference;
  std::string host_reference;
  std::string preparer;
  std::string sampler;
  /// Reads the file that a problem gives under the name `operand`, and sets the fields that describe it.
  std::string describer;
  std::string operand;
  /// Launches that finish the inputs before a measurement.
  std::vector<LaunchSpec> setup;
  /// A shared library that holds the functions above, if they are not foretune's own.
  std::string library;

  /// The least work that the problem needs, for the floor; and whether tensor cores can do it.
  Node floor_bytes = Program::no;
  Node floor_operations = Program::no;
  Node floor_on_tensor_cores = Program::no;

  /// The nodes to compute at each level, the rules that each level decides, and every slot's initial value.
  std::vector<std::vector<Instruction>> code;
  /// Every level after the problem's, as one.
  std::vector<Instruction> configuration_code;
  std::vector<std::vector<std::size_t>> rules_at_level;
  std::vector<Slot> initial_slots;

  std::uint32_t resource_level() const { return static_cast<std::uint32_t>(parameters.size()) + 1; }
  /// What a name among a function's template arguments stands for, if it is one of the spec's.
  std::optional<Node> template_argument(std::string_view identifier) const;
  /// Compiles an expression over the spec's names and `extra`. For use while the spec is being built.
  Node compile(std::string_view expression, const Scope& extra = {});
};

/// Whether some launch takes the buffer, a map of it, or a variable that it fills. One that none takes serves only the
/// reference.
bool is_launched_with(const Spec& spec, std::size_t buffer);

}  // namespace foretune
