#include <fmt/core.h>

#include "cli/collecting.hpp"
#include "cli/commands/commands.hpp"
#include "cli/program.hpp"
#include "datasets/shipped.hpp"

namespace foretune {

void collect_on_ray(const Arguments& arguments, std::span<char*> words) {
  if (!arguments.shard.empty() || !arguments.devices.empty())
    throw InputError("with --ray, Ray places the shards, so --shard and --devices do not apply");
  kernel_to_measure(find_target(arguments), arguments);
  become_script("foretune-ray-collect.py", program_folder() / "foretune", words.subspan(1));
  throw InputError("--ray needs python3, or $FORETUNE_PYTHON: " + system_error_text());
}

void collect_command(const Arguments& arguments) {
  const CollectReport report = collect(arguments);
  if (!arguments.json) return fmt::print("{}\n", summary_of(report));
  Document outcomes = Document::table();
  for (const auto& [outcome, count] : report.outcomes) outcomes.set(to_string(outcome), count);
  print_json(Document::table(
      {{"sweeps", report.sweeps},
       {"sweeps_done", report.sweeps_done},
       {"sweeps_found_complete", report.sweeps_found_complete},
       {"sweeps_unavailable", report.sweeps_unavailable},
       {"pairs", report.pairs},
       {"outcomes", outcomes},
       {"seconds", report.seconds},
       {"compile_seconds", report.compile_seconds},
       {"pairs_per_second", static_cast<double>(report.pairs) / (report.seconds - report.compile_seconds)},
       {"pairs_per_second_under_50_us", static_cast<double>(report.short_pairs) / report.short_seconds},
       {"peak_memory_bytes", peak_memory_bytes(Whose::own)},
       {"worker_peak_memory_bytes", peak_memory_bytes(Whose::children)}}));
}

}  // namespace foretune
