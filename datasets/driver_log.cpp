#include "datasets/driver_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::string_view driver_name = "MIOpenDriver";

struct Flag {
  std::string_view letter;
  std::string_view word;
  /// Negative if the flag must be given.
  std::int64_t otherwise;
};
constexpr std::array<Flag, 16> driver_flags = {{{"-n", "--batchsize", -1},
                                                {"-c", "--in_channels", -1},
                                                {"-H", "--in_h", -1},
                                                {"-W", "--in_w", -1},
                                                {"-k", "--out_channels", -1},
                                                {"-y", "--fil_h", -1},
                                                {"-x", "--fil_w", -1},
                                                {"-p", "--pad_h", 0},
                                                {"-q", "--pad_w", 0},
                                                {"-u", "--conv_stride_h", 1},
                                                {"-v", "--conv_stride_w", 1},
                                                {"-l", "--dilation_h", 1},
                                                {"-j", "--dilation_w", 1},
                                                {"-g", "--group_count", 1},
                                                {"-F", "--forw", 0},
                                                {"-_", "--spatial_dim", 2}}};

struct DriverCommand {
  std::size_t line;
  std::vector<std::string> words;

  const std::string* after(std::string_view letter, std::string_view word) const {
    // Of a repeated flag, the last counts.
    const auto flag = std::find_if(words.rbegin(), words.rend(),
                                   [&](const std::string& each) { return each == letter || each == word; });
    return flag == words.rend() || flag == words.rbegin() ? nullptr : &flag[-1];
  }
};

bool is_flag(const std::string& word) { return word.starts_with('-') && !parse_integer(word); }

std::vector<std::string> shell_words(std::string_view line) {
  std::string spaced(line);
  std::ranges::replace_if(
      spaced, [](char c) { return std::string_view("\t\\\"'`,").find(c) != std::string_view::npos; }, ' ');
  std::vector<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

// A line of flags goes on with the command before it, unless it repeats one: then it is the rest of a lost command.
std::vector<DriverCommand> commands_of(std::string_view text,
                                       const std::function<void(const char*, std::size_t)>& leave) {
  std::vector<DriverCommand> commands;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).starts_with('#')) continue;
    if (const std::size_t start = line.rfind(driver_name); start != std::string_view::npos) {
      commands.push_back({number, shell_words(line.substr(start + driver_name.size()))});
      continue;
    }
    const std::vector<std::string> words = shell_words(line);
    if (words.empty() || commands.empty() || !(is_flag(words.front()) || parse_integer(words.front()))) continue;
    std::vector<std::string>& before = commands.back().words;
    if (before.size() > 200 || std::ranges::any_of(words, [&](const std::string& word) {
          return is_flag(word) && std::ranges::count(before, word) > 0;
        })) {
      leave("are parts of a command", number);
    } else {
      before.insert(before.end(), words.begin(), words.end());
    }
  }
  return commands;
}

using Numbers = std::map<char, std::int64_t>;

std::optional<Numbers> numbers_of(const DriverCommand& command) {
  Numbers numbers;
  for (const Flag& flag : driver_flags) {
    const std::string* text = command.after(flag.letter, flag.word);
    const std::int64_t number = text != nullptr ? parse_integer(*text).value_or(-1) : flag.otherwise;
    if (number < (flag.otherwise == 0 ? 0 : 1) || number > 1 << 30) return std::nullopt;
    numbers[flag.letter[1]] = number;
  }
  // A padding mode overrules -p and -q, but the driver ignores it for a dilated filter.
  const std::string* mode = command.after("-z", "--pad_mode");
  const bool is_dilated = numbers['l'] * numbers['j'] > 1 && numbers['y'] * numbers['x'] > 1;
  if (mode == nullptr || is_dilated || (*mode != "same" && *mode != "valid")) return numbers;
  for (const auto [pad, side, filter, stride] : {std::array{'p', 'H', 'y', 'u'}, std::array{'q', 'W', 'x', 'v'}}) {
    const std::int64_t last_step = (numbers[side] - 1) % numbers[stride] + 1;
    numbers[pad] = *mode == "same" ? std::max<std::int64_t>(numbers[filter] - last_step, 0) / 2 : 0;
  }
  return numbers;
}

