#include <algorithm>
#include <cmath>

#include "cases.hpp"

namespace kv::test {
namespace {

// Sets each element of the buffer to value(model, element).
std::function<void(Model&)> each(const std::string& buffer, const std::function<double(Model&, int)>& value) {
  return [=](Model& m) {
    for (int e = 0; e < std::ssize(m[buffer].cells); ++e) m[buffer](e) = value(m, e);
  };
}

double total(int count, const std::function<double(int)>& term) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += term(i);
  return sum;
}

double outer(Model& m, int e) {
  const int columns = m.size("N");
  return m["X"](e / columns) * m["Y"](e / columns / m.size("M") * columns + e % columns);
}

double softmax_cell(Model& m, int e) {
  const int columns = m.size("N");
  return std::exp(m["X"](e)) / total(columns, [&](int k) { return std::exp(m["X"](e / columns, k)); });
}

double layernorm_cell(Model& m, int e) {
  const int columns = m.size("N"), row = e / columns;
  const double mean = total(columns, [&](int k) { return m["X"](row, k); }) / columns;
  const double variance = total(columns, [&](int k) { return std::pow(m["X"](row, k) - mean, 2); }) / columns;
  return (m["X"](e) - mean) / std::sqrt(variance + m.arguments.at("eps")) * m["W"](e % columns);
}

double attention_cell(Model& m, int e) {
  const int query = e / 32;
  const auto weight = [&](int key) {
    return std::exp(total(32, [&](int k) { return m["Q"](query, k) * m["K"](key, k); }));
  };
  return total(query + 1, [&](int key) { return weight(key) * m["V"](key, e % 32); }) / total(query + 1, weight);
}

double first_greatest(Model& m, int row) {
  int best = 0;
  for (int e = 1; e < m.size("E"); ++e) best = m["Logit"](row, e) > m["Logit"](row, best) ? e : best;
  return best;
}

double mirrored_dots(Model& m, int e) {
  return total(m.size("K"), [&](int k) { return k % 8 == 7 - e % 8 ? m["A"](e / 8, k) : 0; });
}

double neighbours(Model& m, int e) {
  return total(m.size("N"), [&](int i) { return std::abs(i - e) <= 1 ? m["X"](i) : 0; });
}

double row_total(Model& m, int row) {
  return total(m.size("N"), [&](int i) { return m["X"](row, i); });
}

double scaled_sum(Model& m, int e) { return m.arguments["a"] * m["X"](e) + m["Y"](e); }

double below_row_top(Model& m, int e) {
  const double* row = &m["X"](e / m.size("N"), 0);
  return m["X"](e) - *std::max_element(row, row + m.size("N"));
}

double sparse_row(Model& m, int row) {
  return total(m.size("Z"), [&](int z) {
    return z >= m["Start"](row) && z < m["Start"](row + 1) ? m["Val"](z) * m["X"](static_cast<int>(m["Col"](z))) : 0;
  });
}

double channels_last(Model& m, int e) {
  const int channels = m.size("C");
  return m["X"](e % channels * m.size("H") * m.size("W") + e / channels);
}

double dequantised_row(Model& m, int row) {
  const auto nibble = [&](const char* buffer, int n) {
    return static_cast<int>(static_cast<uint32_t>(m[buffer](row, n / 8)) >> n % 8 * 4 & 15);
  };
  return total(m.size("K"),
               [&](int k) { return (nibble("Wq", k) - nibble("Zero", k / 16)) * m["Scale"](row, k / 16) * m["X"](k); });
}

void sorted_rows(Model& m) {
  for (int row = 0; row < m.size("B"); ++row) std::sort(&m["X"](row, 0), &m["X"](row, 0) + 32);
}

void padded_attention(Model& m) {
  const int length = m.size("S");
  for (int head = 0; head < m.size("B") * m.size("H"); ++head) {
    for (int row = 0; row < m["Len"](head / m.size("H")); ++row) attend(m, head * length * 4, row, row + 1, 4);
  }
}

// Y[t] is the sum of X[c, last - t] over the rows c that count.
std::function<void(Model&)> mirrored_columns(int last, const std::function<bool(int)>& counts) {
  return each("Y", [=](Model& m, int t) {
    return total(m["X"].rows(), [&](int c) { return counts(c) ? m["X"](c, last - t) : 0; });
  });
}

}  // namespace

