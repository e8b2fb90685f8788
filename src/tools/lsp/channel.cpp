#include "tools/lsp/channel.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <strings.h>
#include <unistd.h>

#include <array>

#include "base/diagnostics/input_error.hpp"
#include "base/io/files.hpp"

namespace kv::lsp {
namespace {

constexpr size_t kMaxHeaderBytes = 4096;
constexpr size_t kMaxBodyBytes = size_t{256} << 20;

size_t content_length(const std::string& header) {
  const char* field = strcasestr(header.c_str(), "Content-Length:");
  if (field == nullptr) throw UsageError("a message has no Content-Length; `kverify lsp` is for an editor to start");
  const size_t length = std::strtoull(field + std::string_view("Content-Length:").size(), nullptr, 10);
  if (length > kMaxBodyBytes) throw UsageError(fmt::format("a message is over the limit of {} bytes", kMaxBodyBytes));
  return length;
}

}  // namespace

std::optional<std::string> Channel::take_message() {
  const size_t header = input_.find("\r\n\r\n");
  if (header == std::string::npos) {
    if (input_.size() > kMaxHeaderBytes) throw UsageError("the input is not the Language Server Protocol");
    return std::nullopt;
  }
  const size_t start = header + 4, length = content_length(input_.substr(0, header));
  if (input_.size() < start + length) return std::nullopt;
  std::string body = input_.substr(start, length);
  input_.erase(0, start + length);
  return body;
}

std::optional<std::string> Channel::receive(std::chrono::milliseconds patience) {
  while (!closed_) {
    if (std::optional<std::string> message = take_message()) return message;
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (poll(&input, 1, static_cast<int>(patience.count())) <= 0) break;
    std::array<char, 65536> chunk{};
    const ssize_t count = read(STDIN_FILENO, chunk.data(), chunk.size());
    if (count > 0) input_.append(chunk.data(), count);
    closed_ = count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
  }
  return std::nullopt;
}

void Channel::send(const std::string& body) {
  io::write_stdout(fmt::format("Content-Length: {}\r\n\r\n{}", body.size(), body));
}

}  // namespace kv::lsp
