#include "model/settings.hpp"

#include <algorithm>
#include <cmath>
#include <variant>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/network/vector_code.hpp"

namespace foretune {
namespace {

constexpr double problems_for_full_rate = 30;
// An earlier model's knowledge lasts only where it is rehearsed.
constexpr std::size_t min_rehearsed = 5000;
constexpr std::size_t max_synthetic = 40'000;

struct Setting {
  std::string_view name;
  std::variant<std::size_t TrainSettings::*, double TrainSettings::*> member;
  double min;
  double max;
  std::size_t multiple = 1;
};

const std::vector<Setting>& all_settings() {
  using S = TrainSettings;
  static const std::vector<Setting> settings = {{"knots", &S::knots, 1, 64},
                                                {"encoder_width", &S::encoder_width, 0, 2048, row_multiple},
                                                {"encoder_layers", &S::encoder_layers, 1, 8},
                                                {"state_width", &S::state_width, 0, 1024, row_multiple},
                                                {"scorer_width", &S::scorer_width, 0, 1024, row_multiple},
                                                {"scorer_layers", &S::scorer_layers, 0, 8},
                                                {"steps", &S::steps, 0, 1e8},
                                                {"batch", &S::batch, 0, 65536},
                                                {"candidates", &S::candidates, 2, 4096},
                                                {"learning_rate", &S::learning_rate, 1e-7, 1},
                                                {"weight_decay", &S::weight_decay, 0, 100},
                                                {"dropout", &S::dropout, 0, 0.9},
                                                {"temperature", &S::temperature, 1e-4, 10},
                                                {"teachers", &S::teachers, 1, 64},
                                                {"imagined", &S::imagined, 1, 1000},
                                                {"shortlist", &S::shortlist, 0, 4096},
                                                {"beam", &S::beam, 1, 100'000},
                                                {"margin", &S::margin, 0, 1000},
                                                {"decoder_weight", &S::decoder_weight, 0, 1000}};
  return settings;
}

}  // namespace

void TrainSettings::set(std::span<const std::string> assignments) {
  for (const std::string& assignment : assignments) {
    const auto parts = split(assignment, '=');
    const auto index = index_named(all_settings(), parts.front());
    if (!index) throw InputError(unknown_name("setting", parts.front(), names_of(all_settings())));
    const Setting& setting = all_settings()[*index];
    const auto value = parts.size() == 2 ? parse_real(parts.back()) : std::nullopt;
    if (!value || !(*value >= setting.min && *value <= setting.max))
      throw InputError(concat("the setting ", setting.name, " takes a number from ", setting.min, " to ", setting.max));
    if (const auto* real = std::get_if<double TrainSettings::*>(&setting.member)) {
      this->** real = *value;
      continue;
    }
    const auto count = static_cast<std::size_t>(*value);
    if (static_cast<double>(count) != *value || count % setting.multiple != 0)
      throw InputError(concat("the setting ", setting.name, " takes a multiple of ", setting.multiple));
    this->*std::get<std::size_t TrainSettings::*>(setting.member) = count;
  }
}

Document TrainSettings::to_document() const {
  Document document = Document::table({{"seed", seed}});
  for (const Setting& setting : all_settings())
    std::visit([&](auto member) { document.set(setting.name, this->*member); }, setting.member);
  return document;
}

// Small tables are gone through more often, and large ones in larger batches.
void TrainSettings::fit_to_table(std::size_t problems, bool has_scorer, bool from_earlier_model) {
  keeps_to_start = from_earlier_model;
  stops_early = steps == 0;
  const double root = std::sqrt(static_cast<double>(problems));
  const auto fill = [](std::size_t& setting, double value) {
    if (setting == 0) setting = static_cast<std::size_t>(value);
  };
  fill(batch, std::clamp(has_scorer ? 2.2 * root : root, 16.0, 128.0));
  fill(steps, has_scorer ? std::clamp(45 * root, 300.0, 5000.0) : std::clamp(30 * root, 500.0, 10'000.0));
  fill(teachers, has_scorer ? 6 : 4);
  fill(imagined, has_scorer ? 24 : 12);
  if (learning_rate == 0) learning_rate = has_scorer ? 0.02 : 0.004;
}

TrainSettings TrainSettings::for_heirs(std::size_t problems, std::size_t complete) const {
  TrainSettings heirs = *this;
  // A few contenders for each problem are soon learnt by heart, at the cost of what the earlier model knew.
  if (2 * complete < problems) heirs.steps = (steps + 3) / 4;
  heirs.learning_rate *= std::min(static_cast<double>(problems) / problems_for_full_rate, 1.0);
  return heirs;
}

TrainSettings TrainSettings::for_student(std::size_t own_steps, double teachers_rate) const {
  TrainSettings student = *this;
  student.steps = own_steps;
  student.learning_rate = teachers_rate;
  student.weight_decay /= 4;  // there is little left to learn by heart
  return student;
}

std::size_t TrainSettings::synthetic_count(std::size_t problems, double measured_part) const {
  const auto wanted = static_cast<std::size_t>(static_cast<double>(imagined * problems) * measured_part);
  return std::max({std::min(wanted, max_synthetic), problems, keeps_to_start ? min_rehearsed : 0});
}

}  // namespace foretune
