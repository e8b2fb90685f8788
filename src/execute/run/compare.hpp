// Results against a reference.
#pragma once

#include <optional>
#include <string>

#include "execute/run/array.hpp"

namespace kv::run {

// An element agrees if |result - reference| <= absolute + relative * |reference|, or both are NaN.
struct Tolerance {
  std::optional<double> relative;  // by default, what suits the result's type: 0 for integers
  std::optional<double> absolute;  // by default, `relative` times the size of the reference's smallest values
};

struct Comparison {
  bool agrees = true;
  std::string text;  // for one that fails: how many elements differ, and the worst
};

// The arrays have as many elements, of any types.
Comparison compare(const Array& result, const Array& reference, const Tolerance& tolerance);

// "f32[37, 19], from -6.2 to 7.9, mean 0.031"
std::string summary(const Array& array);

}  // namespace kv::run
