#pragma once

#include <memory>

#include "checker/safety/certificate.hpp"

namespace kv::prover {

// Numbers terms in the order of their first use, so that equal evidence gives equal bytes.
class TermTableWriter {
 public:
  int term(logic::Term term);
  int formula(logic::Formula formula);
  std::string proof(const logic::Proof& steps);  // as a JSON array
  std::string entries() const { return "[" + entries_ + "]"; }

 private:
  int atom(logic::Atom atom);
  int append(const std::string& entry);
  std::string polynomial(std::string_view kind, logic::Term term);

  std::unordered_map<const logic::Node*, int> numbers_;
  std::string entries_;
  int count_ = 0;
};

std::string write_certificate(const ir::Kernel& kernel, const checker::Evidence& evidence);

}  // namespace kv::prover
