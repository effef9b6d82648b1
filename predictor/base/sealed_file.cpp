#include "predictor/base/sealed_file.hpp"

#include "predictor/base/bytes.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

std::string Seal::around(const Document& document) const {
  const std::string body = document.encode();
  ByteWriter out;
  out.raw(magic);
  out.fixed(version);
  out.fixed(Hash().add(body).value());
  out.counted(body);
  return out.bytes();
}

void Seal::open(std::string_view bytes, const std::string& origin,
                const std::function<void(const Document&)>& read) const {
  if (!bytes.starts_with(magic)) throw InputError(concat(origin, ": not a foretune model file"));
  std::uint32_t found = 0;
  try {
    ByteReader in(bytes.substr(magic.size()));
    found = in.fixed<std::uint32_t>();
    if (found <= version) {
      const auto checksum = in.fixed<std::uint64_t>();
      const std::string_view body = in.counted();
      if (found == 0 || !in.done() || Hash().add(body).value() != checksum)
        throw InputError("the checksum does not match");
      return read(Document::decode(body));
    }
  } catch (const InputError& error) {
    throw InputError(concat(origin, ": the model file is damaged: ", error.what()));
  }
  throw InputError(concat(origin, ": the model file has format version ", found,
                          " and comes from a newer foretune; this one reads up to version ", version));
}

}  // namespace foretune
