// MIOpen's performance databases, which hold each solver's best parameters for each convolution.
#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/text/json.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::array<const char*, 16> size_names = {
    "c", "h",     "w",     "fh",       "fw",       "k",          "oh",         "ow",
    "n", "pad_h", "pad_w", "stride_h", "stride_w", "dilation_h", "dilation_w", "groups"};
using Sizes = std::array<std::int64_t, size_names.size()>;
constexpr std::int64_t max_size = 1 << 30;

const Document& solver_traits() {
  static const Document traits = parse_json(R"({
    "problem": {"n": {"batch": true}, "pad_h": {"default": 0}, "pad_w": {"default": 0}, "stride_h": {"default": 1},
                "stride_w": {"default": 1}, "dilation_h": {"default": 1}, "dilation_w": {"default": 1}, "groups": {"default": 1}},
    "features": {"plane": "oh * ow", "pixels": "n * oh * ow", "outputs": "n * oh * ow * k", "inputs": "n * h * w * c", "weights": "c * k"}})",
                                            "MIOpen");
  return traits;
}

// Empty for a solver whose parameters have no known names.
std::vector<std::string_view> parameter_names(std::string_view solver) {
  if (solver == "ConvAsm1x1U")
    return split("read_size k_mult chunks_per_wave chunk_size n_mult c_mult waves_c_in_group waves_k_in_group", ' ');
  if (solver == "ConvOclDirectFwd1x1")
    return split(
        "grp_tile1 grp_tile0 in_tile1 in_tile0 out_pix_tile1 out_pix_tile0 n_out_pix_tiles n_in_data_tiles n_stacks",
        ' ');
  if (solver == "ConvAsmBwdWrW1x1")
    return split(
        "chunk_size c_per_gpr c_mult k_per_gpr k_mult n_per_gpr n_part_cnt read_size short_store data_prefetch", ' ');
  if (solver == "ConvAsmBwdWrW3x3")
    return split("limit_wave_cnt reverse_inout chunk_size k_per_wave pipe_lines_depth n_per_group", ' ');
  return {};
}

// A problem, or why the key is of no use.
using Key = std::variant<Record, std::string>;

Key key_of(const Sizes& sizes, std::string_view layout, std::int64_t bias, std::string_view type,
           std::string_view direction) {
  if (layout != "NCHW") return "the layout is not two-dimensional NCHW";
  if (bias != 0) return "the convolution has a bias";
  Record problem;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < (std::string_view(size_names[i]).starts_with("pad") ? 0 : 1) || sizes[i] > max_size)
      return "a size is negative or impossible";
    problem.push_back({size_names[i], sizes[i]});
  }
  problem.push_back({"dtype", std::string(type)});
  problem.push_back({"direction", std::string(direction)});
  return problem;
}

// C-H-W-FHxFW-K-OH-OW-N-PHxPW-SHxSW-DHxDW-bias-layout-type-direction[_gGROUPS]
Key parse_key(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '-');
  if (std::ranges::count(parts, "") > 0 || text.find("x-") != std::string_view::npos)
    return "a size is negative or impossible";
  if (text.find("DHW") != std::string_view::npos || text.find("HWC") != std::string_view::npos)
    return "the layout is not two-dimensional NCHW";
  if (parts.size() != 15) return "the key is malformed";
  std::vector<std::int64_t> numbers;
  for (const std::string_view part : std::span(parts).first(12)) {
    for (const std::string_view number : split(part, 'x')) numbers.push_back(parse_integer(number).value_or(-1));
  }
  const std::vector<std::string_view> ending = split(parts.back(), '_');
  if (numbers.size() != size_names.size() || ending.size() > 2 || (ending.size() == 2 && !ending[1].starts_with('g')))
    return "the key is malformed";
  const std::int64_t bias =
      std::exchange(numbers.back(), ending.size() == 1 ? 1 : parse_integer(ending[1].substr(1)).value_or(-1));
  Sizes sizes;
  std::ranges::copy(numbers, sizes.begin());
  return key_of(sizes, parts[12], bias, parts[13], ending.front());
}

// The SQLite form does not store the second tensor's size. Backward, with a stride, several would do: the one nearest
// to a whole multiple is taken.
std::int64_t other_side(bool is_forward, std::int64_t side, std::int64_t filter, std::int64_t pad, std::int64_t stride,
                        std::int64_t dilation) {
  if (std::min({side, filter, stride, dilation, pad + 1}) < 1 ||
      std::max({side, filter, pad, stride, dilation}) > max_size)
    return -1;
  const std::int64_t reach = dilation * (filter - 1) + 1 - 2 * pad;
  if (is_forward) return (side - reach) / stride + 1;
  const std::int64_t least = (side - 1) * stride + reach;
  return std::clamp(side * stride, least, least + stride - 1);
}

