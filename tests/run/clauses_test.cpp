// A `requires` about contents: compiled for dense buffers, and evaluated exactly for lazy ones.
#include <fmt/core.h>

#include <random>

#include "fixtures.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

ir::Kernel kernel_requiring(const std::string& parameters, const std::string& clause) {
  const std::string text = fmt::format("kernel k({}) requires {} grid(1) block(1) {{}}", parameters, clause);
  const frontend::Compilation compilation = pipeline::load("k.kv", text, {});
  INFO(text << (compilation.errors.empty() ? "" : compilation.errors[0].message));
  REQUIRE(compilation.errors.empty());
  return compilation.kernels.at(0);
}

std::string refusal_of(const ir::Kernel& kernel, const run::Array& contents) try {
  run::prepare(kernel, request_of(kernel, "", {{"P", contents}}));
  return "";
} catch (const UsageError& error) {
  return error.what();
}

class ClauseWriter {
 public:
  explicit ClauseWriter(uint64_t seed) : random_(seed) {}

  std::string forall(int depth) {
    const std::string name(1, static_cast<char>('i' + variables_.size()));
    const std::string range = pick({"0..N", "0..N", "1..N", "-1..2", "0..A[0]", "(1 << 63) - 1..(1 << 63) + 1"});
    variables_.push_back(name);
    const std::string body = condition(depth);
    variables_.pop_back();
    return fmt::format("(forall {} in {}: {})", name, range, body);
  }

 private:
  std::string pick(const std::vector<std::string>& choices) { return choices[random_() % choices.size()]; }

  std::string condition(int depth) {
    const auto inner = [&] { return condition(depth - 1); };
    switch (depth == 0 ? 0 : random_() % 9) {
      case 1:
      case 2: return variables_.size() < 2 ? forall(depth - 1) : inner();
      case 3:
      case 4: return fmt::format("({} || {})", inner(), inner());
      case 5: return fmt::format("({} {} {})", inner(), pick({"&&", "=="}), inner());
      case 6: return fmt::format("({} ? {} : !{})", inner(), inner(), inner());
      case 7: return fmt::format("(F[{}] * 0.5 < f32({}) || B[{}])", index(), number(1), index());
      default: return fmt::format("({} {} {})", number(2), pick({"!=", "!=", "!=", "<", ">="}), number(1));
    }
  }

  std::string index() { return pick(variables_) + pick({"", "", "", "", "", "", " / 2", " - 1"}); }

  std::string number(int depth) {
    if (depth == 0 || random_() % 3 == 0) {
      return pick({pick(variables_), "N", "s", "A[" + index() + "]", "U[" + index() + "]", "W[" + index() + ", 1]",
                   "W[0, " + index() + " % 2]"});
    }
    if (random_() % 5 == 0) return fmt::format("{}({})", pick({"-", "abs", "u8", "i32"}), number(depth - 1));
    if (random_() % 5 == 0) return fmt::format("{}({}, {})", pick({"min", "ceil_div"}), number(depth - 1), number(0));
    return fmt::format("({} {} {})", number(depth - 1), pick({"+", "-", "*", "*", "/", "%", "<<", ">>", "&", "^"}),
                       number(depth - 1));
  }

  std::mt19937_64 random_;
  std::vector<std::string> variables_;
};

std::string outcome_of(const interpreter::Admission& admission) {
  return admission.fault ? admission.fault->message : admission.refusal ? "refused" : "holds";
}

TEST_CASE("a compiled clause has the exact answer, or the exact fault") {
  std::map<std::string, int> seen;
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const std::string clause = ClauseWriter(seed).forall(3);
    const ir::Kernel kernel = kernel_requiring(
        "in A: i8[N], in U: u64[N], in W: i64[N, 2] stride(1, N), in F: f32[N], in B: bool[N], s: i64", clause);
    std::mt19937_64 random(seed);
    const int64_t size = 1 + static_cast<int64_t>(random() % 6);
    interpreter::Launch dense{
        request_of(kernel, fmt::format("N={} s={}", size, seed % 2 == 0 ? 3 : INT64_MIN)).arguments};
    interpreter::Launch lazy = dense;
    for (const char* name : {"A", "U", "W", "F", "B"}) {
      const ir::SymbolId id = run::find_argument(kernel, name, true);
      run::Array array = run::zeros(kernel.symbols[id].type, {2 * size});
      for (int64_t i = 0; i < array.size(); ++i) array.set_bits(i, random() % 4 == 0 ? random() : random() % 9 - 2);
      dense.buffers[id].dense = array.bytes;
      lazy.buffers[id].fill = [&dense, id, type = array.type](int64_t at) { return dense.buffers[id].at(type, at); };
    }
    INFO("seed " << seed << ": " << clause);
    const interpreter::Admission exact = interpreter::admit(kernel, lazy);
    CHECK(outcome_of(interpreter::admit(kernel, dense)) == outcome_of(exact));
    ++seen[exact.fault ? "fault" : outcome_of(exact)];
  }
  for (const char* outcome : {"fault", "refused", "holds"}) CHECK(seen[outcome] > 30);
}

TEST_CASE("a refusal names the first round that fails") {
  constexpr int64_t kSize = 700;
  for (const auto& [type, first] : {std::pair(ir::Type::I32, 0UL), std::pair(ir::Type::U64, 1UL << 63)}) {
    const ir::Kernel kernel = kernel_requiring(fmt::format("in P: {}[N]", ir::name(type)),
                                               "forall i in 0..N: forall j in 0..N: i == j || P[i] != P[j]");
    run::Array array = run::zeros(type, {kSize});
    for (int64_t i = 0; i < kSize; ++i) array.set_bits(i, first + i);
    CHECK(refusal_of(kernel, array).empty());
    array.set_bits(699, first + 3);
    CHECK_THAT(refusal_of(kernel, array), Catch::Matchers::EndsWith("does not hold for i = 3, j = 699 (N = 700)"));
  }
  const run::Array large = array_of(ir::Type::I64, {3}, {0x1p40, 0x1p50, 0x1p40});
  const auto refusal = [&](const std::string& clause) {
    return refusal_of(kernel_requiring("in P: i64[N]", clause), large);
  };
  CHECK_THAT(refusal("forall i in 0..N: P[i] * P[i] < (1 << 45) * (1 << 45)"),
             Catch::Matchers::EndsWith("hold for i = 1 (N = 3)"));
  CHECK_THAT(refusal("(forall i in 0..N: P[i] < 0) || N > 3"), Catch::Matchers::EndsWith("does not hold (N = 3)"));
}

}  // namespace
}  // namespace kv::test
