#include "checker/safety/check.hpp"

#include <nlohmann/json.hpp>

#include "checker/ir/json.hpp"
#include "checker/ir/validate.hpp"
#include "checker/safety/certificate.hpp"

namespace kv::checker {
namespace {

// Reports the ways in which a document can be malformed as one.
template <class Read>
auto reading(Read read) {
  try {
    return read();
  } catch (const nlohmann::json::exception& error) {
    throw Unreadable(std::string("malformed certificate: ") + error.what());
  } catch (const std::out_of_range&) {
    throw Unreadable("malformed certificate: a list is too short");
  } catch (const ir::InvalidKernel& error) {
    throw Unreadable(std::string("invalid kernel: ") + error.what());
  } catch (const logic::TooLarge& error) {
    throw Unreadable(error.what());
  }
}

ir::Kernel read_kernel(const nlohmann::json& document) {
  if (document.at("format").get<std::string>() != kCertificateFormat) throw Unreadable("not a kernel's certificate");
  require_known_ir(document);
  ir::Kernel kernel = ir::kernel_from_json(document.at("kernel"));
  ir::validate(kernel);
  return kernel;
}

struct Derivation {
  logic::Store store;
  Model model;
};

}  // namespace

Accepted check(std::string certificate) {
  Accepted accepted;
  const auto derivation = std::make_shared<Derivation>();
  auto& [store, model] = *derivation;
  const Evidence evidence = reading([&] {
    const nlohmann::json document = parse_document(certificate);
    accepted.kernel_ = std::make_shared<const ir::Kernel>(read_kernel(document));
    require_current_rules(document);
    return read_evidence(document, derivation->store);
  });
  if (!admits(accepted.kernel(), evidence.example)) throw Rejected("the contract does not admit the example launch");
  try {
    model = derive(accepted.kernel(), store, evidence.hints, evidence.values);
    replay_all(model, evidence.proofs);
  } catch (const BadHint& error) {
    throw Rejected(error.what());
  } catch (const logic::TooLarge& error) {
    throw Rejected(error.what());
  }
  accepted.counts_ = model.obligation_counts();
  if (model.provenance) accepted.model_ = {derivation, &model};
  accepted.certificate_ = std::make_shared<const std::string>(std::move(certificate));
  return accepted;
}

ir::Kernel unproved_kernel(std::string_view certificate) {
  return reading([&] { return read_kernel(parse_document(certificate)); });
}

}  // namespace kv::checker
