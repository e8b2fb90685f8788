// The proved kernels of tests/corpus/data and tests/corpus/termination.
#include <algorithm>
#include <cmath>
#include <utility>

#include "cases.hpp"

namespace kv::test {
namespace {

int whole(double value) { return static_cast<int>(value); }

void compacted(Model& m) {
  for (const double x : m["X"].cells) {
    if (x > 0) m["Y"](whole(m["Count"](0)++)) = x;
  }
}

void grouped_products(Model& m) {
  const int depth = m.size("K"), columns = m.size("N");
  for (int group = 0; group < m.size("G"); ++group) {
    for (int cell = whole(m["Off"](group)) * columns; cell < m["Off"](group + 1) * columns; ++cell) {
      m["C"](cell) = 0;
      for (int k = 0; k < depth; ++k)
        m["C"](cell) += m["A"](cell / columns, k) * m["W"](group, k * columns + cell % columns);
    }
  }
}

void permuted(Model& m) {
  for (int token = 0; token < m.size("T"); ++token) {
    const int expert = whole(m["Expert"](token)), slot = whole(m["Count"](expert)++);
    if (slot < m.size("CAP")) m["Source"](expert, slot) = token;
    m["Where"](token) = slot < m.size("CAP") ? slot : -1;
  }
}

void unmasked_tiles(Model& m) {
  std::ranges::fill(m["Y"].cells, 0);
  for (int tile = 0; tile < m.size("B") * m.size("T"); ++tile) {
    const double* mask = &m["Mask"](tile * 64);
    if (std::count(mask, mask + 64, 0) == 64) continue;
    for (int t = 0; t < 64; ++t) m["Y"](tile / m.size("T"), t) += m["X"](tile * 64 + 63 - t);
  }
}

void page_sums(Model& m) {
  const int depth = m.size("D");
  for (int cell = 0; cell < m.size("B") * depth; ++cell) {
    m["Y"](cell) = 0;
    for (int page = 0; page < 32; ++page)
      m["Y"](cell) += m["Cache"](whole(m["Table"](cell / depth, page)), cell % depth);
  }
}

void best_two(Model& m) {
  for (int token = 0; token < m.size("T"); ++token) {
    std::vector<double> scores(&m["Logit"](token, 0), &m["Logit"](token, 0) + 64);
    for (int k = 0; k < 2; ++k) {
      const auto best = std::ranges::max_element(scores);
      const auto at = static_cast<int>(best - scores.begin());
      m["Ids"](token, k) = at;
      m["Weight"](token, k) = std::exchange(*best, -HUGE_VAL);
      ++m["Count"](at);
    }
  }
}

void attention_by_sequence(Model& m) {
  m.arguments["scale"] = 1;
  for (int sequence = 0; sequence < m.size("B"); ++sequence) {
    const int first = whole(m["Cu"](sequence));
    for (int row = 0; first + row < m["Cu"](sequence + 1); ++row) attend(m, first * 32, row, row + 1, 32);
  }
}

void doubled_by_four_blocks(Model& m) {
  std::ranges::transform(m["X"].cells, m["Y"].cells.begin(), [](double x) { return 2 * x; });
  m["Next"](0) = m.size("R") + 4;
}

void halved(Model& m) {
  for (double& x : m["X"].cells) {
    while (x > 1) x /= 2;
  }
}

}  // namespace

std::vector<Case> steered_cases() {
  const auto zero = [](int) { return 0; };
  const auto squares = [](int i) { return 5 * i * i; };
  return {
      {.path = "data/compact_ballot.kv",
       .launches = {"N=301"},
       .reference = compacted,
       .contents = {{"Count", zero}},
       .needs_rising_order = true},
      {"data/grouped_ragged.kv", {"M=45 K=19 N=21 G=3"}, grouped_products, {{"Off", squares}}},
      {"data/guarded_choice.kv", {"a=1 p=0 q=2 R=2 V=3"}, [](Model& m) { m["y"](2) = m["y"](5) = 0; }},
      {"data/invariant_through_shuffle.kv",
       {"rounds=3"},
       [](Model& m) {
         for (int t = 0; t < 32; ++t) m["Y"](t) = t ^ 1;
       }},
      {.path = "data/moe_permute.kv",
       .launches = {"T=150 E=7 CAP=31"},
       .reference = permuted,
       .contents = {{"Expert", [](int t) { return t * t % 7; }}, {"Count", zero}},
       .needs_rising_order = true},
      {"data/persistent_grouped.kv", {"M=87 K=19 N=45 sms=4"}, product},
      {"data/route_then_gather.kv",
       {"T=9 experts=4"},
       [](Model& m) {
         for (int t = 0; t < 9; ++t) m["Id"](t) = 5 * t * t % 4;
       },
       {{"Key", squares}},
       "route"},
      {"data/skip_masked_tile.kv", {"B=2 T=5"}, unmasked_tiles, {{"Mask", [](int e) { return e % 150 == 0 ? 1 : 0; }}}},
      {"data/staged_table.kv", {"P=7 D=70 B=2"}, page_sums, {{"Table", [](int e) { return e * e % 7; }}}},
      {"data/topk_router.kv", {"T=6"}, best_two, {{"Count", zero}}},
      {"data/varlen_attention.kv", {"T=20 B=2"}, attention_by_sequence, {{"Cu", squares}}},
      {"data/work_queue.kv", {"R=7 N=70"}, doubled_by_four_blocks, {{"Next", zero}}},
      {"termination/copy.kv", {"N=9"}, [](Model& m) { m["Y"].cells = m["X"].cells; }},
      {"termination/halve.kv", {"N=5"}, halved, {{"X", squares}}},
      {"termination/lower_bound.kv", {"N=9 key=50"}, [](Model& m) { m["At"](0) = 4; }, {{"X", squares}}},
  };
}

}  // namespace kv::test