// Gathers the records first, because most of a solver's must be seen to know how many values it has.
class Solvers {
 public:
  Solvers(std::string origin, Imported& into) : origin_(std::move(origin)), into_(into) {}

  void add(const Key& key, std::string_view solver, std::string_view values, std::int64_t line) {
    const std::string& wanted = into_.options.kernel;
    if (const auto* reason = std::get_if<std::string>(&key)) return into_.leave(*reason, place(line));
    if (!wanted.empty() && wanted != solver) {
      others_.emplace(solver);
      return into_.leave("--kernel names another solver", place(line));
    }
    entries_[std::string(solver)].push_back({problems_.add(std::get<Record>(key)), std::string(values), line});
  }

  void finish() {
    if (entries_.empty() && !others_.empty())
      throw InputError(origin_ + ": " +
                       unknown_name("solver", into_.options.kernel, std::vector(others_.begin(), others_.end())));
    for (const auto& [solver, entries] : entries_) finish(solver, entries);
  }

 private:
  struct Entry {
    std::uint32_t problem;
    std::string values;
    std::int64_t line;
  };

  std::string place(std::int64_t line) const { return fmt::format("{}:{}", origin_, line); }

  void finish(const std::string& solver, const std::vector<Entry>& entries) {
    const std::vector<std::string_view> names = parameter_names(solver);
    std::map<std::size_t, std::size_t> lengths;
    for (const Entry& entry : entries) ++lengths[split(entry.values, ',').size()];
    const std::size_t count =
        names.empty() ? std::ranges::max_element(lengths, {}, [](const auto& each) { return each.second; })->first
                      : names.size();
    for (const Entry& entry : entries) {
      const std::vector<std::string_view> values = split(entry.values, ',');
      if (values.size() != count || std::ranges::count(values, "") > 0) {
        into_.leave(values.size() > count ? "the record has too many values" : "the record has too few values",
                    place(entry.line));
        continue;
      }
      Record configuration;
      for (std::size_t i = 0; i < count; ++i)
        configuration.push_back(
            {names.empty() ? concat('p', i + 1) : std::string(names[i]), Value::parse(trim(values[i]))});
      ImportedTable& table = into_.table(solver, stem_of(origin_));
      if (table.rows.empty()) table.traits = solver_traits();
      table.add(problems_.all()[entry.problem], std::move(configuration), {Outcome::winner});
    }
  }

  std::string origin_;
  Imported& into_;
  Records problems_;
  std::map<std::string, std::vector<Entry>> entries_;
  std::set<std::string> others_;
};

}  // namespace

bool is_miopen_text(std::string_view text) {
  return std::ranges::any_of(split(text.substr(0, 4096), '\n'), [](std::string_view line) {
    const std::string_view key = line.substr(0, line.find('='));
    return line.find(':', key.size()) != std::string_view::npos && key.find("-NC") != std::string_view::npos &&
           key.find(',') == std::string_view::npos;
  });
}

void import_miopen_text(std::string_view text, const std::string& origin, Imported& into) {
  Solvers solvers(origin, into);
  std::int64_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t equals = line.find('=');
    const Key key = equals == std::string_view::npos ? "the key is malformed" : parse_key(trim(line.substr(0, equals)));
    for (const std::string_view record : split(line.substr(equals + 1), ';')) {
      if (trim(record).empty()) continue;
      const std::size_t colon = std::min(record.find(':'), record.size() - 1);
      solvers.add(record[colon] == ':' && colon > 0 ? key : "the record is malformed", trim(record.substr(0, colon)),
                  record.substr(colon + 1), number);
    }
  }
  solvers.finish();
}

void import_miopen_database(std::string_view image, const std::string& origin, Imported& into) {
  const Database database(image, origin);
  if (database.integer("SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN ('config', 'perf_db')") !=
      2)
    throw InputError(origin + ": an SQLite database, but not one of MIOpen's. 'foretune merge' reads foretune's own");
  Solvers solvers(origin, into);
  database.query(
      "SELECT in_channels, in_h, in_w, fil_h, fil_w, out_channels, 0, 0, batchsize, pad_h, pad_w, conv_stride_h, "
      "conv_stride_w,"
      " dilation_h, dilation_w, group_count, layout, bias, data_type, direction, solver, params, perf_db.id"
      " FROM perf_db JOIN config ON config.id = perf_db.config",
      {}, [&](const Row& row) {
        Sizes sizes;
        for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = row.integer(static_cast<int>(i));
        for (const std::size_t axis : {0, 1})
          sizes[6 + axis] = other_side(row.text(19) == "F", sizes[1 + axis], sizes[3 + axis], sizes[9 + axis],
                                       sizes[11 + axis], sizes[13 + axis]);
        solvers.add(key_of(sizes, row.text(16), row.integer(17), row.text(18), row.text(19)), row.text(20),
                    row.text(21), row.integer(22));
      });
  solvers.finish();
}

}  // namespace foretune
