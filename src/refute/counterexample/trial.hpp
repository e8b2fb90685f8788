// A launch in a form that a search can vary, and that stays small whatever its sizes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "execute/interpreter/contract.hpp"
#include "refute/counterexample/features.hpp"

namespace kv::counterexample {

using interpreter::Bits;

struct Filling {
  std::vector<Bits> cycle = {0};  // repeats through the buffer
  bool counting = false;          // each element holds its offset instead
  std::map<int64_t, Bits> cells;  // exceptions, by offset

  Bits at(ir::Type type, int64_t offset) const;
  bool operator==(const Filling&) const = default;
};

struct Trial {
  // Only the first and the last of these blocks run, and the counters stand as if the others had counted themselves.
  enum class HandOver { None, Grid, AlongX, AlongY, AlongZ };

  std::map<ir::SymbolId, Bits> arguments;
  std::map<ir::SymbolId, Filling> fillings;  // the other buffers hold zeros
  std::vector<interpreter::Dim3> blocks;     // worth running, if the grid is too large to run whole
  bool runs_other_blocks = true;
  uint64_t schedule = 0;
  HandOver hand_over = HandOver::None;
  bool operator==(const Trial&) const = default;
};

// Sizes and integer scalars are 1, and all else is 0.
Trial plain_trial(const ir::Kernel& kernel);

interpreter::Launch launch_of(const ir::Kernel& kernel, const Trial& trial);

Integer argument(const ir::Kernel& kernel, const Trial& trial, ir::SymbolId id);

// Sets an integer argument to the nearest value that its type and space allow.
void set_argument(const ir::Kernel& kernel, Trial& trial, ir::SymbolId id, const Integer& value);

// What the steering inputs hold, a line each, for a report.
std::vector<std::string> input_notes(const ir::Kernel& kernel, const Features& features, const Trial& trial);

}  // namespace kv::counterexample