// `direction` is 0 for forward, 1 for backward data and 2 for backward weights.
Record problem_of(const Spec& spec, Numbers at, const std::string& type, std::size_t direction) {
  Record problem = {{"n", at['n']},        {"pad_h", at['p']},      {"pad_w", at['q']},      {"stride_h", at['u']},
                    {"stride_w", at['v']}, {"dilation_h", at['l']}, {"dilation_w", at['j']}, {"groups", at['g']}};
  if (!find_field(spec, "fh")) {
    problem.insert(problem.end(),
                   {{"c", at['c']},
                    {"h", at['H']},
                    {"w", at['W']},
                    {"k", at['k']},
                    {"r", at['y']},
                    {"s", at['x']},
                    {"direction", std::array{"forward", "backward_data", "backward_weights"}[direction]}});
    if (type == "BF16") problem.push_back({"dtype", type});
    return problem;
  }
  // MIOpen's keys name the tensor that is read first.
  std::array<std::int64_t, 3> input = {at['c'], at['H'], at['W']};
  std::array<std::int64_t, 3> output = {at['k'], (at['H'] + 2 * at['p'] - at['l'] * (at['y'] - 1) - 1) / at['u'] + 1,
                                        (at['W'] + 2 * at['q'] - at['j'] * (at['x'] - 1) - 1) / at['v'] + 1};
  if (direction != 0) std::swap(input, output);
  problem.insert(problem.end(), {{"c", input[0]},
                                 {"h", input[1]},
                                 {"w", input[2]},
                                 {"k", output[0]},
                                 {"oh", output[1]},
                                 {"ow", output[2]},
                                 {"fh", at['y']},
                                 {"fw", at['x']},
                                 {"dtype", type},
                                 {"direction", std::array{"F", "B", "W"}[direction]}});
  return problem;
}

}  // namespace

bool is_driver_log(std::string_view text) {
  const std::size_t at = text.find(concat(driver_name, " conv"));
  return at != std::string_view::npos && text.find(" -", at) != std::string_view::npos;
}

std::vector<ListedProblem> parse_driver_log(const Spec& spec, std::string_view text, const std::string& origin,
                                            const Warn& warn) {
  static const std::map<std::string, std::string> types = {
      {"conv", "FP32"}, {"convfp16", "FP16"}, {"convbfp16", "BF16"}, {"convint8", "INT8"}};
  if (!find_field(spec, "stride_h"))
    throw InputError(fmt::format("{}: a log of MIOpenDriver, but {} is no convolution", origin, spec.name));
  std::map<std::string, std::vector<std::size_t>> left;
  std::vector<ListedProblem> problems;
  bool changes_type = false;
  for (const DriverCommand& command :
       commands_of(text, [&](const char*reason, std::size_t line) { left[reason].push_back(line); })) {
    const auto type = types.find(command.words.empty() ? "" : command.words.front());
    const auto numbers = numbers_of(command);
    const std::string* mode = command.after("-m", "--mode");
    const char* reason = type == types.end() ? "are not convolutions"
                         : !numbers          ? "lack a size"
                         : numbers->at('_') != 2 || (mode != nullptr && *mode == "trans")
                             ? "are transposed or three-dimensional"
                             : nullptr;
    if (reason != nullptr) {
      left[reason].push_back(command.line);
      continue;
    }
    changes_type = changes_type || (!find_field(spec, "fh") && !type->second.ends_with("16"));
    for (std::size_t direction = 0; direction < 3; ++direction) {
      if (numbers->at('F') != 0 && (numbers->at('F') >> direction & 1) == 0) continue;
      try {
        Record fields = problem_of(spec, *numbers, type->second, direction);
        const std::string* layout = command.after("-I", "--in_layout");
        if (layout != nullptr && find_field(spec, "fh") && find_field(spec, "layout"))
          fields.push_back({"layout", *layout});
        problems.push_back({bind_problem(spec, fields), {}, concat(origin, ':', command.line)});
      } catch (const InputError& error) {
        left[concat("hold a problem that ", spec.name, " does not take (", error.what(), ')')].push_back(command.line);
      }
    }
  }
  for (const auto& [reason, lines] : left)
    warn(fmt::format("{}: left out {} lines that {}, such as line {}", origin, lines.size(), reason, lines.front()));
  if (changes_type)
    warn(fmt::format("{}: {} has no fp32 or int8, so those convolutions are taken as fp16", origin, spec.name));
  return problems;
}

}  // namespace foretune
