// The tables of vLLM and SGLang for their fused mixture-of-experts kernel and their block-quantised matrix product. A
// file's name gives the layer and the device, and its body the best configuration for each number of tokens, M.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "foretune/device.hpp"
#include "foretune/value.hpp"

namespace foretune {

/// What the name of one of their files says.
struct VllmName {
  /// Every field but the number of tokens.
  Record fields;
  std::string device;

  static std::optional<VllmName> parse(const std::string& file);
  /// The two differ in a space, and vLLM gives every kind of H200 one name.
  std::string file_name(bool is_for_sglang) const;
};

/// The limits of a card, from the family that its name shows. Nothing if the name shows none.
std::optional<Device> vllm_card(const std::string& name);
/// The shared memory of Triton's pipeline for these tiles.
std::int64_t vllm_shared_bytes(const Record& configuration, const Record& fields, const Device& card);

struct VllmCandidates {
  /// Best first.
  std::vector<Record> configurations;
  /// The first has run on this card, for this problem.
  bool is_measured = false;
};
/// Each entry is the first of its candidates that fits the card, or else the best one made smaller until it does.
std::string export_vllm(const Record& fields, const Device& card,
                        const std::function<VllmCandidates(const Record&)>& rank);

}  // namespace foretune
