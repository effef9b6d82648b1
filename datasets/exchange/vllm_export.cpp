// Predicts a table for vLLM or SGLang. Their tables have no rules, so the limits of the kernels are applied here.
#include <algorithm>

#include "datasets/exchange/vllm.hpp"
#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Those that vLLM's own tuner measures.
constexpr std::array<std::int64_t, 18> token_counts = {1,  2,   4,   8,   16,   24,   32,   48,   64,
                                                       96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096};
constexpr std::int64_t smallest_tile = 16;

struct Family {
  /// A word of the card's name.
  std::vector<std::string_view> words;
  /// The built-in device that has the same limits.
  const char* like;
};

// From NVIDIA's list of compute capabilities. RTX cards of Ampere, Ada and Blackwell all allow a block 99 KiB.
const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      {{"h100", "h200", "h20", "h800", "gh200"}, "h100"},
      {{"b100", "b200", "gb200", "b300", "gb300"}, "b200"},
      {{"a100", "a800", "a30"}, "a100"},
      {{"v100", "v100s"}, "v100"},
      {{"t4", "quadro", "titan", "2060", "2070", "2080"}, "t4"},
      {{"a2", "a10", "a10g", "a16", "a40", "a4000", "a5000", "a6000"}, "a10"},
      {{"l2", "l4", "l20", "l40", "l40s", "gb10", "rtx"}, "l40s"},
  };
  return all;
}

std::int64_t number_in(const Record& record, std::string_view name) {
  const auto index = index_named(record, name);
  return index ? std::clamp<std::int64_t>(record[*index].value.integer(), 0, 1 << 16) : 0;
}

// Block quantisation has one scale for each block_k of the depth, and a step of the loop applies only one.
bool obeys_quantisation(const Record& configuration, const Record& fields) {
  const std::int64_t depth = number_in(configuration, "BLOCK_SIZE_K");
  return number_in(fields, "block_n") == 0 || depth == 0 || number_in(fields, "block_k") % depth == 0;
}

Record shrunk(Record configuration, const Record& fields, const Device& card) {
  const auto reduce = [&](const char* name, std::int64_t least, std::int64_t to) {
    const auto index = index_named(configuration, name);
    if (!index || number_in(configuration, name) <= least) return false;
    configuration[*index].value = to;
    return true;
  };
  const auto halve = [&](const char* name) { return reduce(name, smallest_tile, number_in(configuration, name) / 2); };
  while (!obeys_quantisation(configuration, fields) && halve("BLOCK_SIZE_K")) {
  }
  while (vllm_shared_bytes(configuration, fields, card) > card.shared_bytes_per_block) {
    if (!reduce("num_stages", 2, number_in(configuration, "num_stages") - 1) && !halve("BLOCK_SIZE_K") &&
        !halve("BLOCK_SIZE_N") && !halve("BLOCK_SIZE_M"))
      throw InputError(concat("no tile fits the shared memory of ", card.name));
  }
  return configuration;
}

}  // namespace

std::optional<Device> vllm_card(const std::string& name) {
  if (auto known = Device::find(name)) return known;
  std::string spaced = lowercase(name);
  std::ranges::replace_if(
      spaced, [](char c) { return c == '_' || c == '-'; }, ' ');
  const std::vector<std::string_view> words = split(spaced, ' ');
  std::optional<Device> card;
  for (const Family& family : families()) {
    if (!card && std::ranges::find_first_of(words, family.words) != words.end()) card = Device::named(family.like);
  }
  // Every AMD GPU gives a workgroup at least 64 KiB.
  if (words.front() == "amd" || words.front() == "radeon") card = Device{.shared_bytes_per_block = 64 << 10};
  if (card) card->name = name;
  return card;
}

std::int64_t vllm_shared_bytes(const Record& configuration, const Record& fields, const Device& card) {
  const auto index = index_named(fields, "dtype");
  const std::string type = index ? lowercase(fields[*index].value.text()) : "";
  const bool has_small_activations = type.ends_with("a8") || type == "float8";
  const std::int64_t activation_bytes = type == "float32" ? 4 : has_small_activations ? 1 : 2;
  const std::int64_t weight_bytes = type.find("_w8") != std::string::npos ? 1 : activation_bytes;
  const std::int64_t rows = number_in(configuration, "BLOCK_SIZE_M");
  const std::int64_t columns = number_in(configuration, "BLOCK_SIZE_N");
  // Tensor cores that read shared memory themselves (wgmma) keep a buffer for every stage. Others need one fewer.
  const bool has_wgmma = (card.architecture == 90 || card.architecture == 100) && rows >= 64;
  const std::int64_t buffers = std::max<std::int64_t>(number_in(configuration, "num_stages") - (has_wgmma ? 0 : 1), 1);
  const std::int64_t scale_bytes = number_in(fields, "block_n") > 0 ? 4 * (rows + columns) : 0;
  return buffers *
         (number_in(configuration, "BLOCK_SIZE_K") * (rows * activation_bytes + columns * weight_bytes) + scale_bytes);
}

std::string export_vllm(const Record& fields, const Device& card,
                        const std::function<VllmCandidates(const Record&)>& rank) {
  Document table = Document::table();
  for (const std::int64_t tokens : token_counts) {
    Record problem = fields;
    problem.push_back({"M", tokens});
    const VllmCandidates ranked = rank(problem);
    const auto fitting = std::ranges::find_if(ranked.configurations, [&](const Record& each) {
      return ranked.is_measured ||
             (obeys_quantisation(each, fields) && vllm_shared_bytes(each, fields, card) <= card.shared_bytes_per_block);
    });
    table.set(concat(tokens),
              fitting != ranked.configurations.end() ? *fitting : shrunk(ranked.configurations.front(), fields, card));
  }
  return to_json(table, 4) + '\n';
}

}  // namespace foretune
