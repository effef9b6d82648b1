// What the three programs share: reading the command line, reporting errors, and starting each other.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cli/arguments.hpp"

namespace foretune {

/// Returns the exit status: 0 or what `run` returns, 2 for bad input, and 1 for any other error.
int run_program(int count, const char* const* words, const std::function<int(const Arguments&)>& run);

/// The path of a helper that lies beside the program. Throws Error, saying what it needs, if it was not built.
std::string helper_program(const std::string& name);

/// Replaces this process by a helper written in Python. Returns only if there is no Python.
void become_script(const std::string& name, std::string first_argument, std::span<char*> words);

enum class Whose : std::uint8_t { own, children };
std::int64_t peak_memory_bytes(Whose whose);

}  // namespace foretune
