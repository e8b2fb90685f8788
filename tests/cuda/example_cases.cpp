#include <algorithm>
#include <array>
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

void paged_decoding(Model& model) {
  constexpr int kDepth = 64, kPage = 16;
  const int heads = model.size("H");
  for (int query = 0; query < model.size("B") * heads; ++query) {
    const int sequence = query / heads;
    double total = 0;
    std::array<double, kDepth> weighted{};
    for (int token = 0; token < model["Length"](sequence); ++token) {
      const auto page = static_cast<int>(model["Table"](sequence, token / kPage));
      const int row = ((page * heads + query % heads) * kPage + token % kPage) * kDepth;
      double score = 0;
      for (int d = 0; d < kDepth; ++d) score += model["Q"](query * kDepth + d) * model["K"](row + d);
      const double weight = std::exp(score * model.arguments["scale"]);
      total += weight;
      for (int d = 0; d < kDepth; ++d) weighted.at(d) += weight * model["V"](row + d);
    }
    for (int d = 0; d < kDepth; ++d) model["O"](query * kDepth + d) = weighted.at(d) / total;
  }
}

void dispatch_in_order(Model& model) {
  const int capacity = model.size("CAPACITY"), depth = model.size("D");
  for (int token = 0; token < model.size("T"); ++token) {
    const auto expert = static_cast<int>(model["Expert"](token));
    const auto place = static_cast<int>(model["Count"](expert)++);
    model["Place"](token) = place < capacity ? place : -1;
    for (int d = 0; place < capacity && d < depth; ++d)
      model["Batches"](expert, place * depth + d) = model["X"](token, d);
  }
}

void prefix_sums(Model& model) {
  constexpr int kTile = 256;
  std::vector<double>& sums = model["Y"].cells;
  std::partial_sum(model["X"].cells.begin(), model["X"].cells.end(), sums.begin());
  for (int tile = 0; tile < model.size("TILES"); ++tile) {
    model["Running"](tile) = sums[std::min(model.size("N"), (tile + 1) * kTile) - 1];
    model["Own"](tile) = model["Running"](tile) - (tile == 0 ? 0 : sums[tile * kTile - 1]);
    model["State"](tile) = 2;
  }
  model["Started"](0) = model.size("TILES");
}

void sum_by_blocks(Model& model) {
  Tensor& partial = model["Partial"];
  std::ranges::fill(partial.cells, 0);
  for (int i = 0; i < model.size("N"); ++i) partial(i / 256 % partial.rows()) += model["X"](i);
  model["Total"](0) = std::accumulate(partial.cells.begin(), partial.cells.end(), 0.0);
}

}  // namespace

std::vector<Case> example_cases() {
  // The second launch has aligned rows, and both whole and ragged tiles.
  const std::vector<std::string> f32_sizes = {"M=37 K=19 N=45", "M=130 K=28 N=132"};
  const auto masked = [](int e) { return e % 3 == 0 ? -HUGE_VAL : e % 17 * 4.0 + 30; };
  const auto zero = [](int) { return 0; };
  const auto small = [](int e) { return e * 7 % 19 - 9; };
  return {
      {"examples/matmul.kv", {"M=37 K=19 N=45", "M=0 K=19 N=45"}, product},
      {"examples/gemm_naive.kv", {"M=37 K=19 N=45"}, product},
      {"examples/gemm_register_tiles.kv", f32_sizes, product},
      {"examples/gemm_double_buffer.kv", f32_sizes, product},
      {"examples/gemm_wmma.kv", {"M=37 K=19 N=45", "M=130 K=40 N=136"}, product},
      {"examples/gemm_mma.kv", {"M=37 K=19 N=45", "M=130 K=200 N=136"}, product},
      {"examples/transpose.kv", {"M=137 N=45"}, transposition},
      {"examples/reduce_sum.kv", {"N=3", "N=5003", "N=0"}, grand_total, {}, "", "BLOCKS=2"},
      {"examples/softmax.kv", {"R=3 N=45", "R=2 N=1100"}, softmax_rows, {{"X", masked}}},
      {"examples/rmsnorm.kv", {"R=3 D=45", "R=2 D=2104"}, normalised_rows},
      {"examples/short_rows.kv", {"R=1", "R=37"}, signed_row_sums, {{"X", small}}},
      {"examples/attention.kv", {"H=2 S=37 scale=0.125", "H=1 S=150 scale=0.125"}, causal_attention},
      {"examples/paged_attention.kv",
       {"B=3 H=2 PAGES=7 SLOTS=36 scale=0.125"},
       paged_decoding,
       {{"Table", [](int e) { return e * 5 % 7; }}, {"Length", [](int b) { return 1 + b * b * 137; }}}},
      {.path = "examples/expert_dispatch.kv",
       .launches = {"T=23 D=45 E=4 CAPACITY=6", "T=0 D=1 E=1 CAPACITY=1"},
       .reference = dispatch_in_order,
       .contents = {{"Expert", [](int t) { return t * t % 7 % 4; }}, {"Count", zero}},
       .needs_rising_order = true},
      {"examples/look_back_scan.kv",
       {"N=3 TILES=1", "N=1300 TILES=6"},
       prefix_sums,
       {{"X", small}, {"State", zero}, {"Started", zero}}},
      {"examples/last_block_sum.kv",
       {"N=0", "N=5003"},
       sum_by_blocks,
       {{"X", small}, {"Finished", zero}},
       "",
       "BLOCKS=5"},
  };
}

}  // namespace kv::test
