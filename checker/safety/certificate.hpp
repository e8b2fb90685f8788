// The certificate format of specs/certificate.schema.json, and its reader.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "checker/safety/admission.hpp"
#include "checker/safety/proofs.hpp"

namespace kv::checker {

inline constexpr std::string_view kCertificateFormat = "kverify-certificate";
// The IR's JSON only grows, so every earlier version of it is read. Proofs are read under the current rules alone.
inline constexpr int kIrVersion = 4;
inline constexpr int kRulesVersion = 5;
inline constexpr size_t kMaxCertificateBytes = size_t{64} << 20;
inline constexpr std::array<std::string_view, 6> kAtomNames = {"apply", "div", "mod", "choice", "and_bits", "xor_bits"};

struct Evidence {
  ExampleLaunch example;
  Hints hints;
  ValueHints values;
  Proofs proofs;
};

// All of these throw Unreadable, ir::InvalidKernel, logic::TooLarge or nlohmann::json::exception.

// Parses JSON within the limits on size and nesting.
nlohmann::json parse_document(std::string_view text);

// Of a kernel's or a program's certificate: that its IR can be read, and that its proofs are not Stale.
void require_known_ir(const nlohmann::json& document);
void require_current_rules(const nlohmann::json& document);

// The opening brace and the first fields of a certificate of this release.
std::string certificate_head(std::string_view format);

// The terms and formulas that the rest of a document refers to by number, from 1. A negative number is a negation.
class TermTable {
 public:
  TermTable(const nlohmann::json& entries, logic::Store& store);
  Term term(const nlohmann::json& reference) const;
  Formula formula(const nlohmann::json& reference) const;
  logic::Proof proof(const nlohmann::json& steps) const;

 private:
  struct Entry {
    Term term;
    std::optional<Formula> formula;
  };
  const Entry& entry(const nlohmann::json& reference) const;
  Entry build(const nlohmann::json& fields, logic::Store& store) const;

  std::vector<Entry> entries_;
};

Evidence read_evidence(const nlohmann::json& document, logic::Store& store);

}  // namespace kv::checker
