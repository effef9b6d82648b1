#include "collector/worker/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <limits>

#include "predictor/base/bytes.hpp"

namespace foretune {

bool Channel::send(const Document& message) const {
  const std::string body = message.encode();
  ByteWriter frame;
  frame.fixed(static_cast<std::uint32_t>(body.size()));
  frame.raw(body);
  for (std::string_view rest = frame.bytes(); !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::optional<Channel::Loss> Channel::read(std::string& bytes,
                                           std::optional<std::chrono::milliseconds> patience) const {
  const int patience_ms =
      patience ? static_cast<int>(std::min<std::int64_t>(patience->count(), std::numeric_limits<int>::max())) : -1;
  for (std::size_t done = 0; done < bytes.size();) {
    pollfd readable{socket_.get(), POLLIN, 0};
    const int ready = ::poll(&readable, 1, patience_ms);
    if (ready == 0) return Loss::silent;
    const ssize_t got = ready < 0 ? -1 : ::recv(socket_.get(), bytes.data() + done, bytes.size() - done, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return Loss::closed;
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return std::nullopt;
}

bool Channel::has_news(std::chrono::milliseconds patience) const {
  pollfd watched{socket_.get(), POLLIN, 0};
  return ::poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

std::variant<Document, Channel::Loss> Channel::receive(std::optional<std::chrono::milliseconds> patience) const {
  std::string bytes(sizeof(std::uint32_t), '\0');
  if (const auto loss = read(bytes, patience)) return *loss;
  bytes.resize(ByteReader(bytes).fixed<std::uint32_t>());
  if (const auto loss = read(bytes, patience)) return *loss;
  return Document::decode(bytes);
}

}  // namespace foretune
