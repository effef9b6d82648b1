// One batch's activations on the current GPU, from which dead rows are dropped.
#pragma once

#include <array>

#include "foretune/choice.hpp"
#include "foretune/sparse_matrix.hpp"
#include "kernels/launch/handles.hpp"

namespace foretune {

class LiveRows {
 public:
  /// As in format.cuh, or with all of a neuron's rows together.
  enum class Layout : std::uint8_t { tiled, by_neuron };

  /// Copies the rows from `first` up to `end`, as they are. No layer has more than `widest` outputs.
  LiveRows(const SparseMatrix& input, std::int64_t first, std::int64_t end, std::int64_t widest, Layout layout,
           CUstream stream);

  /// Makes all of them the current activations, times `scale`.
  void start(float scale);
  /// After `next()` has been written.
  void advance(std::int64_t neurons);
  /// Waits for the stream, and returns how many rows are alive.
  std::int64_t count_live();
  /// After `count_live`: drops the others, if they are enough to be worth it.
  void drop_dead();
  /// After `count_live`: the live rows' numbers in the input, and their current places.
  std::vector<std::int64_t> live_names() const;
  std::vector<std::int32_t> live_places() const;

  std::int64_t rows() const { return rows_; }
  std::int64_t padded_rows() const { return padded(rows_); }
  void* current() const { return tensors_[turn_].pointer(); }
  void* next() const { return tensors_[1 - turn_].pointer(); }

 private:
  static std::int64_t padded(std::int64_t rows) { return (rows + 31) / 32 * 32; }
  int tile(std::int64_t rows) const;
  Launch over(std::int64_t rows) const;
  std::int32_t live_count() const { return *static_cast<const std::int32_t*>(count_.get()); }

  CUstream stream_;
  Layout layout_;
  std::int64_t first_, given_rows_, inputs_;
  DeviceMemory offsets_, columns_, values_;
  std::array<DeviceMemory, 2> tensors_;
  DeviceMemory masks_, places_, names_, live_names_;
  PinnedMemory count_;
  std::int64_t rows_ = 0;
  std::int64_t neurons_ = 0;
  int turn_ = 0;
};

/// How many layers to run, after `done`, before the next look at which rows are alive. Rows die early, if at all.
std::int64_t layers_until_next_look(std::int64_t done, std::int64_t activations);

}  // namespace foretune
