#include "predictor/base/bytes.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/random.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

TEST_CASE("a model file round-trips") {
  const auto model = untrained_model(toy_spec(), GENERATE(true, false));
  const std::string bytes = encode_model(*model);
  CHECK(encode_model(*decode_model(bytes, "m")) == bytes);
  const Folder folder;
  const Record problem = {{"rows", 77}, {"cols", 256}};
  CHECK(Predictor::load(folder.write("m.ftm", bytes)).predict(problem).configuration() ==
        Predictor(model, {}).predict(problem).configuration());
}

TEST_CASE("a damaged model file is refused by name") {
  const std::string bytes = encode_model(*untrained_model(toy_spec()));
  for (std::size_t at = 0; at < bytes.size(); at += at < 64 ? 1 : 499) {
    std::string flipped = bytes;
    flipped[at] = static_cast<char>(flipped[at] ^ 0x10);
    REQUIRE_THAT(refusal([&] { decode_model(flipped, "m.ftm"); }), contains("m.ftm"));
    REQUIRE_THAT(refusal([&] { decode_model(bytes.substr(0, at), "m.ftm"); }), contains("m.ftm"));
  }
  CHECK_THAT(refusal([] { Predictor::load("/nowhere/m.ftm"); }), contains("/nowhere/m.ftm"));
}

TEST_CASE("a model file from a newer version is refused as such") {
  std::string bytes = encode_model(*untrained_model(toy_spec()));
  bytes[8] = static_cast<char>(model_format_version + 1);
  CHECK_THAT(refusal([&] { decode_model(bytes, "m.ftm"); }), contains("newer foretune"));
}

TEST_CASE("a model file with a right checksum and wrong contents is refused, or predicts by its rules") {
  const std::string bytes = encode_model(*untrained_model(toy_spec()));
  ByteReader header(bytes);
  const std::string_view start = header.raw(12);
  header.fixed<std::uint64_t>();
  const std::string body(header.counted());
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 600; ++trial) {
    std::string changed = body;
    changed[random.index(trial % 2 == 0 ? 3000 : body.size())] = static_cast<char>(random.next());
    ByteWriter out;
    out.raw(start);
    out.fixed(Hash().add(changed).value());
    out.counted(changed);
    refused += refusal([&] {
                 const Predictor predictor = Predictor::from_bytes(out.bytes());
                 REQUIRE(predictor.predict({{"rows", 9}, {"cols", 64}}).block.count() <=
                         static_cast<std::uint64_t>(predictor.device().threads_per_block));
               }).empty()
                   ? 0
                   : 1;
  }
  CHECK(refused > 100);
}

TEST_CASE("the hash that files store never changes") {
  CHECK(Hash().add("foretune").add(std::uint64_t{7}).hex() == "ee19779d6f2b0380");
}

}  // namespace foretune::testing
