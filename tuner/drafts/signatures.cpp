#include "tuner/drafts/signatures.hpp"

#include <algorithm>
#include <set>

#include "predictor/base/text.hpp"

namespace foretune::tuner {
namespace {

using Tokens = std::span<const SourceToken>;

std::string text_between(Tokens tokens, std::size_t first, std::size_t end) {
  std::string text;
  for (std::size_t i = first; i < end; ++i) text += tokens[i].text;
  return text;
}

Declaration declaration_of(Tokens tokens, std::size_t position) {
  static const std::set<std::string_view> qualifiers = {
      "volatile",     "static",     "extern",       "struct",     "signed",
      "__restrict__", "__restrict", "__constant__", "__device__", "__grid_constant__",
      "std",          "cuda"};
  Declaration declared;
  std::vector<std::string> words;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view text = tokens[i].text;
    if (text == "=") {
      declared.initial = text_between(tokens, i + 1, tokens.size());
      break;
    }
    if (text == "[") {
      const std::string extent = text_between(tokens, i + 1, closing_of(tokens, i));
      declared.size += extent.empty() ? "" : concat(declared.size.empty() ? "(" : " * (", extent, ')');
    }
    declared.is_const = declared.is_const || (text == "const" && !declared.is_pointer);
    declared.is_pointer = declared.is_pointer || text == "*" || text == "[";
    if (text == "[" || text == "<") i = closing_of(tokens, i);
    if (is_identifier(text) && text != "const" && !qualifiers.contains(text))
      words.emplace_back(text == "class" ? "typename" : text);
  }
  declared.name = words.size() > 1 ? words.back() : concat("unnamed_", position);
  declared.type = join(std::span(words).first(words.size() > 1 ? words.size() - 1 : words.size()), " ");
  return declared;
}

// Of the brackets that open at `opening`.
std::vector<Declaration> list_at(Tokens tokens, std::size_t opening) {
  std::vector<Declaration> all;
  const std::size_t end = closing_of(tokens, opening);
  for (std::size_t first = opening + 1, i = first; i <= end && first < end; ++i) {
    if (i < end && (tokens[i].text == "(" || tokens[i].text == "<")) i = std::min(closing_of(tokens, i), end - 1);
    if (i < end && tokens[i].text != ",") continue;
    if (tokens[first].text != "void" || i > first + 1)
      all.push_back(declaration_of(tokens.subspan(first, i - first), all.size()));
    first = i + 1;
  }
  return all;
}

// `statement` runs up to the opening brace of the body.
std::optional<KernelSignature> signature_of(Tokens statement) {
  KernelSignature kernel;
  for (std::size_t i = 1; i < statement.size(); ++i) {
    const std::string_view before = statement[i - 1].text;
    if (statement[i].text == "<" && before == "template") kernel.template_parameters = list_at(statement, i);
    if (statement[i].text == "(" && is_identifier(before) && !before.starts_with("__")) {
      kernel.name = before;
      kernel.parameters = list_at(statement, i);
    }
    if (statement[i].text == "<" || statement[i].text == "(") i = closing_of(statement, i);
  }
  return kernel.name.empty() ? std::nullopt : std::optional(kernel);
}

}  // namespace

std::size_t closing_of(Tokens tokens, std::size_t opening) {
  const std::string_view open = tokens[opening].text;
  const std::string_view close = open == "(" ? ")" : open == "[" ? "]" : open == "{" ? "}" : ">";
  std::size_t depth = 0;
  for (std::size_t i = opening; i < tokens.size(); ++i) {
    depth += tokens[i].text == open ? 1 : 0;
    if (tokens[i].text == close && --depth == 0) return i;
  }
  return tokens.size();
}

Declarations declarations_in(Tokens tokens) {
  Declarations found;
  // One for each open brace, and empty unless that is a named namespace's.
  std::vector<std::string> scopes;
  std::vector<SourceToken> statement;
  const auto count = [&](std::string_view word) { return std::ranges::count(statement, word, &SourceToken::text); };
  const auto has = [&](std::string_view word) { return count(word) > 0; };
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view text = tokens[i].text;
    if (tokens[i].in_directive) continue;
    const bool is_brace = text == "{" || text == "}";
    if (is_brace ? has("__global__") && count("(") > count(")") : text != ";") {
      statement.push_back(tokens[i]);
      continue;
    }
    if (text == "{" && has("__global__")) {
      const std::size_t end = closing_of(tokens, i);
      if (std::optional<KernelSignature> kernel = signature_of(statement)) {
        kernel->name.insert(0, join(scopes, ""));
        kernel->body = tokens.subspan(i, end - i);
        found.kernels.push_back(std::move(*kernel));
      }
      i = end;
    } else if (text == "{") {
      const bool is_named = statement.size() > 1 && statement.front().text == "namespace";
      scopes.push_back(is_named ? text_between(statement, 1, statement.size()) + "::" : "");
    } else if (text == "}" && !scopes.empty()) {
      scopes.pop_back();
    } else if ((has("__constant__") || (has("__device__") && !has("("))) && !has("=")) {
      found.variables.emplace_back(declaration_of(statement, 0)).scope = join(scopes, "");
    }
    statement.clear();
  }
  return found;
}

}  // namespace foretune::tuner
