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
  std::map<std::string, run::NamedArray> inputs;  // by buffer
  bool by_model = true;                           // otherwise rank_by_time() follows
  size_t budget = 0;                              // the most candidates to prove
  size_t jobs = 1;
  double seconds = 0;  // for each proof, and again for each count on the interpreter
};

// What a figure of the model rests on.
enum class Basis : uint8_t {
  Exact,
  Midpoints,    // between the bounds of counts that depend on data
  PartOfGrid,   // the blocks that could be counted
  Interpreted,  // a run on the request's inputs
};

struct Candidate {
  Texts settings;
  ExitStatus status = ExitStatus::Success;  // what `verify` would say of one that is refused
  std::string refusal;                      // empty if it is proved
  std::string certificate;
  double figure = 0;  // as in Record
  Basis basis = Basis::Exact;
};

struct Ranking {
  Key key;                        // its digest is left to the caller
  std::vector<Candidate> proved;  // best first
  std::vector<Candidate> refused;
  size_t over_budget = 0;  // within the target's limits, and not tried
};

// Why no GPU can time kernels, or none that is as new as `target`; empty if one can. It asks in a forked process, so
// that this one can still fork.
std::string gpu_obstacle(const std::optional<ir::Target>& target);

// Ranks them too, if the model is to. It forks, so no other thread may be running, and no GPU be open.
// Throws UsageError, also if the length of a loop depends on a buffer that the request has no contents for.
Ranking prove_candidates(const Request& request);

// Ranks by the median time on the GPU. A candidate that the GPU cannot launch is refused.
void rank_by_time(const Request& request, const gpu::Device& device, Ranking& ranking);

// The request's sizes and scalars, with those that its arrays settle, and 1 for each missing float. Throws UsageError.
std::map<ir::SymbolId, interpreter::Bits> settled_arguments(const ir::Kernel& interface, run::Request request);

// The name, target and dtypes, and those of `arguments` that are integers.
Key key_of(const ir::Kernel& interface, const std::map<ir::SymbolId, interpreter::Bits>& arguments);

}  // namespace kv::tune
