// The kernel that checks a `requires` about contents, against the interpreter's own evaluation of the clause.
#include <fmt/core.h>

#include <random>

#include "backend/cuda/parameters.hpp"
#include "execute/interpreter/contract.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/run/array.hpp"
#include "passes/contents/checking_kernel.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"

namespace kv::test {
namespace {

using Cells = std::map<std::string, std::vector<Integer>>;  // by name; a size or scalar has one

class CheckedContract {
 public:
  CheckedContract(const std::string& parameters, const std::string& clauses) {
    const frontend::Compilation compilation =
        pipeline::load("test.kv", fmt::format("kernel k({}) {} grid(1) block(1) {{}}", parameters, clauses), {});
    if (!compilation.errors.empty()) FAIL(compilation.errors[0].message);
    subject_ = compilation.kernels.at(0);
    check_ = contents::checking_kernel(subject_, cuda::launcher_parameters(subject_));
  }

  bool is_proved() const {
    const prover::Search search = prover::search(check_.kernel, {.stop_at_first = true});
    return search.certificate && checker::check(*search.certificate).kernel() == check_.kernel;
  }

  // What the checking kernel says, or nothing. The interpreter watches it for faults.
  std::string failure(Cells cells) const {
    cells["Failure"] = {0};
    interpreter::Launch launch = launch_of(check_.kernel, cells);
    REQUIRE(interpreter::run(check_.kernel, launch).status == interpreter::Status::Finished);
    const interpreter::Bits flag = launch.buffers.rbegin()->second.at(ir::Type::I32, 0);
    return flag == 0 ? "" : check_.failures.at(flag - 1);
  }

  bool admits(const Cells& cells) const { return interpreter::admit(subject_, launch_of(subject_, cells)).runnable(); }

 private:
  static interpreter::Launch launch_of(const ir::Kernel& kernel, const Cells& cells) {
    interpreter::Launch launch;
    for (const ir::SymbolId id : cuda::launcher_parameters(kernel)) {
      const ir::Symbol& symbol = kernel.symbols[id];
      const std::vector<Integer>& values = cells.at(symbol.name);
      run::Array array = run::zeros(symbol.type, {std::ssize(values)});
      for (int64_t i = 0; i < array.size(); ++i) array.set_bits(i, interpreter::from_integer(symbol.type, values[i]));
      if (symbol.space == ir::Space::Buffer) {
        launch.buffers[id].dense = array.bytes;
      } else {
        launch.arguments[id] = array.bits(0);
      }
    }
    return launch;
  }

  ir::Kernel subject_;
  contents::CheckingKernel check_;
};

class ClauseGenerator {
 public:
  static constexpr const char* kParameters = "in A: i32[2], in B: i64[2], in C: u64[2], in D: u8[2], in F: f32[2]";

  explicit ClauseGenerator(uint64_t seed) : engine_(seed) {}

  std::string condition(int depth) {
    const std::string sign = pick({"==", "!=", "<", "<=", ">", ">="});
    if (depth == 0 || below(2) == 0) return joined(number(depth), sign, number(depth));
    const std::string first = condition(depth - 1);
    switch (below(4)) {
      case 0: return "!" + first;
      case 1: return joined(first, pick({"&&", "||"}), condition(depth - 1));
      case 2: return joined(first, "==", joined("F[1]", sign, "f32(" + number(depth - 1) + ")"));
      default: return "(forall i in 0..D[0] % 3: " + joined(first, "||", joined("B[i]", sign, number(depth - 1))) + ")";
    }
  }

  Cells cells(bool with_extremes) {
    Cells all;
    for (const char* name : {"A", "B", "C", "D", "F"}) {
      for (int i = 0; i < 2; ++i) {
        const bool is_extreme = with_extremes && below(2) == 0;
        const Integer near = is_extreme ? Integer(1) << std::array{31, 32, 62, 63, 64}.at(below(5)) : Integer(2);
        all[name].push_back(near + below(5) - 2 - (is_extreme || *name == 'C' ? 0 : 1));
      }
    }
    return all;
  }

 private:
  unsigned below(size_t count) { return engine_() % count; }
  std::string pick(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }
  static std::string joined(const std::string& a, const std::string& sign, const std::string& b) {
    return "(" + a + " " + sign + " " + b + ")";
  }

