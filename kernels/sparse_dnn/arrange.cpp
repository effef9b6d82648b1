#include "kernels/sparse_dnn/arrange.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/sparse/pattern.hpp"
#include "kernels/sparse_dnn/encode.hpp"
#include "kernels/sparse_dnn/format.cuh"
#include "kernels/sparse_dnn/layers.hpp"
#include "kernels/sparse_dnn/similarity.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

constexpr std::int32_t dense_use = 12;

std::int64_t padded(std::int64_t outputs) {
  return (outputs + dnn::group_size - 1) / dnn::group_size * dnn::group_size;
}

// A layer on its way. Identical outputs are one class.
struct Draft {
  SparseMatrix given;
  std::vector<std::int32_t> classes;
  std::vector<bool> leads_its_class;
  std::int32_t class_count = 0;
  /// A row for each class, and a column for each of the previous layer's.
  SparseMatrix merged;
  std::vector<std::int32_t> order;
  std::vector<std::int32_t> class_positions;

  void classify(bool merges) {
    const std::vector<std::int32_t> leaders = merges ? first_identical_columns(given) : std::vector<std::int32_t>();
    for (std::int32_t output = 0; output < given.cols; ++output) {
      leads_its_class.push_back(!merges || leaders[output] == output);
      classes.push_back(leads_its_class.back() ? class_count++ : classes[leaders[output]]);
    }
  }

  // Inputs of one class always have the same value, so their weights add up.
  void merge(const std::vector<std::int32_t>* input_classes, std::int64_t input_count) {
    std::vector<MatrixEntry> entries;
    for (std::int32_t input = 0; input < given.rows; ++input) {
      for (std::int32_t i = given.offsets[input]; i < given.offsets[input + 1]; ++i) {
        if (leads_its_class[given.columns[i]])
          entries.push_back(
              {classes[given.columns[i]], input_classes != nullptr ? (*input_classes)[input] : input, given.values[i]});
      }
    }
    merged = matrix_from_entries(class_count, input_count, std::move(entries));
  }

  void place(bool reorders) {
    order.resize(class_count);
    std::iota(order.begin(), order.end(), 0);
    if (reorders) order = order_by_similarity(merged);
    class_positions.resize(class_count);
    for (std::int32_t position = 0; position < class_count; ++position) class_positions[order[position]] = position;
  }

  ArrangedLayer finish(const Draft* previous) const {
    ArrangedLayer layer{
        {padded(class_count), previous != nullptr ? padded(merged.cols) : merged.cols}, {}, std::ssize(given.values)};
    for (const std::int32_t row : order) {
      for (std::int32_t i = merged.offsets[row]; i < merged.offsets[row + 1]; ++i) {
        layer.weights.columns.push_back(previous != nullptr ? previous->class_positions[merged.columns[i]]
                                                            : merged.columns[i]);
        layer.weights.values.push_back(merged.values[i]);
      }
      layer.weights.offsets.push_back(static_cast<std::int32_t>(layer.weights.columns.size()));
    }
    layer.weights.offsets.resize(layer.weights.rows + 1, layer.weights.offsets.back());
    for (const std::int32_t own : classes) layer.positions.push_back(class_positions[own]);
    return layer;
  }
};

}  // namespace

std::vector<ArrangedLayer> arrange_layers(const SparseLayers& layers, std::int64_t first, std::int64_t end,
                                          const ArrangedLayer* previous, const NetworkOptions& options) {
  std::vector<Draft> drafts(end - first);
  in_parallel(drafts.size(), [&](std::size_t i) {
    drafts[i].given = checked_layer(layers, first + static_cast<std::int64_t>(i));
    drafts[i].classify(options.merge_columns);
  });
  in_parallel(drafts.size(), [&](std::size_t i) {
    const std::vector<std::int32_t>* classes = i > 0                 ? &drafts[i - 1].classes
                                               : previous != nullptr ? &previous->positions
                                                                     : nullptr;
    if (classes != nullptr) check_fit(first + static_cast<std::int64_t>(i), drafts[i].given.rows, std::ssize(*classes));
    drafts[i].merge(classes, i > 0                 ? drafts[i - 1].class_count
                             : previous != nullptr ? previous->weights.rows
                                                   : drafts[i].given.rows);
    drafts[i].place(options.reorder);
  });
  std::vector<ArrangedLayer> arranged(drafts.size());
  in_parallel(drafts.size(), [&](std::size_t i) { arranged[i] = drafts[i].finish(i > 0 ? &drafts[i - 1] : nullptr); });
  return arranged;
}

LayerStructure structure_of(const SparseMatrix& arranged) {
  LayerStructure structure{arranged.cols, arranged.rows, row_lengths(arranged.offsets).max, arranged.offsets.back()};
  structure.is_exact = WeightScale(arranged.values).is_exact;
  ColumnUse use(arranged);
  for (std::int64_t first = 0; first < arranged.rows; first += dnn::group_size) {
    use.clear();
    for (std::int64_t row = first; row < first + dnn::group_size; ++row) use.add_row(row);
    for (const std::int32_t input : use.used()) {
      if (use.count(input) >= dense_use) {
        structure.dense_entries += use.count(input);
      } else {
        ++structure.other_inputs;
      }
    }
  }
  return structure;
}

Record describe_layers(std::span<const LayerStructure> layers) {
  LayerStructure all{layers.front().inputs};
  for (const LayerStructure& layer : layers) {
    all = {all.inputs,
           std::max(all.outputs, layer.outputs),
           std::max(all.longest, layer.longest),
           all.entries + layer.entries,
           all.dense_entries + layer.dense_entries,
           all.other_inputs + layer.other_inputs,
           all.is_exact && layer.is_exact};
  }
  const auto ratio = [](std::int64_t part, std::int64_t whole) {
    return std::round(20 * static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(whole, 1))) / 20;
  };
  const double dense_share = ratio(all.dense_entries, all.entries);
  const std::int64_t all_outputs = all.outputs * std::ssize(layers);
  return {{"layers", layers.size()},
          {"inputs", all.inputs},
          {"outputs", all.outputs},
          {"fan_in", (all.entries + all_outputs - 1) / all_outputs},
          {"longest", all.longest},
          {"dense_share", dense_share},
          {"sharing", dense_share == 1 ? 1 : std::max(ratio(all.entries - all.dense_entries, all.other_inputs), 1.0)},
          {"exact", all.is_exact}};
}

}  // namespace foretune
