// The helpers that are being inlined.
#pragma once

#include <deque>
#include <optional>

#include "language/syntax/tree.hpp"

namespace kv::frontend {

// A helper, or with no function the kernel or a top-level constant.
struct Frame {
  const syntax::Function* function = nullptr;
  ir::Span call;
  std::optional<ir::Place> result;
  int loops = 0;  // around the statement being lowered
};

class CallStack {
 public:
  // Is the top for as long as it lives.
  class Entry {
   public:
    Entry(CallStack& stack, Frame frame) : stack_(stack) { stack.frames_.push_back(std::move(frame)); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { stack_.frames_.pop_back(); }

   private:
    CallStack& stack_;
  };

  Frame& top() { return frames_.back(); }
  const Frame& top() const { return frames_.back(); }

  // Fails if the call recurses, or goes past the limit.
  void admit(const syntax::Expr& call, const syntax::Function& function) const;

 private:
  std::deque<Frame> frames_ = {Frame()};
};

}  // namespace kv::frontend
