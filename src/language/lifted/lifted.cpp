#include "language/lifted/lifted.hpp"

#include "base/diagnostics/wire.hpp"

namespace kv::wire {

KVERIFY_FIELDS(lifted::Request, path, include_folders, definitions, kernel, settings, target, only, wants_launches,
               edited)
KVERIFY_FIELDS(lifted::ArgumentPosition, parameter, byte)
KVERIFY_FIELDS(lifted::Origin, kind, position, name, element_spelling, element_bytes, element_type)
KVERIFY_FIELDS(lifted::HostPointer, allocation, offset, bytes)
KVERIFY_FIELDS(lifted::Launch, site, callers, unknowns, conditions, defined, grid, block, shared_bytes, numbers,
               pointers)
KVERIFY_FIELDS(lifted::Remark, property, span, message)
KVERIFY_FIELDS(lifted::Kernel, kernel, obstacle, first_line, constants, most_threads, origins, requirements, remarks,
               orders_by_fences, launches, unread_launches, notes)
KVERIFY_FIELDS(lifted::File, sources, kernels, errors, settings_used, included)

}  // namespace kv::wire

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
