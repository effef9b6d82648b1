// The CUTLASS profiler's report: a row for each kernel and problem, with `Runtime` in milliseconds. The columns between
// `Status` and `Bytes` are the operation's arguments.
#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/layout.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::string_view full_header = "Problem,Provider,OperationKind,Operation,Disposition";

bool starts_with_any(const std::string& key, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return key.starts_with(start); });
}

// Chosen when a kernel is launched, so its name does not hold them.
bool is_launch_option(const std::string& key) {
  return starts_with_any(key, {"split_k", "raster_order", "swizzle_size", "use_pdl", "cluster_", "stagger_k"});
}

// The kernel's name holds these already.
bool describes_kernel(const std::string& key) {
  return starts_with_any(key, {"op_class", "cta_", "stages", "warps_", "inst_", "min_cc", "max_cc",
                               "iterator_algorithm", "eq_gemm_provider"});
}

void find_arguments(const DelimitedReader& table, const ImportOptions& options, TableLayout& layout) {
  if (options.parameters.empty()) layout.parameters.push_back({"Operation", table.column("Operation")});
  // Whatever follows the results was added later, unless someone has reordered the columns.
  const std::size_t runtime = table.column("Runtime");
  for (std::size_t i = 0; i < (runtime > table.column("Operation") ? runtime : table.header().size()); ++i) {
    const std::string key = column_key(table.header()[i]);
    const bool is_report = starts_with_any(key, {"provider", "operation", "disposition", "status", "bytes", "flops",
                                                 "runtime", "gb/s", "gflops"}) &&
                           !key.starts_with("runtime_input");
    if (key.empty() || key == "problem" || is_report || describes_kernel(key) || layout.uses(i) ||
        table.survey(i).examples.empty() || starts_with_any(key, {"device", "gpu"}))
      continue;
    if ((is_launch_option(key) ? options.parameters : options.problem).empty())
      (is_launch_option(key) ? layout.parameters : layout.problem).push_back({table.header()[i], i});
  }
}

}  // namespace

bool is_cutlass(const InputFile& source) {
  return source.text().find(full_header) != std::string::npos ||
         source.has_line_with({"operation", "disposition", "runtime"});
}

void import_cutlass(const InputFile& source, Imported& into) {
  const ImportOptions& options = into.options;
  // On its standard output, the profiler writes the table after everything else.
  const std::size_t header = source.text().find(full_header);
  DelimitedReader table(source.text(), source.origin, expected_names(options, {"Operation", "Disposition", "Runtime"}),
                        header == std::string::npos ? 0 : source.text().rfind('\n', header) + 1);
  TableLayout layout{stem_of(source.origin)};
  find_named_columns(table, options, layout);
  const bool is_bare = layout.parameters.empty();
  if (is_bare || layout.problem.empty()) find_arguments(table, options, layout);
  if (is_bare) layout.coverage = Coverage::whole;  // the profiler runs every kernel that can solve a problem
  layout.objective = table.column("Runtime");
  find_other_columns(table, options, layout, "ms");
  const auto kind = is_bare ? table.find_column("OperationKind") : std::nullopt;
  const auto provider = table.find_column("Provider");
  read_rows(
      table,
      [&]() -> const TableLayout* {
        // A verifying library's row repeats the name of the kernel that it verified.
        if (provider && !layout.uses(*provider) && lowercase(table.cell(*provider)) != "cutlass") {
          into.leave("the provider is not CUTLASS", table.place());
          return nullptr;
        }
        if (kind) layout.kernel_name = concat("cutlass_", table.cell(*kind));
        return &layout;
      },
      into);
}

}  // namespace foretune
