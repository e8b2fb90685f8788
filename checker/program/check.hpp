// The one gate to a proved program.
#pragma once

#include "checker/ir/program.hpp"
#include "checker/safety/check.hpp"

namespace kv::program {

inline constexpr std::string_view kCertificateFormat = "kverify-program-certificate";

// A program whose kernels are safe, whose launches are all admitted, and that breaks no rule. Only check() makes one.
class Accepted {
 public:
  const Program& program() const { return *program_; }
  const std::vector<checker::Accepted>& kernels() const { return kernels_; }  // as in Program::kernels
  const std::map<Property, int>& obligation_counts() const { return counts_; }
  bool is_ensured() const { return is_ensured_; }  // the program has `ensures` clauses, and they are proved
  const std::string& certificate() const { return *certificate_; }

 private:
  friend Accepted check(std::string certificate);
  Accepted() = default;

  std::shared_ptr<const Program> program_;
  std::vector<checker::Accepted> kernels_;
  std::shared_ptr<const std::string> certificate_;
  std::map<Property, int> counts_;
  bool is_ensured_ = false;
};

// Whether the text's `format` field says that it is the certificate of a program, rather than of a kernel.
bool is_certificate(std::string_view text);

// Throws checker::Unreadable or checker::Rejected.
Accepted check(std::string certificate);

// The validated program inside a certificate, with the proofs ignored. Throws checker::Unreadable.
Program unproved_program(std::string_view certificate);

}  // namespace kv::program
