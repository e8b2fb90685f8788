#include "cases.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cuda/emit.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"

namespace kv::test {

void product(Model& model) {
  const int rows = model.size("M"), depth = model.size("K"), columns = model.size("N");
  const double *a = model["A"].cells.data(), *b = model["B"].cells.data();
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      double sum = 0;
      for (int k = 0; k < depth; ++k) sum += a[i * depth + k] * b[k * columns + j];
      model["C"](i * columns + j) = sum;
    }
  }
}

void transposition(Model& model) {
  const int rows = model.size("M"), columns = model.size("N"), area = rows * columns;
  Tensor &x = model["X"], &y = model["Y"];
  for (int e = 0; e < std::ssize(x.cells); ++e) y(e / area * area + e % columns * rows + e % area / columns) = x(e);
}

void normalised_rows(Model& model) {
  Tensor &x = model["X"], &y = model["Y"], &w = model["W"];
  for (int r = 0; r < x.rows(); ++r) {
    double squares = 0;
    for (int c = 0; c < x.columns(); ++c) squares += x(r, c) * x(r, c);
    for (int c = 0; c < x.columns(); ++c)
      y(r, c) = x(r, c) * w(c) / std::sqrt(squares / x.columns() + model.arguments["eps"]);
  }
}

void attend(Model& model, int base, int row, int keys, int depth) {
  const double *q = &model["Q"](base + row * depth), *k = &model["K"](base), *v = &model["V"](base);
  double* o = &model["O"](base + row * depth);
  double total = 0;
  for (int key = 0; key < keys; ++key) {
    double score = 0;
    for (int d = 0; d < depth; ++d) score += q[d] * k[key * depth + d];
    const double weight = std::exp(score * model.arguments["scale"]);
    total += weight;
    for (int d = 0; d < depth; ++d) o[d] += weight * v[key * depth + d];
  }
  for (int d = 0; d < depth; ++d) o[d] /= total;
}

const std::vector<Emitted>& all_emitted() {
  static const auto all = [] {
    std::vector<Emitted> found;
    for (const std::vector<Case>& cases : {corpus_cases(), example_cases(), construct_cases()}) {
      for (const Case& test : cases) {
        const checker::Accepted accepted = proved_file(test.path, test.kernel, test.settings);
        const std::string symbol = accepted.kernel().name + "_" + std::to_string(found.size());
        found.push_back({test, accepted, symbol, cuda::source(accepted, {.symbol = symbol})});
      }
    }
    return found;
  }();
  return all;
}

const Emitted& emitted(const std::string& path, const std::string& kernel) {
  const auto found = std::ranges::find_if(
      all_emitted(), [&](const Emitted& each) { return each.test.path.ends_with(path) && each.test.kernel == kernel; });
  INFO(path << " " << kernel);
  REQUIRE(found != all_emitted().end());
  return *found;
}

std::string joined_sources() {
  std::string text;
  for (const Emitted& each : all_emitted()) text += each.source;
  return text;
}

}  // namespace kv::test
