// Proves configurations of one kernel or program, and ranks them.
#pragma once

#include "backend/gpu/device.hpp"
#include "base/diagnostics/results.hpp"
#include "driver/tune/records.hpp"
#include "execute/run/request.hpp"
#include "language/frontend/frontend.hpp"

namespace kv::tune {

struct Request {
  std::string path;
  std::vector<frontend::Options> configurations;  // each with `only` set
  Texts arguments;                                // sizes and scalars, as the user wrote them
  size_t budget = 0;                              // the most candidates to prove
  size_t jobs = 1;
  double seconds = 0;  // for each candidate
};

struct Candidate {
  Texts settings;
  ExitStatus status = ExitStatus::Success;  // what `verify` would say of one that is refused
  std::string refusal;                      // empty if it is proved
  std::string certificate;
  double figure = 0;  // as in Record
};

struct Ranking {
  Key key;                        // its digest is left to the caller
  std::vector<Candidate> proved;  // best first
  std::vector<Candidate> refused;
  size_t over_budget = 0;  // within the target's limits, and not tried
};

// Ranks by the cost model. It forks, so no other thread may be running, and no GPU be open. Throws UsageError.
Ranking rank_by_model(const Request& request);

// Ranks again, by the median time on the GPU. A candidate that the GPU cannot launch is refused.
void rank_by_time(const Request& request, const gpu::Device& device, Ranking& ranking);

// The request's sizes and scalars, with those that its arrays settle, and 1 for each missing float. Throws UsageError.
std::map<ir::SymbolId, interpreter::Bits> settled_arguments(const ir::Kernel& interface, run::Request request);

// The name, target and dtypes, and those of `arguments` that are integers.
Key key_of(const ir::Kernel& interface, const std::map<ir::SymbolId, interpreter::Bits>& arguments);

// These ignore source places, so that editing a comment keeps a record valid.
std::string digest(const ir::Kernel& kernel);
std::string digest(const program::Program& program);

}  // namespace kv::tune
