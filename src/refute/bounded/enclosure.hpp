// Bounds on a real number that no fraction equals. Every operation rounds outwards.
#pragma once

#include <gmpxx.h>

#include <optional>
#include <span>
#include <string_view>

namespace kv::ensures_bounded {

struct Enclosure {
  double low = 0, high = 0;  // finite, and both included
};

// Each gives nothing if the result may not exist, or passes the range of a double.
using MaybeEnclosure = std::optional<Enclosure>;

MaybeEnclosure enclose(const mpq_class& number);
MaybeEnclosure enclose_sum(Enclosure a, Enclosure b);
MaybeEnclosure enclose_product(Enclosure a, Enclosure b);

using HostFunction = double (*)(double, double, double);

// For "reciprocal", "min", "max", and the maths functions but fma, fmod and copysign. `host` computes one of the
// latter.
MaybeEnclosure enclose_call(std::string_view function, HostFunction host, std::span<const Enclosure> operands);

// floor, ceil and their like.
bool rounds_to_integer(std::string_view function);

}  // namespace kv::ensures_bounded
