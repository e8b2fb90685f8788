#include "language/lifted/lifted.hpp"

#include "language/lifted/wire.hpp"

namespace kv::lifted {
namespace {

constexpr std::string_view kStamp = "kverify " KVERIFY_BUILD "\n";

template <class Message>
Message unpacked(std::string_view bytes) {
  if (!bytes.starts_with(kStamp)) {
    throw UsageError("`kverify` and `kverify-import` are not of one build; install the two together");
  }
  return wire::Unpacker(bytes.substr(kStamp.size())).next<Message>();
}

}  // namespace

std::string encode(const Request& request) { return std::string(kStamp) + wire::packed(request); }
std::string encode(const File& file) { return std::string(kStamp) + wire::packed(file); }
Request decode_request(std::string_view bytes) { return unpacked<Request>(bytes); }
File decode_file(std::string_view bytes) { return unpacked<File>(bytes); }

}  // namespace kv::lifted
