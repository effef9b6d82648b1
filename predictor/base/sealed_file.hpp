// The frame of a model file: a magic word, a format version, a checksum and a document.
#pragma once

#include <functional>

#include "predictor/base/document.hpp"

namespace foretune {

struct Seal {
  std::string_view magic;
  std::uint32_t version;

  std::string around(const Document& document) const;
  /// Gives the document to `read`. Throws InputError, naming `origin`, if the frame or `read` finds a fault.
  void open(std::string_view bytes, const std::string& origin, const std::function<void(const Document&)>& read) const;
};

}  // namespace foretune
