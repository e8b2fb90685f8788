// Inputs, and results worked out by plain loops.
#pragma once

#include <algorithm>

#include "execute/run/array.hpp"

namespace kv::test {

inline void set_element(run::Array& array, int64_t element, long double value) {
  array.set_bits(element, ir::float_bits(ir::Type::F32, static_cast<double>(value)));
}

// Eighths between -1 and 1, so that f16 holds them and sums of their products are exact in any order.
inline run::Array pattern(const std::vector<int64_t>& shape) {
  run::Array array = run::zeros(ir::Type::F32, shape);
  for (int64_t i = 0; i < array.size(); ++i) set_element(array, i, ((i * i + 5 * i + shape[0]) % 101 % 17 - 8) / 8.0L);
  return array;
}

// Over the last two dimensions.
inline run::Array product_of(const run::Array& a, const run::Array& b) {
  const int64_t m = a.shape.end()[-2], k = a.shape.back(), n = b.shape.back();
  std::vector<int64_t> shape = a.shape;
  shape.back() = n;
  run::Array c = run::zeros(ir::Type::F32, shape);
  for (int64_t cell = 0; cell < c.size(); ++cell) {
    const int64_t row = cell / n, batch = row / m;
    long double sum = 0;
    for (int64_t i = 0; i < k; ++i) sum += a.value(row * k + i) * b.value((batch * k + i) * n + cell % n);
    set_element(c, cell, sum);
  }
  return c;
}

struct Perceptron {
  static constexpr int64_t kBatch = 37, kInputs = 19, kHidden = 45, kOutputs = 7;

  static run::Array layer(const run::Array& input, const run::Array& weights, const run::Array& bias, bool relu) {
    run::Array output = product_of(input, weights);
    for (int64_t i = 0; i < output.size(); ++i) {
      const long double sum = output.value(i) + bias.value(i % bias.size());
      set_element(output, i, relu ? std::max(sum, 0.0L) : sum);
    }
    return output;
  }

  run::Array x = pattern({kBatch, kInputs}), w1 = pattern({kInputs, kHidden}), b1 = pattern({kHidden});
  run::Array w2 = pattern({kHidden, kOutputs}), b2 = pattern({kOutputs});
  run::Array y = layer(layer(x, w1, b1, true), w2, b2, false);
};

}  // namespace kv::test
