// The framing of the Language Server Protocol, on standard input and output.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace kv::lsp {

class Channel {
 public:
  // The body of the next message, if all of it arrives with no pause longer than `patience`.
  // Throws UsageError if the input is not framed as the protocol says.
  std::optional<std::string> receive(std::chrono::milliseconds patience);
  bool closed() const { return closed_; }

  static void send(const std::string& body);

 private:
  std::optional<std::string> take_message();

  std::string input_;
  bool closed_ = false;
};

}  // namespace kv::lsp
