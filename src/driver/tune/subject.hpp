// One configuration of the kernel or program, called with the request's arguments.
#pragma once

#include "driver/pipeline/pipeline.hpp"
#include "driver/tune/tune.hpp"
#include "execute/cost/cost.hpp"
#include "execute/run/proved.hpp"

namespace kv::tune {

// Rules out one candidate, and no other.
struct Refused {
  std::string reason;
  ExitStatus status = ExitStatus::BadInput;
};

// Its functions throw Refused, or UsageError for a mistake in the request.
class Subject {
 public:
  Subject(const Request& request, const frontend::Options& configuration);

  Key key() const { return key_of(interface(), call_.arguments); }

  // These two are far cheaper than a proof, so that the budget goes to candidates that can run.
  void check_limits() const;
  void require_contents() const;

  // Gives the candidate its certificate and, if the model ranks, its figure and basis.
  void prove(Candidate& candidate) const;

  double milliseconds(const gpu::Device& device, const std::string& certificate) const;

 private:
  using Arguments = std::map<ir::SymbolId, interpreter::Bits>;

  bool is_program() const { return !compilation_.programs.empty(); }
  const ir::Kernel& interface() const;
  std::vector<std::pair<const ir::Kernel*, Arguments>> launches() const;
  std::set<ir::SymbolId> loop_inputs() const;
  std::chrono::steady_clock::time_point deadline() const;
  run::Prepared prepared(const run::Proved& proved) const;
  std::vector<cost::Cost> analysed() const;
  std::vector<cost::Cost> measured(const run::Proved& proved) const;
  void score(const run::Proved& proved, Candidate& candidate) const;

  const Request& request_;
  frontend::Compilation compilation_;
  interpreter::Launch call_;
};

}  // namespace kv::tune
