// What nearly every test needs.
#pragma once

#include <algorithm>
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "foretune/error.hpp"
#include "foretune/predictor.hpp"
#include "predictor/base/document.hpp"
#include "predictor/base/text.hpp"

namespace foretune::testing {

using Catch::Approx;
inline auto contains(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }

/// The message of the InputError that `work` throws; empty if it throws nothing.
std::string refusal(const std::function<void()>& work);

/// A file of the checkout. $FORETUNE_SOURCE names the checkout if the tests were built elsewhere.
std::string source_file(const std::string& path);
/// A file of the outside data, which is in $FORETUNE_DATA or in shared/data beside the checkout. Skips without it.
std::string outside_file(const std::string& path);
std::string contents_of(const std::string& file);
/// Fails the test unless `text` holds `from`.
std::string replaced(std::string text, const std::string& from, const std::string& to);

/// A temporary folder.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string operator/(const std::string& name) const { return path_ / name; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace foretune::testing