  // It always reads a buffer, so the front end folds none of it.
  std::string number(int depth) {
    if (depth == 0)
      return pick({"A[0]", "A[1]", "B[0]", "B[1]", "C[0]", "C[1]", "D[0]", "D[1]", "B[A[0]]", "i32(F[0])"});
    const std::string first = number(depth - 1);
    const std::string second =
        below(3) > 0 ? number(depth - 1) : pick({"1", "3", "64", "-1", "(1 << 63)", "(1 << 70)"});
    switch (below(8)) {
      case 0: return pick({"-", "~", "abs", "u64", "u32", "u8"}) + "(" + first + ")";
      case 1: return pick({"min", "max", "ceil_div"}) + "(" + first + ", " + second + ")";
      case 2: return "(" + condition(depth - 1) + " ? " + first + " : " + second + ")";
      case 3: return joined(first, pick({"<<", ">>"}), below(2) == 0 ? number(0) : pick({"1", "33", "63"}));
      default: return joined(first, pick({"+", "-", "*", "+", "-", "*", "/", "%", "&", "|", "^"}), second);
    }
  }

  std::mt19937_64 engine_;
};

}  // namespace

TEST_CASE("the check finds one bad element wherever it is, and blames the first broken clause", "[contents]") {
  const std::string lengths = "requires forall b in 0..B: 0 <= Length[b] && Length[b] <= S";
  const std::string table = "requires forall b in 0..B: forall s in 0..Length[b]: Table[b, s] < 7";
  const CheckedContract contract("in Table: i32[B, S], in Length: i32[B]", lengths + "\n" + table + "\n");
  CHECK(contract.is_proved());
  constexpr int kRows = 3, kColumns = 300;
  const Cells good = {{"B", {kRows}},
                      {"S", {kColumns}},
                      {"Length", {kColumns, 5, kColumns}},
                      {"Table", std::vector<Integer>(size_t{kRows} * kColumns, 6)}};
  CHECK(contract.failure(good).empty());
  for (const int cell : {0, 255, 256, 299, 304, 305, 599, 600, 899}) {
    Cells cells = good;
    cells["Table"][cell] = 7;
    const bool is_unused = cell >= kColumns + 5 && cell < 2 * kColumns;
    CHECK(contract.failure(cells) == (is_unused ? "" : "`" + table + "` does not hold"));
    cells["Length"][2] = ir::highest(ir::Type::I32);
    CHECK(contract.failure(cells) == "`" + lengths + "` does not hold");
  }
}

TEST_CASE("the check covers a range that is longer than its grid", "[contents]") {
  const CheckedContract contract("in X: i32[1], n: i32", "requires forall i in -3..n: X[0] != i\n");
  CHECK(contract.is_proved());
  for (const int value : {-4, -3, 252, 253, 999, 1000}) {
    CHECK(contract.failure({{"X", {value}}, {"n", {1000}}}).empty() == (value == -4 || value == 1000));
  }
}

TEST_CASE("the check orders any 64-bit values, and says when a result does not fit", "[contents]") {
  const Integer top = ir::highest(ir::Type::U64);
  const CheckedContract order("in K: u64[N], in L: i64[1]",
                              "requires forall i in 1..N: L[0] < K[i - 1] && K[i - 1] < K[i]\n");
  CHECK(order.failure({{"N", {3}}, {"K", {0, top - 1, top}}, {"L", {-1}}}).empty());
  CHECK(order.failure({{"N", {3}}, {"K", {0, top, top - 1}}, {"L", {-1}}}).ends_with("does not hold"));
  const CheckedContract square("in L: i64[1]", "requires L[0] * L[0] >= 0\n");
  CHECK(square.failure({{"L", {-3'000'000'000}}}).empty());
  CHECK(square.failure({{"L", {Integer(1) << 32}}}) == "`requires L[0] * L[0] >= 0` cannot be checked in 64 bits");
}

TEST_CASE("on generated clauses the check is proved, and agrees with the interpreter", "[contents]") {
  const char* const wanted = std::getenv("KVERIFY_KERNELS");
  const int count = wanted == nullptr ? 150 : std::stoi(wanted);
  int held = 0, broken = 0, too_wide = 0;
  for (int seed = 0; seed < count; ++seed) {
    ClauseGenerator generator(seed);
    const std::string clause = "requires " + generator.condition(1 + seed % 2) + "\n";
    INFO(clause);
    const CheckedContract contract(ClauseGenerator::kParameters, clause);
    CHECK(contract.is_proved());
    for (int round = 0; round < 30; ++round) {
      const Cells cells = generator.cells(round % 2 == 1);
      const std::string failure = contract.failure(cells);
      INFO("round " << round << ": " << failure);
      ++(failure.empty() ? held : failure.ends_with("64 bits") ? too_wide : broken);
      if (!failure.ends_with("64 bits")) CHECK(failure.empty() == contract.admits(cells));
    }
  }
  CHECK(held > too_wide);
  CHECK(broken > too_wide);
  CHECK(too_wide > 0);
}

}  // namespace kv::test
