#include "kernels/compile/tokens.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool starts_with_digit(std::string_view text) { return std::isdigit(static_cast<unsigned char>(text.front())) != 0; }

// Of the token or comment that `rest` starts with.
std::size_t token_length(std::string_view rest) {
  const auto until = [&](std::string_view end, std::size_t from) {
    const std::size_t at = rest.find(end, from);
    return at == std::string_view::npos ? rest.size() : at + end.size();
  };
  if (rest.starts_with("//")) return std::min(rest.find('\n'), rest.size());
  if (rest.starts_with("/*")) return until("*/", 2);
  if (rest.starts_with("R\"")) return until(concat(')', rest.substr(2, rest.find('(') - 2), '"'), 2);
  std::size_t length = 1;
  if (rest[0] == '"' || rest[0] == '\'') {
    while (length < rest.size() && rest[length] != rest[0] && rest[length] != '\n')
      length += rest[length] == '\\' ? 2 : 1;
    return length < rest.size() && rest[length] == '\n' ? length : std::min(length + 1, rest.size());
  }
  if (!is_word_character(rest[0])) return 1;
  const auto continues = [&](char c) {
    return is_word_character(c) || (starts_with_digit(rest) && (c == '.' || c == '\''));
  };
  while (length < rest.size() && continues(rest[length])) ++length;
  return length;
}

std::string_view from_to(const SourceToken& first, const SourceToken& last) {
  return {first.text.data(), last.text.data() + last.text.size()};
}

bool is_directive(const std::vector<SourceToken>& tokens, std::size_t at, std::string_view start) {
  return tokens[at].text == "#" && at + 2 < tokens.size() && (at == 0 || tokens[at - 1].line < tokens[at].line) &&
         tokens[at + 1].text.starts_with(start);
}

// A default argument and a loop's counter are not constants, so the declaration must start a statement.
bool is_constant(const std::vector<SourceToken>& tokens, std::size_t name) {
  if (name + 3 >= tokens.size() || tokens[name].in_directive || tokens[name + 1].text != "=" ||
      tokens[name + 3].text != ";")
    return false;
  const std::string_view value = tokens[name + 2].text;
  if (!starts_with_digit(value) && value != "true" && value != "false") return false;
  for (std::size_t i = name; i-- > 0 && (is_identifier(tokens[i].text) || tokens[i].text == ":");) {
    if (tokens[i].text == "const" || tokens[i].text == "constexpr") return true;
  }
  return false;
}

}  // namespace

std::vector<SourceToken> tokens_of(std::string_view source) {
  std::vector<SourceToken> tokens;
  std::size_t line = 1;
  bool in_directive = false;
  for (std::string_view rest = source; !rest.empty();) {
    const std::size_t continuation = rest.starts_with("\\\n") ? 2 : rest.starts_with("\\\r\n") ? 3 : 0;
    const std::string_view text = rest.substr(0, continuation > 0 ? continuation : token_length(rest));
    rest.remove_prefix(text.size());
    in_directive = in_directive || text == "#";
    const bool is_blank = continuation > 0 || std::isspace(static_cast<unsigned char>(text[0])) != 0 ||
                          text.starts_with("//") || text.starts_with("/*");
    if (!is_blank || (in_directive && text == "\n")) tokens.push_back({text, line, in_directive});
    in_directive = in_directive && text != "\n";
    line += std::ranges::count(text, '\n');
  }
  if (in_directive) tokens.push_back({"\n", line, true});
  return tokens;
}

std::vector<SourceSetting> settings_in(const std::vector<SourceToken>& tokens) {
  std::vector<SourceSetting> settings;
  std::set<std::string_view> undefined;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (is_constant(tokens, i)) settings.push_back({tokens[i].text, tokens[i + 2].text, {}, tokens[i].line});
    if (is_directive(tokens, i, "undef")) undefined.insert(tokens[i + 2].text);
    if (!is_directive(tokens, i, "define") || !is_identifier(tokens[i + 2].text)) continue;
    const SourceToken& name = tokens[i + 2];
    if (tokens[i + 3].text == "(" && tokens[i + 3].text.data() == name.text.data() + name.text.size()) continue;
    std::size_t last = i + 2;
    while (tokens[last + 1].text != "\n") ++last;
    settings.push_back({name.text, last > i + 2 ? from_to(tokens[i + 3], tokens[last]) : std::string_view(),
                        from_to(tokens[i], tokens[last]), name.line});
  }
  std::erase_if(settings, [&](const SourceSetting& setting) { return undefined.contains(setting.name); });
  return settings;
}

std::vector<SourceToken> tested_names(const std::vector<SourceToken>& tokens) {
  std::vector<SourceToken> names;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (!is_directive(tokens, i, "if") && !is_directive(tokens, i, "elif")) continue;
    for (i += 2; tokens[i].text != "\n"; ++i) {
      if (is_identifier(tokens[i].text) && tokens[i].text != "defined") names.push_back(tokens[i]);
    }
  }
  return names;
}

}  // namespace foretune
