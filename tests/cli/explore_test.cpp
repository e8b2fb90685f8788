// `kverify explore` and `kverify cost`, as a user runs them.
#include "support/catch.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

struct Exchange {
  std::string arguments;
  int status;
  std::string says;
};

void check_exchanges(const std::vector<Exchange>& exchanges) {
  const Workspace workspace;
  workspace.write("good.kv", contents("tests/corpus/core/matmul.kv"));
  workspace.write("racy.kv", contents("tests/corpus/core/matmul.no_second_barrier.kv"));
  workspace.write("csr.kv", contents("tests/corpus/loops/csr.kv"));
  workspace.write("divide.kv", contents("tests/corpus/traps/divisor_defines_itself.kv"));
  workspace.write("barrier.kv", contents("examples/faulty/missing_barrier.kv"));
  workspace.write("stuck.kv",
                  "kernel k(in X: f32[N]) grid(1) block(2) {\n  var i = 0;\n  while i < N - 1 unbounded { }\n}\n");
  for (const Exchange& exchange : exchanges) {
    const Execution result = workspace.run("kverify " + exchange.arguments);
    INFO(exchange.arguments << "\n" << result.out << result.err);
    CHECK(result.status == exchange.status);
    CHECK((result.out + result.err).find(exchange.says) != std::string::npos);
    if (result.out.find("explored ") != std::string::npos) CHECK(result.out.find("proved") == std::string::npos);
  }
}

TEST_CASE("explore says what it covered, and never that a kernel is proved") {
  const std::string small = " --size M=1 --size N=1..2";
  check_exchanges({{"explore good.kv --size K=15..17,16,40" + small, 0, "8 ran without a fault"},
                   {"explore racy.kv --size K=1..20" + small, 1, "replayed with M = 1, K = 17, N = 1"},
                   {"explore racy.kv --size K=1..20 --only bounds" + small, 0, "only bounds"},
                   {"explore racy.kv --size K=17 --format json" + small, 1, "\"faulty\": 2"},
                   {"explore good.kv --size K=1000 --steps 50000" + small, 3, "2 cut short"},
                   {"explore csr.kv --size R=2 --size Z=3 --size N=2", 0, "up to 32 fillings of `Start`, `Col`"},
                   {"explore divide.kv --arg d=-1..1 --size N=1", 1, "1 outside the contract"},
                   {"explore divide.kv --arg d=-3..-1", 2, "`requires d >= 0` does not hold"},
                   {"explore good.kv --size M=5..2", 2, "is empty"},
                   {"explore good.kv --size M=0..2", 2, "from 1 to"},
                   {"explore good.kv --size Q=1", 2, "`Q`"},
                   {"explore good.kv --size M=1..100000 --size N=1..100000", 2, "the limit is"}});
}

TEST_CASE("explore crosses tile edges by default, and reports a launch that never ends") {
  check_exchanges({{"explore barrier.kv --size M=1,N=1", 1, "replayed with M = 1, K = 17, N = 1"},
                   {"explore barrier.kv", 1, "more choices at and past the kernel's tile edges"},
                   {"explore stuck.kv --size N=1..3", 3, "unknown[hang]: thread 0 never leaves this loop"},
                   {"explore stuck.kv --size N=1..3 --format json", 3, "\"hung\": 2"},
                   {"explore stuck.kv --size N=1 --html stuck.kv", 2, "stuck.kv"}});
}

TEST_CASE("cost prints exact counts, bounds, or what is missing") {
  const std::string cube = " --size M=64 --size N=64 --size K=64";
  check_exchanges({{"cost good.kv --no-registers" + cube, 0, "524288"},
                   {"cost racy.kv" + cube, 0, "registers  not known"},
                   {"cost good.kv --no-registers --format json" + cube, 0, "\"exact\": true"},
                   {"cost csr.kv --no-registers --size R=64 --size Z=9 --size N=9", 0, ">=768"},
                   {"cost good.kv --size M=64", 2, "add --size K=VALUE --size N=VALUE"},
                   {"cost good.kv --size M=2000000 --size N=1 --size K=1", 2, "M <= 65535 * TILE"}});
}

}  // namespace
}  // namespace kv::test
