// The one gate to "proved".
#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "checker/ir/ir.hpp"

namespace kv::checker {

// The text is not a certificate that this checker reads.
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Its proofs follow other rules than this checker's. What it holds can still be read, and proved afresh.
struct Stale : Unreadable {
  using Unreadable::Unreadable;
};

// The certificate is well formed, but does not prove its kernel.
struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Model;

// A kernel whose safety properties all hold. Only check() makes one. It says nothing of `ensures`.
class Accepted {
 public:
  const ir::Kernel& kernel() const { return *kernel_; }
  const std::map<Property, int>& obligation_counts() const { return counts_; }
  const std::string& certificate() const { return *certificate_; }

  // The very model whose obligations were refuted, if the kernel has `ensures` clauses, and otherwise null. Copies of
  // this object share its store of terms, which is not thread-safe.
  const Model* model() const { return model_.get(); }

 private:
  friend Accepted check(std::string certificate);
  Accepted() = default;

  std::shared_ptr<const ir::Kernel> kernel_;
  std::shared_ptr<const std::string> certificate_;
  std::shared_ptr<const Model> model_;
  std::map<Property, int> counts_;
};

// Throws Unreadable, Stale or Rejected.
Accepted check(std::string certificate);

// The validated kernel inside a certificate, stale or not, with the proofs ignored. Throws Unreadable.
ir::Kernel unproved_kernel(std::string_view certificate);

}  // namespace kv::checker
