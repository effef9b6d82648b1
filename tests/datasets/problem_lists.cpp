#include "datasets/problem_list.hpp"
#include "datasets/text/compression.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

std::string problems_in(const std::string& bytes) {
  const Folder folder;
  const auto spec = toy_spec();
  std::vector<std::string> described;
  for (const ListedProblem& listed : read_problems(*spec, folder.write("list.csv", bytes), [](const std::string&) {}))
    described.push_back(describe(*spec, listed.problem));
  return join(described, "; ");
}

std::string as_utf16(std::string_view text, bool big_endian) {
  std::string wide = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : text) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

}  // namespace

TEST_CASE("a list of problems reads the same however it was saved") {
  const std::string plain = "rows,cols\n64,4096\n7,8\n";
  for (const std::string& text : std::vector<std::string>{
           plain, "\xEF\xBB\xBF" + plain, as_utf16(plain, false), as_utf16(plain, true), compress_zstd(plain),
           "rows,cols\r\n64,4096\r\n7,8", "rows;cols\n64,0;4096\n7;8,0\n", "rows\tcols\n64\t4096\n7\t8\n",
           "\"rows\",\"cols\"\n\"64\",\"4,096\"\n\"7\",\"8\"\n", "COLS, Rows \n 4096 , 64.0\n8,7\n",
           "My shapes\n\nrows,cols\n# a comment\n64,4096\n\n,\n7,8\n", "note,rows,cols,more\na,64,4096,\nb,7,8,c\n",
           "| rows | cols |\n|---|---|\n| 64 | 4096 |\n| 7 | 8 |\n", "rows cols\n64  4096\n7   8\n",
           "rows=64 cols=4096\ncols=8 rows=7 # logged\n"}) {
    INFO(text);
    CHECK(problems_in(text) == "rows=64 cols=4096; rows=7 cols=8");
  }
}

TEST_CASE("a bad list of problems is refused with the line and the cause") {
  const auto complaint = [](const std::string& text) { return refusal([&] { problems_in(text); }); };
  CHECK_THAT(complaint("rows,cols\n1,8\n2,many\n"), contains("list.csv:3") && contains("many"));
  CHECK_THAT(complaint("rows,cols\n-1,8\n"), contains("list.csv:2") && contains("positive"));
  CHECK_THAT(complaint("rows,cols\n1,8,9\n"), contains("list.csv:2") && contains("3 cells"));
  CHECK_THAT(complaint("rows,cols\n1\n"), contains("list.csv:2") && contains("cols"));
  CHECK_THAT(complaint("rows,colls\n1,8\n"), contains("colls"));
  CHECK_THAT(complaint("rows;cols\n1.000;8\n"), contains("could be"));
  CHECK_THAT(complaint("rows,cols\n"), contains("no problem"));
  CHECK_THAT(complaint(""), contains("empty"));
}

TEST_CASE("compressed data that expands past the limit is refused") {
  const std::string bomb = compress_zstd(std::string(1 << 22, 'x'));
  CHECK(decompress(bomb, "bomb").size() == 1 << 22);
  CHECK_THAT(refusal([&] { decompress(bomb, "bomb", 1 << 20); }), contains("bomb"));
  CHECK_THAT(refusal([&] { decompress(bomb.substr(0, bomb.size() - 3), "cut"); }), contains("cut"));
}

}  // namespace foretune::testing
