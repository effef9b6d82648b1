// The layout of csr_spmm.cu.

#include <algorithm>
#include <cstring>

#include "kernels/csr_spmm/layout.hpp"
#include "kernels/launch/elements.hpp"

namespace foretune {
namespace {

// As in csr_spmm.cu, but it counts entries of the matrix until the quads are written.
struct Task {
  std::int32_t first, end, row, slot;

  std::int32_t quads() const { return (end - first + 3) / 4; }
};

struct CutRow {
  std::int32_t row, first_slot, segments, unused;
};

std::vector<Task> tasks_of(const SparseMatrix& matrix, std::int32_t segment, std::span<CutRow> cut_rows) {
  std::vector<Task> tasks;
  std::int32_t slot = 0;
  auto cut = cut_rows.begin();
  for (std::int32_t row = 0; row < matrix.rows; ++row) {
    const Task whole{matrix.offsets[row], matrix.offsets[row + 1], row, -1};
    if (whole.end - whole.first <= segment) {
      tasks.push_back(whole);
      continue;
    }
    // Of equal length, in whole quads, so that only the last is padded.
    const std::int32_t segments = (whole.end - whole.first - 1) / segment + 1;
    const auto start = [&](std::int64_t i) {
      return whole.first + 4 * static_cast<std::int32_t>(whole.quads() * i / segments);
    };
    *cut++ = {row, slot, segments, 0};
    for (std::int32_t i = 0; i < segments; ++i)
      tasks.push_back({start(i), std::min(start(i + 1), whole.end), row, slot++});
  }
  return tasks;
}

}  // namespace

void lay_out_tasks(const SparseMatrix& matrix, Hook& hook) {
  const bool balanced = hook.integer("balanced") != 0;
  std::vector<Task> tasks = tasks_of(matrix, balanced ? static_cast<std::int32_t>(hook.integer("SEGMENT")) : INT32_MAX,
                                     hook.buffer<CutRow>("cut_rows"));
  // The longest start first, and a warp's tasks end together.
  if (balanced)
    std::stable_sort(tasks.begin(), tasks.end(), [](const Task& a, const Task& b) { return a.quads() > b.quads(); });

  const std::size_t index_bytes = hook.integer("narrow") != 0 ? 2 : 4;
  std::byte* columns = hook.bytes("quad_columns").data();
  std::vector<float> values;
  values.reserve(4 * hook.integer("quads"));
  for (Task& task : tasks) {
    const auto first_quad = static_cast<std::int32_t>(values.size() / 4);
    for (std::int32_t i = task.first; i < task.first + 4 * task.quads(); ++i) {
      std::memcpy(columns + values.size() * index_bytes, &matrix.columns[std::min(i, task.end - 1)], index_bytes);
      values.push_back(i < task.end ? matrix.values[i] : 0);
    }
    task = {first_quad, first_quad + task.quads(), task.row, task.slot};
  }
  store_elements(element_type_named(hook.word("dtype")), values, hook.bytes("quad_values").data());
  tasks.resize(hook.integer("task_count"), {0, 0, -1, -1});
  std::ranges::copy(tasks, hook.buffer<Task>("tasks").begin());
}

}  // namespace foretune
