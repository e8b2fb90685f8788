#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cases.hpp"

namespace kv::test {
namespace {

// C += A x B, where a name that ends in `t` is stored transposed.
std::function<void(Model&)> tile_product(const std::string& a, const std::string& b, const std::string& c,
                                         double start = 0) {
  return [=](Model& m) {
    const auto at = [&](const std::string& name, int i, int j) -> double& {
      return name.ends_with('t') ? m[name](j, i) : m[name](i, j);
    };
    for (int i = 0; i < m[c].rows(); ++i) {
      for (int j = 0; j < m[c].columns(); ++j) {
        at(c, i, j) += start;
        for (int k = 0; k < m[a].columns(); ++k) at(c, i, j) += at(a, i, k) * at(b, k, j);
      }
    }
  };
}

void counter_totals(Model& m) {
  // The last 1500 numbers of each type, in steps of 1000. The 64-bit ones are summed modulo 2^64.
  m["R"](0) = 2 * 2147482147.0 + 1000;
  m["R"](1) = m["R"](0) - 2002;
  m["R"](2) = m["R"](1) + 60 + 160;
  m["R"](3) = m["R"](2) - 2002;
}

void zero_filled(Model& m) {
  const auto x = [&](int row, int column) {
    return row >= 0 && row < 4 && column >= 0 && column < 6 ? m["X"](row, column) : 0;
  };
  for (int t = 0; t < 6; ++t) {
    for (int c = 0; c < 8; ++c) m["Y"](t, c) = x(t - 1, t % 2 == 0 ? c + 2 : c);
    for (int c = 0; c < 3; ++c) m["Z"](t, c) = c < 2 ? x(t - 1, c + 2) : x(1, t);
  }
}

void reversed_rows(Model& m) {
  const int last = m["X"].rows() - 1;
  for (int j = 0; j <= last; ++j) {
    for (int c = 0; c < 2; ++c) m["Y"](j, c) = m["X"](last - j, c) + m["X"](last, 1);
  }
}

void first_bytes(Model& m) {
  for (int t = 0; t <= 16; ++t) {
    for (int c = 0; c < 4; ++c) {
      const int64_t mask = (int64_t{1} << 8 * std::clamp(t - 4 * c, 0, 4)) - 1;
      m["Y"](t, c) = static_cast<int32_t>(static_cast<int64_t>(m["X"](c)) & mask);
    }
  }
}

void clamped_flat_product(Model& m) {
  const int rows = m["A"].rows() / 16, columns = m["B"].rows() / 16;
  for (int e = 0; e < rows * columns; ++e) {
    for (int k = 0; k < 16; ++k) m["C"](e) += m["A"](e / columns * 16 + k) * m["B"](k * columns + e % columns);
    m["C"](e) = std::max(m["C"](e), 0.0);
  }
}

void reversed_in_teams(Model& m) {
  for (int t = 0; t < 40; ++t) m["Y"](t) = m["X"](t % 32 < 4 ? t ^ 4 : t ^ 7);
}

void votes_of_a_block(Model& m) {
  for (int t = 0; t < 40; ++t) {
    m["X"](t) = t;
    std::ranges::copy(std::array{14, 1, 0, 0, 1}, &m["Votes"](t, 0));
  }
}

}  // namespace

std::vector<Case> construct_cases() {
  std::vector<Case> cases;
  std::string file;
  const auto add = [&](const char* kernel, const std::string& settings, const std::string& launch,
                       const std::function<void(Model&)>& reference = {}) {
    cases.push_back({"tests/cuda/kernels/" + file, {launch}, reference, {}, kernel, settings});
  };
  const auto add_edges = [&](const char* kernel, const std::string& settings) {
    add(kernel, settings, fmt::format("N={}", kEdgeValues * kEdgeValues));
    cases.back().inputs = Case::Inputs::Edges;
  };

  file = "arithmetic.kv";
  for (const int bits : {8, 16, 32, 64}) {
    add_edges("integers", fmt::format("T=i{0} BITS={0}", bits));
    add_edges("integers", fmt::format("T=u{0} BITS={0}", bits));
    add_edges("wrapping", fmt::format("T=u{0} BITS={0}", bits));
    add_edges("negatives", fmt::format("T=i{}", bits));
  }
  for (const char* type : {"T=f16", "T=bf16", "T=f32", "T=f64"}) add_edges("floats", type);
  for (const char* type : {"T=f16", "T=f32", "T=f64"}) add("maths", type, "N=19");
  add_edges("bits", "");

  file = "control.kv";
  add("counters", "", "a=2147482147 b=9223372036854774307 c=60 d=18446744073709550115", counter_totals);
  add("bounds_once", "", "");
  add("main", "", "EOF=5 NULL=1 stream=3 INT_MAX=200 __x=true");

  file = "memory.kv";
  add("views", "", "R=5 C=7 pitch=23");
  add("window", "", "R=1 C=2");
  add("arrays", "", "");
  add("zero_fill", "", "", zero_filled);
  add("overlay", "", "");
  add("overlay", "CELLS=16384", "");
  add("relay", "", "");
  for (const char* type : {"T=i32", "T=u32", "T=i64", "T=u64"}) add_edges("atomics", type);
  for (const char* type : {"T=f16", "T=bf16", "T=f32", "T=f64"}) add("float_atomics", type, "N=19");
  add_edges("subnormal_sums", "");
  for (const char* type : {"T=i8", "T=u64", "T=bf16", "T=f64"}) add("lanes", type, "");
  add("sized_at_launch", "", "D=37 spare=3", reversed_rows);
  cases.back().launches.emplace_back("D=7000 spare=0");
  for (const char* type : {"T=i32", "T=u32", "T=i64", "T=u64"}) add("block_atomics", type, "");
  for (const char* type : {"T=f16", "T=f32", "T=f64"}) add("block_sums", type, "");
  add("partial_copies", "", "", first_bytes);
  cases.back().contents["X"] = [](int i) { return -0x1234567 * (i + 1); };

  file = "teams.kv";
  for (const char* settings : {"W=1", "W=2 T=i8", "W=8 T=f64", "W=16 T=f16"}) add("widths", settings, "");
  for (const char* settings : {"THREADS=64", "THREADS=40"}) add("masks", settings, "");
  add("team_barriers", "", "", reversed_in_teams);
  add("block_votes", "", "", votes_of_a_block);

  file = "ordering.kv";
  for (const char* type : {"T=i32", "T=u64"}) {
    add("locked_sum", type, "", [](Model& m) { m["Sum"](0) += 2 * (0 + 1 + 2) + 3 * 32; });
    cases.back().contents["Lock"] = [](int) { return 0; };
  }
  for (const char* type : {"T=f32", "T=f64", "T=i64"}) {
    add("flag_in_a_block", type, "", [](Model& m) { std::ranges::reverse_copy(m["X"].cells, m["Y"].cells.begin()); });
  }
  add("rotate", "", "G=5 rounds=2",
      [](Model& m) { std::rotate(m["X"].cells.begin(), m["X"].cells.begin() + 64, m["X"].cells.end()); });

  file = "tensor_cores.kv";
  for (const char* settings : {"", "M=32 N=8", "T=bf16 M=8 N=32", "S=f16", "T=i8 S=i32"}) {
    add("fragments", settings, "", tile_product("A", "B", "C"));
  }
  for (const char* settings : {"", "M=32 N=8", "T=bf16 M=8 N=32", "S=f16", "T=i8 S=i32"}) {
    add("pitches_and_elements", settings, "", clamped_flat_product);
  }
  add("column_major", "", "", tile_product("At", "Bt", "Ct", 2));
  for (const char* settings : {"", "S=f16", "T=bf16", "T=i8 S=i32 E=16"}) {
    add("registers", settings, "", tile_product("A", "Bt", "C"));
  }

  file = "contracts.kv";
  add("guarded", "", "R=3 N=8 count=0 limit=1");
  add("powers", "", "n=3 a=-5");
  add("interleaved", "", "N=3 step=0");
  return cases;
}

}  // namespace kv::test
