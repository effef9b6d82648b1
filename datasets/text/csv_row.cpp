// A file of its own, because Boost.Spirit is slow to compile.
#include "datasets/text/csv_row.hpp"

#include <boost/spirit/home/x3.hpp>

namespace foretune {

bool take_csv_row(std::string_view& text, char delimiter, std::size_t max_cells, std::vector<std::string>& cells) {
  namespace x3 = boost::spirit::x3;
  using x3::lit;
  const auto any = x3::standard::char_;
  const auto blanks = *(lit(' ') | lit(delimiter == '\t' ? ' ' : '\t'));
  const auto separator = lit(delimiter) | lit(delimiter == ' ' ? '\t' : delimiter);
  const auto end = separator | '\n' | x3::eoi;
  const auto as_cell = [](auto parser) { return x3::rule<struct CsvCell, std::string>() = parser; };
  const auto quoted = [&](char mark, char forbidden) {
    const auto character = (any - mark - forbidden) | (lit(mark) >> any(mark));
    return as_cell(mark >> *character >> mark >> (&end | (blanks >> &end)));
  };
  const auto keep = [&](auto& context) { cells.push_back(std::move(x3::_attr(context))); };
  const auto cell = blanks >> (quoted('"', '"')[keep] | quoted('\'', '\n')[keep] | as_cell(*(any - end))[keep]);
  const char* at = text.data();
  x3::parse(at, text.data() + text.size(), cell >> x3::repeat(std::size_t{0}, max_cells)[separator >> cell]);
  text.remove_prefix(at - text.data());
  return cells.size() <= max_cells;
}

}  // namespace foretune
