#include "driver/batch/reply.hpp"

#include <nlohmann/json.hpp>

namespace kv::ir {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Span, file, line, column, length)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Setting, name, value)
}  // namespace kv::ir

namespace kv {
void to_json(nlohmann::json& json, const Code& code) {
  json = {code.which.index(), std::visit([](auto each) { return static_cast<int>(each); }, code.which)};
}
void from_json(const nlohmann::json& json, Code& code) {
  code = json.at(0) == 0 ? Code(json.at(1).get<Cause>()) : Code(json.at(1).get<Property>());
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Label, span, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextEdit, span, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fix, description, edits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NamedInteger, name, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TraceStep, action, span, text, tile_cell, is_barrier)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ThreadTrace, name, block, thread, steps, steps_left_out)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TilePicture, symbol, shape, origin, columns, cells, fault_cell)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Diagnostic, kind, code, message, labels, sizes, notes, help, fixes, threads, tile,
                                   symbol)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PropertyResult, status, obligations)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelResult, name, settings, arch, span, verdict, contract, sizes, properties,
                                   findings, notes, certificate, reused)
}  // namespace kv

namespace kv::batch {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, has_verdict, result, errors, certificate)

std::string encode(const Reply& reply) {
  std::string bytes;
  nlohmann::json::to_cbor(reply, bytes);
  return bytes;
}

Reply decode(const std::string& bytes) { return nlohmann::json::from_cbor(bytes).get<Reply>(); }

}  // namespace kv::batch
