#include "language/frontend/calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "language/frontend/errors.hpp"
#include "language/frontend/limits.hpp"

namespace kv::frontend {

void CallStack::admit(const syntax::Expr& call, const syntax::Function& function) const {
  if (std::ranges::count(frames_, &function, &Frame::function) > 0) {
    fail(call.span, fmt::format("`{}` calls itself", call.name.text), "helpers are inlined: write a loop");
  }
  if (std::ranges::count_if(frames_, [](const Frame& frame) { return frame.function != nullptr; }) >= kMaxCallDepth) {
    throw LimitExceeded{
        {fmt::format("calls are nested deeper than the limit of {} helpers", kMaxCallDepth), call.span, ""}};
  }
}

}  // namespace kv::frontend
