// What a kernel is launched with.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "predictor/spec/element_type.hpp"
#include "predictor/spec/program.hpp"

namespace foretune {

inline constexpr std::int64_t workspace_alignment = 256;

struct BufferArgument {
  enum class Role : std::uint8_t {
    in,
    out,
    inout,
    /// Scratch memory with no promised contents.
    workspace,
    /// Zero before the first launch; the kernel leaves it zero.
    counters,
  };
  enum class Fill : std::uint8_t { normal, uniform, constant, iota, prepared, file };

  Role role = Role::in;
  /// A word whose number is an ElementType.
  Node type = 0;
  /// In elements. Where it is 0, the kernel gets a null pointer.
  Node size = 0;
  /// Measurements use an address that is a multiple of this many bytes and of no more.
  Node alignment = 0;
  /// For workspace and counters: bytes from the start of that memory.
  Node offset = Program::no;

  Fill fill = Fill::normal;
  /// Reals. Mean and deviation for `normal`; the bounds for `uniform`; `first` alone for `constant`.
  Node first = 0;
  Node second = 0;
  std::string file;
  Node tolerance = 0;
  /// Where true, an output is meant to be the same whatever the inputs.
  Node is_constant = Program::no;

  bool is_scratch() const { return role == Role::workspace || role == Role::counters; }
  bool is_output() const { return role == Role::out || role == Role::inout; }
};

struct Scalar {
  std::string name;
  Node value = 0;
  ElementType type = ElementType::int32;
  /// Three 32-bit words that let the kernel divide by the value with a multiplication: see `divisor.cuh`.
  bool is_divisor = false;
};

/// One scalar, or a structure of them with natural alignment.
struct ValueArgument {
  std::vector<Scalar> members;
};

struct TensorMapArgument {
  /// A position in `Spec::arguments`.
  std::size_t buffer = 0;
  /// Where false, the map is not encoded and the kernel must not use it.
  Node when = Program::yes;
  /// All in elements, innermost dimension first. `strides` leaves out the innermost one.
  Node offset = Program::no;
  std::vector<Node> shape;
  std::vector<Node> strides;
  std::vector<Node> box;
  std::vector<Node> steps;
  /// The corners of an im2col map, whose box is channels and pixels. Empty for a tiled map.
  std::vector<Node> lower;
  std::vector<Node> upper;
  Node swizzle_bytes = Program::no;
  Node l2_promotion_bytes = Program::no;
};

struct Argument {
  std::string name;
  std::variant<BufferArgument, ValueArgument, TensorMapArgument> form;
  /// The __constant__ or __device__ variable that it fills; empty if there is none.
  std::string variable = {};

  const BufferArgument* buffer() const { return std::get_if<BufferArgument>(&form); }
  const ValueArgument* value() const { return std::get_if<ValueArgument>(&form); }
  const TensorMapArgument* tensor_map() const { return std::get_if<TensorMapArgument>(&form); }
};

}  // namespace foretune
