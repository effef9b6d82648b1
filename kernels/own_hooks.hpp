// The C++ functions that any spec can name. Each lives with its kernel.
#pragma once

#include <array>

#include "foretune/hook.hpp"

namespace foretune {

// clang-format off
#define FORETUNE_OWN_HOOKS(X)                                                \
  X(csr)                                                                     \
  X(conv2d_layers)                                                           \
  X(softmax_topn_steps)                                                      \
  X(few_hot_batches) X(few_hot_prepare)                                      \
  X(csr_spmm_matrices) X(csr_spmm_describe) X(csr_spmm_prepare)              \
  X(block_sparse_layers) X(block_sparse_prepare) \
  X(sparse24_layers)                                                         \
  X(sparse_dnn_segments) X(sparse_dnn_describe) X(sparse_dnn_prepare)        \
  X(conv1d_signals)                                                          \
  X(sparse_conv3d_layers) X(sparse_conv3d_describe) X(sparse_conv3d_prepare)
// clang-format on

#define FORETUNE_DECLARE_HOOK(name) void name(Hook& hook);
FORETUNE_OWN_HOOKS(FORETUNE_DECLARE_HOOK)

struct NamedHook {
  std::string_view name;
  void (*function)(Hook&);
};

#define FORETUNE_NAME_HOOK(name) NamedHook{#name, name},
inline constexpr std::array own_hooks = {FORETUNE_OWN_HOOKS(FORETUNE_NAME_HOOK)};

}  // namespace foretune
