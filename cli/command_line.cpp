#include "cli/command_line.hpp"

#include <unistd.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdlib>
#include <variant>

#include "predictor/base/text.hpp"
#include "tuner/target.hpp"

namespace foretune::cli {
namespace {

template <typename T>
CLI::Option* add_option(CLI::App& app, const Flag& flag, T& place) {
  const std::string help(flag.help);
  if constexpr (std::is_same_v<T, bool>) {
    return app.add_flag(flag.name(), place, help);
  } else if constexpr (std::is_same_v<T, Duration>) {
    return app.add_option_function<std::string>(
        flag.name(), [&](const std::string& text) { place = parse_duration(text, flag.name()); }, help);
  } else if constexpr (std::is_same_v<T, Problems>) {
    return app.add_option(flag.name(), place.file, help);
  } else if constexpr (std::is_same_v<T, std::size_t> || std::is_same_v<T, std::optional<std::size_t>>) {
    return app.add_option(flag.name(), place, help)->check([](const std::string& text) {
      return std::string(trim(text).starts_with('-') ? "it cannot be negative" : "");
    });
  } else {
    return app.add_option(flag.name(), place, help);
  }
}

void add_flag(CLI::App& app, const Flag& flag) {
  CLI::Option* option = std::visit([&](auto* place) { return add_option(app, flag, *place); }, flag.place);
  option->required(flag.is_required())->type_name(flag.choices().empty() ? std::string(flag.form) : "");
  if (flag.label.starts_with('-')) option->allow_extra_args(false);
  if (!flag.choices().empty()) option->transform(CLI::IsMember(flag.choices(), CLI::ignore_case));
}

// A misspelt command or option gets the nearest right one.
std::string explain(const CLI::App& app, const CLI::ParseError& error, std::span<char*> words) {
  std::vector<std::string> names;
  const auto chosen = app.get_subcommands();
  if (chosen.empty()) {
    for (const CLI::App* each : app.get_subcommands(nullptr)) names.push_back(each->get_name());
    return words.size() > 1 ? unknown_name("command", words[1], names)
                            : "give a command: " + join(names, ", ") + ". 'foretune --help' says more";
  }
  for (const CLI::Option* option : chosen.front()->get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  for (const std::string_view word : words) {
    const std::string name(word.substr(0, word.find('=')));
    if (name.starts_with("--") && std::find(names.begin(), names.end(), name) == names.end())
      return unknown_name("option", name, names);
  }
  return concat(error.what(), ". 'foretune ", chosen.front()->get_name(), " --help' says more");
}

}  // namespace

int run_command_line(const std::vector<Command>& commands, std::span<char*> words) {
  Invocation invocation{.words = words};
  CLI::App app("Predicts the fastest launch configuration of a GPU kernel.", "foretune");
  app.set_version_flag("--version", "foretune " FORETUNE_VERSION);
  const Flag json{"--json", &invocation.json, "", "Print JSON on standard output"};
  add_flag(app, json);
  app.require_subcommand(1);
  for (const Command& each : commands) {
    CLI::App& own = *app.add_subcommand(each.name, each.description);
    for (const Flag& flag : each.flags) add_flag(own, flag);
    add_flag(own, json);
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw InputError(explain(app, error, words));
  }
  return commands[index_named(commands, app.get_subcommands().front()->get_name()).value()].run(invocation);
}

void become_script(const std::string& name, std::vector<std::string> arguments) {
  const char* python = std::getenv("FORETUNE_PYTHON");
  arguments.insert(arguments.begin(), {python != nullptr ? python : "python3", helper_program(name, "a whole build")});
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  ::execvp(words[0], words.data());
}

}  // namespace foretune::cli
