// The pieces of a page. Whatever is not an `Html` is text, and is escaped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace foretune::tuner {

struct Html {
  std::string markup;
  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

std::string escaped(std::string_view text);
Html element(std::string_view tag, std::string_view text);
/// The first row is the header. The first `text_columns` stand to the left, and the rest to the right.
Html table_element(const std::vector<std::vector<std::string>>& rows, std::size_t text_columns = 1);
/// Side by side, where the window is wide enough.
Html panels(const std::vector<Html>& parts);
Html whole_page(std::string_view title, const Html& body);

}  // namespace foretune::tuner