std::vector<Case> corpus_cases() {
  const std::vector<std::string> ragged = {"M=37 K=19 N=45", "M=1 K=1 N=1"};
  const auto hashed = [](int i) { return static_cast<double>(2654435761U * (i + 1U)); };
  std::vector<Case> cases = {
      {"core/batched_flat.kv", {"B=3 M=19 N=45"}, each("Z", outer)},
      {"core/double_buffer.kv", {"M=3 K=45", "M=1 K=1"}, each("Y", mirrored_dots)},
      {"core/gather.kv",
       {"V=19 D=45 N=37"},
       each("Rows", [](Model& m, int e) { return m["Table"](static_cast<int>(m["Ids"](e / 45)), e % 45); })},
      {"core/matmul.kv", ragged, product},
      {"core/matmul.perfect.kv", {"M=32 K=48 N=16"}, product},
      {"core/matmul_flat.kv", ragged, product},
      {"core/matvec.kv",
       {"M=37 K=19"},
       each("Y", [](Model& m, int r) { return total(19, [&](int k) { return m["A"](r, k) * m["X"](k); }); })},
      {"core/saxpy.kv", {"N=1001"}, each("Y", scaled_sum)},
      {"core/skip_chunks.kv",
       {"C=19"},
       mirrored_columns(7, [](int c) { return c % 3 == 0; }),
       {{"Skip", [](int c) { return c % 3; }}}},
      {"core/stencil.kv", {"N=77", "N=1"}, each("Y", neighbours)},
      {"core/transpose_batched.kv", {"B=3 M=19 N=45"}, transposition},
      {"ensures/matmul.kv", ragged, product},
      {"ensures/row_sum.kv", {"R=3 N=45"}, each("Y", row_total)},
      {"ensures/saxpy.kv", {"N=1001"}, each("Y", scaled_sum)},
      {"fast/block_sum.kv", {"R=3 N=245"}, each("Y", row_total)},
      {"fast/histogram.kv",
       {"N=1001"},
       each("Counts",
            [](Model& m, int bin) {
              return m["Counts"](bin) + static_cast<double>(std::ranges::count(m["X"].cells, bin));
            })},
      {"fast/pipeline.kv", {"T=19", "T=1"}, mirrored_columns(31, [](int) { return true; })},
      {"fast/register_tiles.kv", ragged, product},
      {"fast/vector_copy.kv", {"R=3 N=45", "R=3 N=148"}, each("Y", [](Model& m, int e) { return m["X"](e); })},
      {"fast/warp_exchange.kv", {"B=3"}, each("Y", [](Model& m, int e) { return m["X"](e ^ 31); })},
      {"loops/binary_search.kv",
       {"E=19 N=45"},
       each("Bucket",
            [](Model& m, int i) { return total(19, [&](int e) { return m["Edges"](e) < m["X"](i) ? 1 : 0; }); }),
       {{"Edges", [](int e) { return e / 8.0 - 1; }}}},
      {"loops/butterfly.kv", {"B=3"}, sorted_rows},
      {"loops/continue_barrier.kv",
       {"C=19"},
       mirrored_columns(7, [](int c) { return c < 11 && c % 2 == 1; }),
       {{"Mask", [](int c) { return c == 11 ? -1 : c % 2; }}}},
      {"loops/csr.kv",
       {"R=37 Z=70 N=19"},
       each("Y", sparse_row),
       {{"Start", [](int r) { return std::min(2 * r, 70); }}}},
      {"loops/reduce.kv", {"R=3 N=145"}, each("Y", below_row_top)},
      {"loops/scan.kv",
       {"B=3"},
       each("Y", [](Model& m, int e) { return total(e % 32 + 1, [&](int i) { return m["X"](e / 32, i); }); })},
      {"loops/unflatten.kv", {"C=3 H=19 W=7"}, each("Y", channels_last)},
      {"loops/while_stride.kv", {"n=145", "n=0"}, each("Y", [](Model&, int) { return 1; })},
      {"meaning/load_far_outside.kv", {"N=3 r=-1", "N=3 r=2147483647", "N=3 r=-2147483648"}, [](Model&) {}},
      {"meaning/softmax_is_positive.kv",
       {"N=19"},
       each("Y", [](Model& m,
                    int e) { return std::exp(m["X"](e)) / total(19, [&](int i) { return std::exp(m["X"](i)); }); })},
      {"meaning/square_of_root.kv", {""}, each("Y", [](Model&, int e) { return e == 2 ? 1 : e; })},  // rounded in f32
      {"ml/argmax_range.kv", {"T=145 E=7"}, each("Expert", first_greatest)},
      {"ml/attention_online.kv", {"S=19"}, each("O", attention_cell)},
      {"ml/layernorm_two_pass.kv", {"R=3 N=45 eps=0.125"}, each("Y", layernorm_cell)},
      {"ml/softmax_plain.kv", {"R=3 N=45"}, each("Y", softmax_cell)},
      {"ml/softmax_stable.kv", {"R=3 N=45"}, each("Y", softmax_cell)},
      {"work/flash_causal.kv", {"B=3 H=2 S=19"}, padded_attention, {{"Len", [](int b) { return 19 - 7 * b; }}}},
      {"work/int4_matvec.kv", {"N=5 K=304"}, each("Y", dequantised_row), {{"Wq", hashed}, {"Zero", hashed}}},
      {"work/rmsnorm.kv", {"R=3 D=536"}, normalised_rows},
      {"work/sgemm_double_buffer.kv", {"M=37 K=20 N=44"}, product},
  };
  for (Case& test : steered_cases()) cases.push_back(std::move(test));
  for (Case& test : cases) test.path = "tests/corpus/" + test.path;
  return cases;
}

}  // namespace kv::test
