#include "datasets/exchange/formats.hpp"

#include <algorithm>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"
#include "predictor/toml/unicode.hpp"

namespace foretune {

std::span<const Format> formats() {
  static constexpr std::array<Format, 7> all = {{
      {"miopen", is_miopen, import_miopen, nullptr},
      {"kernel-tuner", is_kernel_tuner, import_kernel_tuner, nullptr},
      {"t4", is_t4, import_t4, export_t4},
      {"vllm", is_vllm, import_vllm, nullptr},
      {"nvbench", is_nvbench, import_nvbench, nullptr},
      {"cutlass", is_cutlass, import_cutlass, nullptr},
      {"csv", [](const InputFile& source) { return !source.is_json(); }, import_csv, export_csv},
  }};
  return all;
}

const Format& format_named(const std::string& name) {
  const auto index = index_named(formats(), name);
  if (!index) throw InputError(unknown_name("format", name, names_of(formats())));
  return formats()[*index];
}

const std::string& InputFile::text() const {
  if (!text_) text_ = to_utf8(bytes);
  return *text_;
}

bool InputFile::has_line_with(std::initializer_list<std::string_view> words) const {
  const std::string start = lowercase(std::string_view(text()).substr(0, 1 << 14));
  return !is_json() && std::ranges::any_of(split(start, '\n'), [&](std::string_view line) {
    return std::ranges::all_of(words, [&](std::string_view word) { return line.find(word) != std::string_view::npos; });
  });
}

bool InputFile::is_json() const {
  const std::string_view all = trim(text());
  const std::string_view first = trim(all.substr(0, all.find('\n')));
  const std::string_view rest = trim(all.substr(first.size()));
  return all.starts_with('{') && (!first.ends_with('}') || rest.empty() || rest.find_first_of(",]}{") == 0);
}

const PythonJson& InputFile::json(bool must_be_whole) const {
  if (!json_) json_ = parse_python_json(text(), origin);
  if (must_be_whole && !json_->is_whole) throw InputError(origin + ": the file ends too early");
  return *json_;
}

}  // namespace foretune
