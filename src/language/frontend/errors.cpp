#include "language/frontend/errors.hpp"

#include <fmt/core.h>

#include <span>

#include "language/frontend/limits.hpp"

namespace kv::frontend {

void fail(const ir::Span& span, std::string message, std::string hint) {
  throw Failure{{std::move(message), span, std::move(hint)}};
}

void fail_configuration(const ir::Span& span, std::string message, std::string hint) {
  throw Failure{{std::move(message), span, std::move(hint)}, true};
}

void fail_named(const syntax::Expr& argument) {
  fail(argument.span, fmt::format("there is no argument `{}` here", argument.name.text),
       "give the value alone, or write `==` to compare");
}

const syntax::Expr* named_option(const std::vector<syntax::Expr>& args, std::string_view name) {
  const bool given = !args.empty() && args.back().kind == syntax::ExprKind::Named && args.back().name.text == name;
  return given ? args.back().args.data() : nullptr;
}

void need_arity(const syntax::Expr& call, size_t count, const syntax::Expr* option) {
  const std::span args = std::span(call.args).first(call.args.size() - (option != nullptr ? 1 : 0));
  for (const syntax::Expr& arg : args) {
    if (arg.kind == syntax::ExprKind::Named) fail_named(arg);
  }
  if (args.size() == count) return;
  fail(call.span, fmt::format("`{}` takes {}, and this gives {}", call.name.text,
                              counted(count, "argument", "arguments"), args.size()));
}

std::optional<syntax::Expr> take_option(syntax::Expr& call, std::string_view name) {
  std::optional<syntax::Expr> found;
  for (size_t i = call.args.size(); i-- > 0 && call.args[i].kind == syntax::ExprKind::Named;) {
    if (call.args[i].name.text != name) continue;
    if (found) fail(call.args[i].name.span, fmt::format("`{}` is given twice", name));
    found = std::move(call.args[i].args.front());
    call.args.erase(call.args.begin() + static_cast<ptrdiff_t>(i));
  }
  return found;
}

void need_warpgroups(const ir::Kernel& kernel, const syntax::Expr& call) {
  if (kernel.target.has_warpgroups) return;
  fail_configuration(call.span,
                     fmt::format("`{}` needs sm_90a, and the target is {}", call.name.text, kernel.target.name),
                     "give the kernel the clause `target(sm_90a)`, or pass `--arch sm_90a`");
}

void need_target(const ir::Kernel& kernel, int version, std::string_view feature, const ir::Span& span) {
  const ir::Target& target = kernel.target;
  if (target.version >= version) return;
  fail_configuration(span, fmt::format("{} needs sm_{} or later, and the target is {}", feature, version, target.name),
                     fmt::format("pass `--arch sm_{}`", version));
}

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

bool Errors::attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (Failure& failure) {
    ++count_;
    budget_.charge(kMaxKernelNodes / 10'000,
                   failure.error.span.line > 0 ? failure.error.span : calls_.top().call);  // throwing is slow
    if (dead_ && (failure.of_configuration || failure.error.message.empty())) return false;
    failed_ = true;
    if (failure.error.message.empty()) return false;
    if (failure.error.hint.empty() && calls_.top().call.line > 0) {
      failure.error.hint = fmt::format("in the call on line {}", calls_.top().call.line);
    }
    workspace_.report(std::move(failure.error));
    return false;
  }
}

}  // namespace kv::frontend
