// Premises that hold by the definitions of ballots, ranks and crossings. All throw logic::BadStep.
#pragma once

#include "checker/safety/instances.hpp"

namespace kv::checker {

// Whether the atom is `popc`, `clz` or `ffs`, by its name.
bool is_bit_count(logic::Atom atom, std::string_view function);

// The number of a ballot's lanes, and its lowest and highest one.
Formula ballot(const Model& model, const Instance& vote);

// The ballot's lanes from `low` to before `high`.
Formula rank(const Model& model, const Instance& vote, Term low, Term high);

// `count` is popc(a & b). If the operand `mask` is the lowest `bits` bits, it is a rank in the other operand.
Formula masked(Term count, size_t mask, Term bits);

// The operands of a crossing are the two ends, the value, and the buffer's other indices.
Formula crossing(Term application);

}  // namespace kv::checker
