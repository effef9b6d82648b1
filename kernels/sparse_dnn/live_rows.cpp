#include "kernels/sparse_dnn/live_rows.hpp"

#include <algorithm>

#include "kernels/launch/helpers.hpp"
#include "kernels/sparse_dnn/format.cuh"
#include "predictor/base/bytes.hpp"

namespace foretune {
namespace {

const Function& helper(std::string_view function) { return helper_kernel("kernels/sparse_dnn/live_rows.cu", function); }

}  // namespace

LiveRows::LiveRows(const SparseMatrix& input, std::int64_t first, std::int64_t end, std::int64_t widest, Layout layout,
                   CUstream stream)
    : stream_(stream),
      layout_(layout),
      first_(first),
      given_rows_(end - first),
      inputs_(input.cols),
      offsets_(to_device(bytes_of(input.offsets).substr(4 * first, 4 * (given_rows_ + 1)), stream)),
      tensors_{DeviceMemory(4 * padded(given_rows_) * std::max(inputs_, widest)),
               DeviceMemory(4 * padded(given_rows_) * widest)},
      masks_(padded(given_rows_) / 8),
      places_(4 * given_rows_),
      names_(4 * given_rows_),
      live_names_(4 * given_rows_),
      count_(make_pinned(sizeof(std::int32_t))) {
  const std::int64_t first_entry = input.offsets[first];
  const std::int64_t entries = input.offsets[end] - first_entry;
  columns_ = to_device(bytes_of(input.columns).substr(4 * first_entry, 4 * entries), stream);
  values_ = to_device(bytes_of(input.values).substr(4 * first_entry, 4 * entries), stream);
  clear(masks_, stream);
}

int LiveRows::tile(std::int64_t rows) const {
  return layout_ == Layout::tiled ? dnn::tile_rows : static_cast<int>(padded(rows));
}

Launch LiveRows::over(std::int64_t rows) const {
  const auto shares = static_cast<std::uint32_t>(std::clamp<std::int64_t>(neurons_ / 128, 1, 1024));
  return {0, {static_cast<std::uint32_t>(padded(rows) / 32), shares}, {32, 8}};
}

void LiveRows::start(float scale) {
  rows_ = given_rows_;
  neurons_ = inputs_;
  turn_ = 0;
  fill_bytes(tensors_[0].address(), 0, 4 * padded_rows() * neurons_, stream_);
  helper("expand_rows")
      .launch(covering(32 * rows_, 1024), stream_, offsets_.address(), columns_.address(), values_.address(), current(),
              static_cast<int>(rows_), static_cast<int>(neurons_), tile(rows_), scale);
}

void LiveRows::advance(std::int64_t neurons) {
  neurons_ = neurons;
  turn_ = 1 - turn_;
}

std::int64_t LiveRows::count_live() {
  if (rows_ == 0) return 0;
  helper("mark_live_rows")
      .launch(over(rows_), stream_, current(), masks_.address(), static_cast<int>(neurons_), tile(rows_));
  helper("list_live_rows")
      .launch(covering(1, 1024), stream_, masks_.address(), static_cast<int>(padded_rows() / 32),
              rows_ == given_rows_ ? 0 : names_.address(), places_.address(), live_names_.address(), count_.get());
  check(cuda().cuStreamSynchronize(stream_), "running a network");
  return live_count();
}

void LiveRows::drop_dead() {
  const std::int64_t live = live_count();
  if (live > 0 && padded(live) * 10 > padded_rows() * 9) return;
  if (live > 0) {
    helper("gather_rows")
        .launch(over(live), stream_, current(), next(), places_.address(), live_count(), static_cast<int>(neurons_),
                tile(rows_), tile(live));
  }
  std::swap(names_, live_names_);
  rows_ = live;
  advance(neurons_);
}

std::vector<std::int64_t> LiveRows::live_names() const {
  std::vector<std::int64_t> names;
  for (const std::int32_t name :
       vector_from_bytes<std::int32_t>(download(live_names_.address(), 4L * live_count(), stream_)))
    names.push_back(first_ + name);
  return names;
}

std::vector<std::int32_t> LiveRows::live_places() const {
  return vector_from_bytes<std::int32_t>(download(places_.address(), 4L * live_count(), stream_));
}

std::int64_t layers_until_next_look(std::int64_t done, std::int64_t activations) {
  // A look costs about as much as a layer or two, and at least as much as this many activations.
  constexpr std::int64_t least_activations = 16'000'000;
  return std::clamp<std::int64_t>(std::max(done / 3, least_activations / activations), 2, 256);
}

}  // namespace foretune
