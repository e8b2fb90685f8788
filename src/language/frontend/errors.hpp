// An error abandons one statement or clause, and lowering goes on with the next.
#pragma once

#include <functional>
#include <string>

#include "language/frontend/budget.hpp"
#include "language/frontend/calls.hpp"
#include "language/frontend/workspace.hpp"

namespace kv::frontend {

// It has no message if it only follows from an earlier one.
struct Failure {
  InputError error;
  bool of_configuration = false;  // other arguments or another target could avoid it, so dead code may hold it
};

[[noreturn]] void fail(const ir::Span& span, std::string message, std::string hint = "");
[[noreturn]] void fail_configuration(const ir::Span& span, std::string message, std::string hint = "");
[[noreturn]] void fail_named(const syntax::Expr& argument);

// The value of a last argument `name = value`, or null. It does not count towards the arity.
const syntax::Expr* named_option(const std::vector<syntax::Expr>& args, std::string_view name);
// Takes `name = value` out of the call's arguments, wherever it stands among the named ones.
std::optional<syntax::Expr> take_option(syntax::Expr& call, std::string_view name);
void need_warpgroups(const ir::Kernel& kernel, const syntax::Expr& call);
void need_arity(const syntax::Expr& call, size_t count, const syntax::Expr* option = nullptr);
void need_target(const ir::Kernel& kernel, int version, std::string_view feature, const ir::Span& span);

std::string counted(size_t count, std::string_view one, std::string_view many);

class Errors {
 public:
  Errors(Workspace& workspace, Budget& budget, const CallStack& calls)
      : workspace_(workspace), budget_(budget), calls_(calls) {}

  // Whether the step ended without a Failure. One that it throws is reported to the workspace.
  bool attempt(const std::function<void()>& step);

  // Say, for as long as the result lives, whether the code can ever run.
  [[nodiscard]] Override<bool> dead_if(bool dead) { return {dead_, dead_ || dead}; }
  [[nodiscard]] Override<bool> alive() { return {dead_, false}; }

  bool failed() const { return failed_; }
  int count() const { return count_; }  // with those that dead code keeps quiet

  // Whether failures since count() was `before` have left holes in code that the caller needs.
  bool spoiled_since(int before) const { return count_ > before && (failed_ || dead_); }

 private:
  Workspace& workspace_;
  Budget& budget_;
  const CallStack& calls_;
  bool dead_ = false, failed_ = false;
  int count_ = 0;
};

}  // namespace kv::frontend
