// Finding that a state has come back, by 64-bit fingerprints.
#pragma once

#include <bit>
#include <utility>

#include "execute/interpreter/launch.hpp"

namespace kv::interpreter {

// The fingerprint of a sequence with one more value. This is SplitMix64's mixer.
inline Bits fingerprint_with(Bits fingerprint, Bits value) {
  Bits mixed = (fingerprint + 1) * 0x9e3779b97f4a7c15 + value;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

// Brent's method: it keeps one state, and finds a cycle of any length within a few times that length.
// A state that stays as it is, as in most waits, shows at once.
class Repetition {
 public:
  bool comes_back(Bits state) {
    const Bits previous = std::exchange(previous_, state);
    if (count_ > 0 && (state == kept_ || state == previous)) return true;
    if (std::has_single_bit(++count_)) kept_ = state;
    return false;
  }

 private:
  Bits kept_ = 0, previous_ = 0;
  uint64_t count_ = 0;
};

}  // namespace kv::interpreter
