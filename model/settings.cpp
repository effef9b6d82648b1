#include "model/settings.hpp"

#include <variant>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/network/vector_code.hpp"

namespace foretune {
namespace {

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
                                                {"teachers", &S::teachers, 2, 64},
                                                {"imagined", &S::imagined, 1, 1000},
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

}  // namespace foretune
