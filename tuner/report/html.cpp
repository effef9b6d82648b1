#include "tuner/report/html.hpp"

#include <fmt/format.h>

namespace foretune::tuner {
namespace {

constexpr std::string_view style = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 1180px; margin: 0 auto; padding: 1em 1.5em 3em }
h1 { font-size: 1.1em; color: #5b6575; margin: 0 }
h2 { font-size: 1.6em; margin: .6em 0 .2em }
h3 { font-size: 1.05em; margin: 1.3em 0 .2em }
p { margin: .2em 0 .6em; color: #434c5c }
.panels { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(480px, 100%), 1fr)); gap: 0 2.5em }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .3em .6em; border-bottom: 1px solid #e2e6ec; text-align: right; vertical-align: top }
th { white-space: nowrap }
.text { text-align: left }
svg { width: 100%; height: auto; font-size: 12px; fill: #434c5c }
)";

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    safe += is_special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return safe;
}

Html element(std::string_view tag, std::string_view text) {
  return {fmt::format("<{0}>{1}</{0}>\n", tag, escaped(text))};
}

Html table_element(const std::vector<std::vector<std::string>>& rows, std::size_t text_columns) {
  std::string markup = R"(<div class="scroll"><table>)";
  for (const auto& row : rows) {
    markup += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i)
      markup += fmt::format("<{0}{1}>{2}</{0}>", &row == rows.data() ? "th" : "td",
                            i < text_columns ? R"( class="text")" : "", escaped(row[i]));
    markup += "</tr>\n";
  }
  return {markup + "</table></div>\n"};
}

Html panels(const std::vector<Html>& parts) {
  std::string markup = R"(<div class="panels">)";
  for (const Html& part : parts) markup += "<div>" + part.markup + "</div>\n";
  return {markup + "</div>\n"};
}

Html whole_page(std::string_view title, const Html& body) {
  return {fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>
{2}</body></html>
)",
                      escaped(title), style, body.markup)};
}

}  // namespace foretune::tuner
