#include "checker/safety/check.hpp"

#include <nlohmann/json.hpp>

#include "checker/ir/json.hpp"
#include "checker/ir/validate.hpp"
#include "checker/safety/certificate.hpp"
#include "checker/safety/ordering.hpp"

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

std::map<Property, int> check_proofs(const ir::Kernel& kernel, const Evidence& evidence, logic::Store& store) {
  const Model model = derive(kernel, store, [&](int loop, const Rehearsal&) {
    return evidence.hints.contains(loop) ? evidence.hints.at(loop) : LoopHint{};
  });
  Ledger ledger;
  auto proof = evidence.proofs.begin();
  for (const Obligation& obligation : model.obligations) {
    if (!ledger.needs_proof(obligation)) continue;
    try {
      if (proof == evidence.proofs.end()) throw logic::BadStep("it has no proof");
      logic::replay(*proof, [&](const logic::Step& step) { return premise(model, obligation, step); });
      ledger.record(obligation, *proof++);
    } catch (const logic::BadStep& error) {
      throw Rejected(std::string(name(obligation.property)) + " at line " + std::to_string(obligation.span.line) +
                     " (" + obligation.claim + "): " + error.what());
    }
  }
  if (proof != evidence.proofs.end()) throw Rejected("there are more proofs than obligations");
  return model.obligation_counts();
}

}  // namespace

Accepted check(std::string certificate) {
  Accepted accepted;
  logic::Store store;
  const Evidence evidence = reading([&] {
    const nlohmann::json document = parse_document(certificate);
    accepted.kernel_ = std::make_shared<const ir::Kernel>(read_kernel(document));
    require_current_rules(document);
    return read_evidence(document, store);
  });
  if (!admits(accepted.kernel(), evidence.example)) throw Rejected("the contract does not admit the example launch");
  try {
    accepted.counts_ = check_proofs(accepted.kernel(), evidence, store);
  } catch (const BadHint& error) {
    throw Rejected(error.what());
  } catch (const logic::TooLarge& error) {
    throw Rejected(error.what());
  }
  accepted.certificate_ = std::make_shared<const std::string>(std::move(certificate));
  return accepted;
}

ir::Kernel unproved_kernel(std::string_view certificate) {
  return reading([&] { return read_kernel(parse_document(certificate)); });
}

}  // namespace kv::checker
