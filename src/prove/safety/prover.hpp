// The untrusted search for a certificate, and for launches that may show a fault.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/diagnostics/input_error.hpp"
#include "checker/ir/ir.hpp"

namespace kv::prover {

struct OpenObligation;
enum class Faults { NoneSeen, Some, AccountForAll };

struct Options {
  // Searches are bounded by counted steps, so verdicts repeat. This is only for --timeout.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::set<Property> only;     // if not empty, other properties are assumed and no certificate is made
  bool stop_at_first = false;  // for callers that ask only whether the kernel is proved
  // If given, it is asked before the dearer search with hints on values, which a faulty kernel is not worth.
  std::function<Faults(const std::vector<OpenObligation>&)> look_for_faults = {};
  bool retries_on_a_core = true;  // after the solver has given up

  bool wants(Property property) const { return only.empty() || only.contains(property); }
};

// A launch that the solver believes to be admitted and faulty. It means nothing until it is replayed.
struct Guess {
  std::map<ir::SymbolId, Integer> arguments;  // sizes, and integer and bool scalars
  // The integer cells that matter, by their indices. The other cells, and all floats, are for the replay to choose.
  std::map<ir::SymbolId, std::map<std::vector<int64_t>, Integer>> contents;
  std::vector<std::array<int64_t, 3>> blocks;  // the blocks involved; none for `launch`, `coverage` and contracts
  std::vector<int64_t> cell;                   // for `coverage`: the element that may stay unwritten
};

struct OpenObligation {
  Property property = Property::Race;
  ir::Span span;
  std::optional<ir::Span> other;  // the second access of a race
  ir::SymbolId symbol = -1;       // the buffer, slot or array concerned, if any
  std::string claim;              // what could not be shown, such as "the index of `A` is within its extent"
  std::string reason;             // why not
  std::string help;               // what would let it be proved; may be empty
  // Asks Z3, which takes milliseconds to tenths of a second. Small sizes come first. Not thread-safe.
  std::function<std::vector<Guess>()> guesses;
  // Null unless the solver gave up. Asks Z3 whether the claim looks true or false. Not thread-safe.
  std::function<std::string()> opinion;
};

struct Search {
  std::optional<InputError> unsatisfiable;  // no launch meets the contract; nothing else is set
  std::optional<std::string> certificate;   // set when no obligation is open; still to be checked
  std::vector<OpenObligation> open;         // in program order
  std::map<Property, int> obligation_counts;
  bool timed_out = false;
  bool too_large = false;  // the obligations could not be stated; `open` then has one entry, which says why
};

// The kernel must be valid. Thread-safe.
Search search(const ir::Kernel& kernel, const Options& options = {});

}  // namespace kv::prover
