#include <cmath>
#include <numeric>

#include "cases.hpp"

namespace kv::test {
namespace {

void grand_total(Model& model) {
  model["Total"](0) += std::accumulate(model["X"].cells.begin(), model["X"].cells.end(), 0.0);
}

void softmax_rows(Model& model) {
  Tensor &x = model["X"], &y = model["Y"];
  for (int r = 0; r < x.rows(); ++r) {
    double sum = 0;
    for (int c = 0; c < x.columns(); ++c) sum += std::exp(x(r, c));
    for (int c = 0; c < x.columns(); ++c) y(r, c) = std::exp(x(r, c)) / sum;
  }
}

void signed_row_sums(Model& model) {
  for (int r = 0; r < model.size("R"); ++r) {
    model["Sums"](r) = std::accumulate(&model["X"](r, 0), &model["X"](r, 0) + 8, 0.0);
    if (model["Sums"](r) < 0) ++model["Negatives"](0);
  }
}

void causal_attention(Model& model) {
  const int length = model.size("S");
  for (int head = 0; head < model.size("H"); ++head) {
    for (int row = 0; row < length; ++row) attend(model, head * length * 64, row, row + 1, 64);
  }
}

}  // namespace

std::vector<Case> example_cases() {
  // The second launch has aligned rows, and both whole and ragged tiles.
  const std::vector<std::string> f32_sizes = {"M=37 K=19 N=45", "M=130 K=28 N=132"};
  const auto masked = [](int e) { return e % 3 == 0 ? -HUGE_VAL : e % 17 * 4.0 + 30; };
  return {
      {"examples/matmul.kv", {"M=37 K=19 N=45"}, product},
      {"examples/gemm_naive.kv", {"M=37 K=19 N=45"}, product},
      {"examples/gemm_register_tiles.kv", f32_sizes, product},
      {"examples/gemm_double_buffer.kv", f32_sizes, product},
      {"examples/gemm_wmma.kv", {"M=37 K=19 N=45", "M=130 K=40 N=136"}, product},
      {"examples/gemm_mma.kv", {"M=37 K=19 N=45", "M=130 K=200 N=136"}, product},
      {"examples/transpose.kv", {"M=137 N=45"}, transposition},
      {"examples/reduce_sum.kv", {"N=3", "N=5003"}, grand_total, {}, "", "BLOCKS=2"},
      {"examples/softmax.kv", {"R=3 N=45", "R=2 N=1100"}, softmax_rows, {{"X", masked}}},
      {"examples/rmsnorm.kv", {"R=3 D=45", "R=2 D=2104"}, normalised_rows},
      {"examples/short_rows.kv", {"R=1", "R=37"}, signed_row_sums, {{"X", [](int e) { return e * 7 % 19 - 9; }}}},
      {"examples/attention.kv", {"H=2 S=37 scale=0.125", "H=1 S=150 scale=0.125"}, causal_attention},
  };
}

}  // namespace kv::test
