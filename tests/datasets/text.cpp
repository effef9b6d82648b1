// Compression, archives and text encodings.
#include "datasets/text/compression.hpp"
#include "predictor/toml/unicode.hpp"
#include "tests/support/command.hpp"

namespace foretune::testing {

TEST_CASE("text in every common encoding becomes UTF-8 with Unix line ends") {
  using namespace std::string_literals;
  for (const std::string& bytes :
       {"a \xC2\xB5s\r\nb\r"s, "\xEF\xBB\xBF"s + "a \xC2\xB5s\nb\n", "a \xB5s\nb\n"s, "a\0 \0\xB5\0s\0\n\0b\0\n\0"s,
        "\0a\0 \0\xB5\0s\0\n\0b\0\n"s, "\xFF\xFE"s + "a\0 \0\xB5\0s\0\n\0b\0\n\0"s})
    CHECK(to_utf8(bytes) == "a µs\nb\n");
  CHECK(to_utf8("caf\xE9,1\xE9") == "café,1é");
  CHECK(to_utf8("\xFE\xFF\xD8\x3D\xDE\x00"s) == "\U0001F600");
  CHECK(to_utf8("").empty());
}

TEST_CASE("a compressed file opens whole, and a damaged one is refused") {
  // "abc\n" as a stored block, in which only the checksum shows a change.
  const std::string gzip(
      "\x1F\x8B\x08\0\0\0\0\0\0\x03\x01\x04\0\xFB\xFF"
      "abc\n"
      "\x4E\x81\x88\x47\x04\0\0\0",
      27);
  CHECK(decompress(gzip, "a.gz") == "abc\n");
  CHECK(decompress(gzip + gzip, "a.gz") == "abc\nabc\n");
  CHECK(decompress("plain", "a") == "plain");
  CHECK_THAT(refusal([&] { decompress(replaced(gzip, "abc", "abd"), "a.gz"); }), contains("damaged"));
  for (const std::string& whole : {gzip, compress_zstd("some text, some more text")}) {
    for (std::size_t size = 12; size < whole.size(); ++size)
      CHECK_THAT(refusal([&] { decompress(whole.substr(0, size), "cut"); }), contains("cut"));
  }
}

TEST_CASE("a tar archive gives its files under their long names, unless it is cut short") {
  const Folder folder;
  const std::string name = std::string(120, 'n') + "é.csv";
  folder.write(name, std::string(2000, 'x'));
  const std::string format = GENERATE("--format=gnu", "--format=pax");
  REQUIRE(Running({"/bin/tar", format, "-czf", folder / "a.tgz", "-C", folder / "", name}).wait().status == 0);
  const std::string bytes = read_input(folder / "a.tgz");
  REQUIRE(is_tar(bytes));
  const std::vector<TarEntry> entries = tar_entries(bytes, "a.tar");
  REQUIRE(entries.size() == 1);
  CHECK(entries[0].name == name);
  CHECK(entries[0].contents == std::string(2000, 'x'));
  CHECK_THAT(refusal([&] { tar_entries(bytes.substr(0, 2500), "a.tar"); }), contains("cut short"));
  CHECK_FALSE(is_tar(std::string(2000, 'x')));
}

}  // namespace foretune::testing
