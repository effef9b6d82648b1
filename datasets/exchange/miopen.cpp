// MIOpen's databases. A performance database holds each solver's best parameters for each convolution, and a find
// database the time of each solver.
#include <fmt/core.h>

#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/miopen_keys.hpp"
#include "foretune/error.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

const Document& solver_traits() {
  static const Document traits = parse_json(R"({
    "problem": {"n": {"batch": true}, "pad_h": {"default": 0}, "pad_w": {"default": 0}, "stride_h": {"default": 1},
                "stride_w": {"default": 1}, "dilation_h": {"default": 1}, "dilation_w": {"default": 1}, "groups": {"default": 1},
                "layout": {"default": "NCHW"}},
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

// Composable Kernel's solvers store the name of a C++ template's instance, which is one value although it has commas.
std::vector<std::string_view> values_of(std::string_view record) {
  return record.find('<') != std::string_view::npos ? std::vector{record} : split(record, ',');
}

// The files that come with MIOpen are named after their GPU. Any other name gives way to --device.
std::string device_of(const std::string& origin, const ImportOptions& options) {
  const std::string stem = stem_of(origin);
  return options.device.empty() || stem.starts_with("gfx") ? stem : "";
}

// Gathers the records first, because most of a solver's must be seen to know how many values it has.
class Solvers {
 public:
  Solvers(std::string origin, std::string device, Imported& into)
      : origin_(std::move(origin)), device_(std::move(device)), into_(into) {}

  void add(const MiopenKey& key, std::string_view solver, std::string_view values, std::int64_t line) {
    const std::string& wanted = into_.options.kernel;
    if (const auto* reason = std::get_if<std::string>(&key)) return into_.leave(*reason, place(line));
    if (values.find("miopenConvolution") != std::string_view::npos || solver.starts_with("miopenConvolution"))
      return add_time(std::get<Record>(key), solver, values, line);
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

  ImportedTable& table(const std::string& kernel) {
    ImportedTable& rows = into_.table(kernel, device_);
    if (rows.rows.empty()) rows.traits = solver_traits();
    return rows;
  }

  // Solver:time,workspace,algorithm, or in older files Algorithm:solver,time,workspace and more. A find times every
  // solver that applies, in milliseconds.
  void add_time(const Record& problem, std::string_view name, std::string_view record, std::int64_t line) {
    const std::vector<std::string_view> values = split(record, ',');
    const std::size_t at = name.starts_with("miopenConvolution") ? 1 : 0;
    const auto time_ms = values.size() > at + 1 ? parse_real(trim(values[at])) : std::nullopt;
    if (!time_ms) return into_.leave("the record is malformed", place(line));
    table("miopen_find")
        .add(problem, {{"solver", std::string(at == 0 ? name : trim(values[0]))}}, {Outcome::ok, *time_ms, 1},
             {{}, "time", "ms", 1000}, Coverage::whole);
  }

  void finish(const std::string& solver, const std::vector<Entry>& entries) {
    const std::vector<std::string_view> names = parameter_names(solver);
    std::map<std::size_t, std::size_t> lengths;
    for (const Entry& entry : entries) ++lengths[values_of(entry.values).size()];
    const std::size_t count =
        names.empty() ? std::ranges::max_element(lengths, {}, [](const auto& each) { return each.second; })->first
                      : names.size();
    for (const Entry& entry : entries) {
      const std::vector<std::string_view> values = values_of(entry.values);
      if (values.size() != count || std::ranges::count(values, "") > 0) {
        into_.leave(values.size() > count ? "the record has too many values" : "the record has too few values",
                    place(entry.line));
        continue;
      }
      Record configuration;
      for (std::size_t i = 0; i < count; ++i)
        configuration.push_back(
            {names.empty() ? concat('p', i + 1) : std::string(names[i]), Value::parse(trim(values[i]))});
      table(solver).add(problems_.all()[entry.problem], std::move(configuration), {Outcome::winner}, {});
    }
  }

  std::string origin_;
  std::string device_;
  Imported& into_;
  Records problems_;
  std::map<std::string, std::vector<Entry>> entries_;
  std::set<std::string> others_;
};

void import_text(std::string_view text, const std::string& origin, Imported& into) {
  Solvers solvers(origin, device_of(origin, into.options), into);
  std::int64_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t equals = line.find('=');
    const MiopenKey key =
        equals == std::string_view::npos ? "the key is malformed" : miopen_key(trim(line.substr(0, equals)));
    for (const std::string_view record : split(line.substr(equals + 1), ';')) {
      if (trim(record).empty()) continue;
      const std::size_t colon = std::min(record.find(':'), record.size() - 1);
      solvers.add(record[colon] == ':' && colon > 0 ? key : "the record is malformed", trim(record.substr(0, colon)),
                  record.substr(colon + 1), number);
    }
  }
  solvers.finish();
}

// A user's database is in WAL mode, and its latest records may be in the log beside it, which only SQLite can apply.
Database database_of(const InputFile& source) {
  std::string image = source.bytes;
  if (!read_start(source.origin + "-wal", 1).empty() && read_start(source.origin, 6) == "SQLite")
    image = Database(source.origin, Database::Access::foreign).image();
  if (image.size() > 19) image[18] = image[19] = 1;  // SQLite refuses WAL mode in memory
  return {image, source.origin};
}

void import_database(const InputFile& source, Imported& into) {
  const Database database = database_of(source);
  if (database.integer("SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN ('config', 'perf_db')") !=
      2) {
    throw InputError(source.origin +
                     ": an SQLite database, but not one of MIOpen's. 'foretune merge' reads foretune's own");
  }
  // The first versions kept every GPU in one file.
  const bool has_devices =
      database.integer("SELECT count(*) FROM pragma_table_info('perf_db') WHERE name = 'arch'") == 1;
  std::map<std::string, Solvers> by_device;
  database.query(
      fmt::format("SELECT perf_db.id, solver, params, {}, {} FROM perf_db JOIN config ON config.id = perf_db.config",
                  has_devices ? "arch || '_' || num_cu" : "''", miopen_columns),
      {}, [&](const Row& row) {
        const std::string device = has_devices ? std::string(row.text(3)) : device_of(source.origin, into.options);
        std::vector<std::string_view> columns;
        for (int i = 4; i < row.size(); ++i) columns.push_back(row.text(i));
        by_device.try_emplace(device, source.origin, device, into)
            .first->second.add(miopen_key(columns), row.text(1), row.text(2), row.integer(0));
      });
  for (auto& [device, solvers] : by_device) solvers.finish();
}

}  // namespace

bool is_miopen(const InputFile& source) {
  if (source.bytes.starts_with("SQLite format 3")) return true;
  return std::ranges::any_of(split(std::string_view(source.text()).substr(0, 4096), '\n'), [](std::string_view line) {
    const std::string_view key = trim(line.substr(0, line.find('=')));
    return line.find(':', line.find('=')) != std::string_view::npos &&
           key.find_first_of(",; \t") == std::string_view::npos && key.find("HW") != std::string_view::npos &&
           std::ranges::count(key, 'x') >= 4;
  });
}

void import_miopen(const InputFile& source, Imported& into) {
  if (source.bytes.starts_with("SQLite format 3")) return import_database(source, into);
  import_text(source.text(), source.origin, into);
}

}  // namespace foretune
