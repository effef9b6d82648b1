#include <algorithm>

#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {

Peers few_hot_peers(const PeerInputs& inputs) {
  constexpr std::int64_t max_dense_elements = 1 << 28;
  const std::int64_t rows = inputs.integer("rows");
  const std::int64_t entries = inputs.integer("entries");
  const std::int64_t table_rows = inputs.integer("table_rows");
  const std::int64_t width = inputs.integer("width");
  const bool weighted = inputs.integer("weighted") != 0;
  const std::vector<float> weights =
      weighted ? fetch_as_floats(inputs, "weights", entries) : std::vector<float>(entries, 1);
  const auto values = upload_as_dtype(inputs, weights);

  Peers peers;
  const auto describe = [&](cusparseSpMatDescr_t* out) {
    return cusparseCreateCsr(out, rows, table_rows, entries, inputs.buffer("offsets"), inputs.buffer("indices"),
                             values->pointer(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                             cuda_type_of(inputs));
  };
  // A batch is new in every call, so nothing about it can be done ahead.
  add_sparse_peers(inputs,
                   {"cuSPARSE",
                    describe,
                    {table_rows, width, inputs.buffer("table"), CUSPARSE_ORDER_ROW},
                    {rows, width, inputs.buffer("output"), CUSPARSE_ORDER_ROW},
                    {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3},
                    false,
                    {values}},
                   peers.all);

  std::vector<std::int32_t> indices = inputs.fetch<std::int32_t>("indices", entries);
  if (rows * table_rows <= max_dense_elements) {
    const auto offsets = inputs.fetch<std::int32_t>("offsets", rows + 1);
    std::vector<float> vectors(rows * table_rows);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int32_t i = offsets[row]; i < offsets[row + 1]; ++i)
        vectors[row * table_rows + indices[i]] += weights[i];
    }
    const auto dense = upload_as_dtype(inputs, vectors);
    add_dense_peers(
        inputs,
        {rows, width, table_rows, dense->pointer(), inputs.buffer("table"), false, inputs.buffer("output"), dense},
        false, peers.all);
  }

  std::sort(indices.begin(), indices.end());
  const std::int64_t distinct = std::unique(indices.begin(), indices.end()) - indices.begin();
  const std::int64_t bytes = data_type_of(inputs) == DataType::fp32 ? 4 : 2;
  peers.floor_bytes = (distinct + rows) * width * bytes + entries * (4 + (weighted ? bytes : 0)) + 4 * rows;
  return peers;
}

}  // namespace foretune
