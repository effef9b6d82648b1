// Documents over a socket between the collector and one worker.
#pragma once

#include <chrono>
#include <optional>

#include "predictor/base/document.hpp"
#include "predictor/base/files.hpp"

namespace foretune {

/// The worker's end.
inline constexpr int worker_descriptor = 3;

class Channel {
 public:
  enum class Loss : std::uint8_t { closed, silent };

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// False if the other end is gone.
  bool send(const Document& message) const;
  /// Gives up after `patience` without a byte. With none, waits for ever.
  std::variant<Document, Loss> receive(std::optional<std::chrono::milliseconds> patience) const;
  /// Whether `receive` would find a byte, or that the other end is gone, within `patience`.
  bool has_news(std::chrono::milliseconds patience) const;

 private:
  std::optional<Loss> read(std::string& bytes, std::optional<std::chrono::milliseconds> patience) const;

  Descriptor socket_;
};

}  // namespace foretune
