// A proved kernel, or a proved program with its kernels, as one thing to run.
#pragma once

#include <functional>

#include "checker/program/check.hpp"
#include "execute/run/prepare.hpp"

namespace kv::run {

class Proved {
 public:
  explicit Proved(const checker::Accepted& kernel) : kernels_{kernel} {}
  explicit Proved(const program::Accepted& accepted) : kernels_(accepted.kernels()), program_(accepted.program()) {}

  const ir::Kernel& interface() const { return program_ ? program_->frame : kernels_[0].kernel(); }

  // As run::prepare().
  Prepared prepare(Request request) const;

  // Calls `launch` for each launch in turn. If that throws, the buffers stay as they were.
  void run(Prepared& prepared, const std::function<void(const checker::Accepted&, Prepared&)>& launch) const;

 private:
  std::vector<checker::Accepted> kernels_;
  std::optional<program::Program> program_;
};

}  // namespace kv::run
