// The files of the Sparse DNN Graph Challenge, as tab-separated triples or as Matrix Market. Each may be compressed.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "foretune/sparse_dnn.hpp"

namespace foretune {

/// As --without names them.
inline constexpr std::array<std::pair<const char*, bool NetworkOptions::*>, 5> network_savings = {
    {{"merging", &NetworkOptions::merge_columns},
     {"reordering", &NetworkOptions::reorder},
     {"tensor-cores", &NetworkOptions::tensor_cores},
     {"on-chip", &NetworkOptions::keep_on_chip},
     {"dropping", &NetworkOptions::drop_dead_rows}}};

struct NetworkSource {
  SparseLayers layers;
  std::int64_t inputs = 0;
};

/// From a folder of `layers` or by the rule that `generate` gives, up to `depth`. Throws InputError.
NetworkSource find_network(const std::string& layers, const std::string& generate, std::optional<std::size_t> depth);

/// Also takes `.bits`: square images of 1,024 pixels, a bit each, which are enlarged to `neurons` by repeating pixels.
SparseMatrix read_network_input(const std::filesystem::path& file, std::int64_t neurons);

/// Rows counted from 1, as a list or a Matrix Market column. Returns them counted from 0, in order.
std::vector<std::int64_t> read_categories(const std::filesystem::path& file);

}  // namespace foretune
