// tests/released holds files as each release stored them. They are never rewritten: a later release must open them.
#include <functional>
#include <map>
#include <set>

#include "checker/ir/query.hpp"
#include "cli/reports.hpp"
#include "driver/pipeline/load.hpp"
#include "execute/run/npy.hpp"

namespace kv::test {
namespace {

const std::string kReleased = "tests/released/1/";
const std::string kStaleNote = "follow the rules of another release";

struct Matrix {
  std::vector<int64_t> shape;  // of one or two dimensions
  std::function<double(int, int)> at;
};

// Small integers, so that every result is exact.
double sample(int row, int column) { return (row * 7 + column * 3 + row * column) % 5 - 2; }
Matrix samples(std::vector<int64_t> shape) { return {std::move(shape), sample}; }

double total(int count, const std::function<double(int)>& term) {
  double sum = 0;
  for (int k = 0; k < count; ++k) sum += term(k);
  return sum;
}
double product(int row, int column, int depth) {
  return total(depth, [&](int k) { return sample(row, k) * sample(k, column); });
}

struct Trial {
  std::map<std::string, Matrix> inputs, results;
  std::string options = {};
};

// What each stored kernel computes.
std::map<std::string, Trial> trials() {
  const auto hidden = [](int i, int j) { return std::max(0.0, product(i, j, 5) + sample(0, j)); };
  const auto mlp = [=](int i, int j) {
    return total(18, [&](int k) { return hidden(i, k) * sample(k, j); }) + sample(0, j);
  };
  const auto by_transposed = [](int i, int j) { return total(16, [&](int k) { return sample(i, k) * sample(j, k); }); };
  const auto in_lanes = [](int lane, int j) { return product(lane / 4 + j / 2 * 8, lane % 4 * 2 + j % 2, 16); };
  // clang-format off
  return {
      {"asserts", {{{"X", {{9}, [](int, int j) { return j - 3; }}}}, {{"Y", {{1}, [](int, int) { return 5; }}}}}},
      {"bucketize", {{{"Edges", {{3}, [](int, int j) { return 10 * j; }}}, {"X", {{40}, [](int, int j) { return j; }}}},
                     {{"Bucket", {{40}, [](int, int j) { return std::min(3, (j + 9) / 10); }}}}}},
      {"control", {{{"X", samples({3, 4})}}, {{"Y", samples({3, 4})}}}},
      {"fragments", {{{"A", samples({16, 16})}, {"B", samples({16, 16})}}, {{"C", {{16, 16}, by_transposed}}}}},
      {"halving", {{{"X", {{3}, [](int, int j) { return 1 + 3 * j; }}}}, {{"Y", {{3}, [](int, int j) { return std::min(2 * j, 3); }}}}}},
      {"matmul", {{{"A", samples({3, 17})}, {"B", samples({17, 2})}},
                  {{"C", {{3, 2}, [](int i, int j) { return product(i, j, 17); }}}}}},
      {"matrices", {{{"A", samples({16, 16})}}, {{"C", {{32, 4}, in_lanes}}}}},
      {"mlp", {{{"X", samples({3, 5})}, {"W1", samples({5, 18})}, {"B1", samples({18})}, {"W2", samples({18, 2})}, {"B2", samples({2})}},
               {{"Y", {{3, 2}, mlp}}}}},
      {"pipeline", {{{"X", samples({7, 32})}},
                    {{"Y", {{8}, [](int, int t) { return total(7, [&](int n) { return sample(n, 31 - t); }); }}}}}},
      {"row_sum", {{{"X", samples({3, 37})}},
                   {{"Y", {{3}, [](int, int r) { return total(37, [&](int i) { return sample(r, i); }); }}}}}},
      {"twice", {{{"X", samples({40})}}, {{"Y", {{40}, [](int, int j) { return 6 * sample(0, j); }}}}, " --arg a=3"}},
      // Each lane of the first warp adds X[7], and each of the second adds 1.
      {"warps", {{{"X", {{64}, [](int, int t) { return t == 2 ? -5 : t; }}}, {"Total", {{1}, [](int, int) { return 10; }}}},
                 {{"Total", {{1}, [](int, int) { return 10 + 32 * 7 + 32; }}},
                  {"Votes", {{2}, [](int, int warp) { return warp == 0 ? 0xFFFFFFF5U : 0x0FFFFFFFU; }}}}}},
  };
  // clang-format on
}

// Writes the matrices, and gives the options that name them.
std::string save(const Workspace& folder, const std::string& option, const std::map<std::string, Matrix>& matrices) {
  std::string options;
  for (const auto& [name, matrix] : matrices) {
    run::Array array = run::zeros(ir::Type::I64, matrix.shape);
    const auto columns = static_cast<int>(matrix.shape.back());
    for (int i = 0; i < array.size(); ++i) array.set_bits(i, static_cast<int64_t>(matrix.at(i / columns, i % columns)));
    const std::string file = option + name + ".npy";
    folder.write(file, run::npy_bytes(array));
    options.append(" --").append(option).append(" ").append(name).append("=").append(file);
  }
  return options;
}

Names stored_certificates() {
  Names names;
  for (const auto& entry : std::filesystem::directory_iterator(kReleased)) {
    if (entry.path().extension() == ".kcert") names.push_back(entry.path().stem());
  }
  return names;
}

Execution check_success(const Workspace& folder, const std::string& command) {
  Execution run = folder.run(command);
  INFO(command << "\n" << run.out << run.err);
  CHECK(run.status == 0);
  return run;
}

}  // namespace

TEST_CASE("a certificate of version 1 is stale to the checker alone, and is renewed in place") {
  const std::string name = GENERATE(from_range(stored_certificates())), file = "kept/" + name + ".old.kcert";
  INFO(name);
  const Workspace folder;
  folder.write(file, contents(kReleased + name + ".kcert"));
  const Execution checked = folder.run("kverify-check " + file);
  CHECK(checked.status == 2);
  CHECK_HOLDS(checked.err, ": stale: ");

  const Execution emitted = check_success(folder, "kverify emit " + file);
  CHECK_HOLDS(emitted.err, kStaleNote);
  const Trial trial = trials().at(name);
  const std::string files = save(folder, "in", trial.inputs) + save(folder, "expect", trial.results);
  CHECK_HOLDS(check_success(folder, "kverify run --device cpu --rtol 0 --atol 0 " + file + files + trial.options).out,
              " matches ");

  CHECK_HOLDS(check_success(folder, "kverify verify " + file + " --cert-dir kept").err, kStaleNote);
  CHECK(folder.list("kept") == Names{name + ".old.kcert"});
  const std::string accepted = check_success(folder, "kverify-check " + file).out;
  CHECK((accepted.find("real numbers: ensures") != std::string::npos) == (name == "control" || name == "row_sum"));
  const Execution again = check_success(folder, "kverify emit " + file);
  CHECK(again.out == emitted.out);
  CHECK(again.err.empty());
}

TEST_CASE("the certificates of version 1 hold all of its statement kinds") {
  std::set<ir::StmtKind> kinds;
  for (const std::string& name : stored_certificates()) {
    const frontend::Compilation stored = pipeline::load_file(kReleased + name + ".kcert", {});
    for (const ir::Kernel& kernel : stored.programs.empty() ? stored.kernels : stored.programs[0].kernels) {
      ir::walk(kernel.body, [&](const ir::Stmt& stmt) { kinds.insert(stmt.kind); });
    }
  }
  CAPTURE(kinds);
  CHECK(kinds.size() == 25);
}

TEST_CASE("a loop of version 1 is marked `unbounded` only if it is not proved to end") {
  const Workspace folder;
  folder.write("halving.kcert", contents(kReleased + "halving.kcert"));
  check_success(folder, "kverify verify halving.kcert --cert-dir .");
  const std::string contract = check_success(folder, "kverify-check halving.kcert").out;
  CHECK_HOLDS(contract, "unbounded: the loop at line 5 may not end");
  CHECK(contract.find("unbounded") == contract.rfind("unbounded"));
}

TEST_CASE("explore and cost take a stale certificate") {
  const Workspace folder;
  folder.write("k.kcert", contents(kReleased + "control.kcert"));
  for (const std::string command : {"explore", "cost"}) {
    CHECK_HOLDS(check_success(folder, "kverify " + command + " k.kcert --size N=2").err, kStaleNote);
  }
}

TEST_CASE("a stale file in the folder of certificates is replaced") {
  const std::string name = GENERATE("control", "twice");
  const Workspace folder;
  folder.write("statements.kv", contents(kReleased + "statements.kv"));
  folder.write("kept/" + name + ".kcert", contents(kReleased + name + ".kcert"));
  const std::string verify = "kverify statements.kv --cert-dir kept --kernel " + name;
  CHECK_HOLDS(check_success(folder, verify).err, "`kept/" + name + ".kcert` " + kStaleNote);
  CHECK_HOLDS(check_success(folder, verify).out, "1 certificate reused");
}

TEST_CASE("renewing loses none of several kernels that have one name") {
  const Workspace folder;
  const std::string old = contents(kReleased + "bucketize.kcert");
  folder.write("a/bucketize.kcert", old);
  folder.write("b/bucketize.kcert", replaced(old, "\"Edges\"", "\"Limits\""));
  const auto [command, renewed] = GENERATE(table<std::string, std::string>({
      {"kverify ?/*.kcert --cert-dir a", "a"},
      {"kverify ?/*.kcert --cert-dir b -j1", "b"},
      {"for f in ?/*.kcert; do kverify $f --cert-dir a; done", "a"},
      {"for f in ?/*.kcert; do kverify $f --cert-dir new && rm $f; done", "new"},
  }));
  check_success(folder, command);
  const std::string accepted = check_success(folder, "kverify-check " + renewed + "/*").out;
  CHECK_HOLDS(accepted, "in Edges:");
  CHECK_HOLDS(accepted, "in Limits:");
}

TEST_CASE("a forged certificate is proved by no route") {
  const std::string stem =
      "tests/corpus/meaning/" + GENERATE(as<std::string>(), "shifted_hint_ensures", "uniform_exit_ensures");
  const Workspace folder;
  folder.write("k.kv", contents(stem + ".kv"));
  folder.write("kept/k.kcert", contents(stem + ".kcert"));
  CHECK(folder.run("kverify-check kept/k.kcert").status == 2);
  for (const std::string command :
       {"verify kept/k.kcert", "verify k.kv --cert-dir kept", "verify kept/k.kcert --cert-dir kept",
        "emit kept/k.kcert", "run kept/k.kcert --random --device cpu"}) {
    const Execution run = folder.run("kverify " + command);
    INFO(command);
    CHECK((run.status == 1 || run.status == 3));
    CHECK_HOLDS(run.out + run.err, run.status == 1 ? "error[ensures]" : "unknown[ensures]");
  }
  CHECK(folder.read("kept/k.kcert") == contents(stem + ".kcert"));
}

TEST_CASE("a tuning record of version 1 still chooses its configuration") {
  const auto [arguments, sign] = GENERATE(table<std::string, std::string>({
      {"tuned.kv --tuned tuned.json", "__launch_bounds__(128)"},
      {"tuned_matmul.kv --tuned tuned_matmul.json", "staged<TILE = 32"},
      {"statements.kv --tuned tuned_twice.json", "__launch_bounds__(128)"},
  }));
  const Workspace folder;
  const std::string released = shell_word(std::filesystem::absolute(kReleased));
  CHECK_HOLDS(check_success(folder, "cd " + released + " && kverify emit " + arguments).out, sign);
}

}  // namespace kv::test
