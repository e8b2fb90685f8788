// Threads and blocks that wait for each other, and launches that never end.
#include "execute/interpreter/interpreter.hpp"
#include "kernels/sources.hpp"
#include "support/catch.hpp"

namespace kv::interpreter {
namespace {

struct Ending {
  Result result;
  std::vector<int64_t> flags;
};

// `F` is 256 zeros at the launch.
Ending ending_of(const std::string& shape, const std::string& body, uint64_t schedule = 0) {
  const ir::Kernel kernel = test::lower("kernel k(inout F: i32[256]) " + shape +
                                        " { let t = threadIdx.x; let b = blockIdx.x;\n" + body + "}");
  Launch launch;
  Contents& contents = launch.buffers[test::symbol_named(kernel, "F")];
  contents.dense.resize(size_t{4} * 256);
  Ending ending{run(kernel, launch, {.max_steps = 50'000'000, .schedule = schedule})};
  for (int64_t i = 0; i < 256; ++i) ending.flags.push_back(static_cast<int64_t>(contents.at(ir::Type::I32, i)));
  return ending;
}

// The first flag, which must be the same in every schedule.
int64_t first_flag(const std::string& shape, const std::string& body) {
  INFO(body);
  std::set<int64_t> values;
  for (uint64_t schedule = 0; schedule < 4; ++schedule) {
    const Ending ending = ending_of(shape, body, schedule);
    INFO("schedule " << schedule << ": " << ending.result.fault.value_or(Fault()).message);
    REQUIRE(ending.result.status == Status::Finished);
    values.insert(ending.flags[0]);
  }
  REQUIRE(values.size() == 1);
  return *values.begin();
}

Fault fault_of(const std::string& shape, const std::string& body) {
  const Result result = ending_of(shape, body).result;
  REQUIRE(result.status == Status::Faulted);
  return result.fault.value_or(Fault());
}

std::string until(const std::string& flag, const std::string& value) {
  return "while true { let seen = atomic_add(" + flag + ", 0); if seen == " + value + " { break; } }";
}

TEST_CASE("a warp that spins on a flag ends when a later warp sets it") {
  const std::string one = "grid(1) block(64)", await = until("F[1]", "1");
  CHECK(first_flag(one, "if t < 32 {" + await + "atomic_add(F[0], 1); } else if t == 40 { atomic_add(F[1], 1); }") ==
        32);
  CHECK(first_flag(one, "if t < 32 {" + await + "} if t == 40 { atomic_add(F[1], 1); } sync; atomic_add(F[0], 1);") ==
        64);
  CHECK(first_flag(one,
                   "if t < 32 { var tries = 0; while true { tries += 1; let seen = atomic_add(F[1], 0);"
                   "if seen == 1 { break; } } atomic_add(F[0], 1); } else if t == 40 { atomic_add(F[1], 1); }") == 32);
}

TEST_CASE("the two arms of an `if` take turns, each with its own variables and generations") {
  const auto player = [](const std::string& turn, const std::string& name) {
    return "let factor = " + turn + " + 2; for i in 0..5 { shared " + name + ": i32[64]; " + name +
           "[t] = i * factor;" + until("F[1]", "2 * i + " + turn) + "warp_sync; let mine = " + name +
           "[t ^ 1]; warp_sync;" + "if t % 32 == 0 { atomic_add(F[0], mine); atomic_add(F[1], 1); } }";
  };
  // The planner may give the two slots the same bytes only across a block barrier.
  CHECK(first_flag("grid(1) block(64)", "if t < 32 {" + player("1", "p") + "} else {" + player("0", "q") + "}") == 50);
}

TEST_CASE("a warp may run iterations ahead of another in one loop") {
  const std::string lagging = "if t < 32 && i == 0 {" + until("F[1]", "32") + "}";
  const std::string rest = "warp_sync; atomic_add(F[0], s[t ^ 1]); warp_sync; } if t >= 32 { atomic_add(F[1], 1); }";
  CHECK(first_flag("grid(1) block(64)", "for i in 0..4 { shared s: i32[64]; s[t] = i;" + lagging + rest) == 64L * 6);
  const Fault stale = fault_of("grid(1) block(64)", "for i in 0..4 { shared s: i32[64];" + lagging +
                                                        "if i == 0 || t >= 32 { s[t] = i; }" + rest);
  CHECK(stale.message.find("since the slot was allocated anew") != std::string::npos);
}

TEST_CASE("the lanes of a warp get a lock one after another") {
  CHECK(first_flag("grid(2) block(8)",
                   "while true { let held = atomic_cas(F[1], 0, 1); if held == 0 { break; } }"
                   "atomic_add(F[0], 1); atomic_exch(F[1], 0);") == 16);
}

TEST_CASE("a block that waits for a later one is suspended, with its shared memory") {
  CHECK(first_flag("grid(100) block(2)",
                   "shared s: i32[2]; s[t] = b; if t == 0 && b < 99 {" + until("F[b + 2]", "1") +
                       "} sync; if t == 0 { atomic_add(F[0], s[1]); atomic_add(F[b + 1], 1); }") == 99 * 100 / 2);
}

TEST_CASE("a flag orders nothing") {
  const std::string hand_over = "{" + until("F[1]", "1") + "let x = F[0]; } else { F[0] = 1; atomic_add(F[1], 1); }";
  CHECK(fault_of("grid(1) block(2)", "if t == 0" + hand_over).message.starts_with("two threads touch `F[0]`"));
  const Fault across = fault_of("grid(2) block(1)", "if b == 0" + hand_over);
  CHECK(across.message.starts_with("threads of two blocks touch `F[0]`"));
  REQUIRE(across.parties.size() == 2);
  CHECK(across.parties[1].label == "thread 0 of block 1 writes it");
  CHECK(fault_of("grid(1) block(2)", "if t == 0 { while F[0] == 0 { } } else { F[0] = 1; }").property ==
        Property::Race);
}

TEST_CASE("a barrier that nobody is left to come to is a fault") {
  const Fault fault =
      fault_of("grid(1) block(64)", "if t < 32 {" + until("F[1]", "32") + "return; } atomic_add(F[1], 1); sync;");
  CHECK(fault.message == "only 32 of the block's 64 threads reach this barrier");
  CHECK(fault.parties.at(1).label == "thread 0 has returned");
}

TEST_CASE("a launch that comes back to a state has hung") {
  const std::string body =
      GENERATE(std::string("var i = t; var total = 0.0; while i < 100 { total += 1.0; }"),
               std::string("while F[b * 64 + t] < 5 { F[b * 64 + t] = (F[b * 64 + t] + 1) % 5; sync; }"),
               std::string("var i = 0; while i != 1 { i = (i + 2) % 1000; }"),
               "if t == 0 {" + until("F[1]", "1") + "} sync; if t == 1 { atomic_exch(F[1], 1); }",
               until("F[1 - b]", "1") + "atomic_exch(F[b], 1);");
  INFO(body);
  for (const uint64_t schedule : {0, 1}) {
    const Result result = ending_of("grid(2) block(64)", body, schedule).result;
    REQUIRE(result.status == Status::Faulted);
    const Fault fault = result.fault.value_or(Fault());
    CHECK(fault.property == Property::Termination);
    CHECK(fault.message.starts_with("thread 0 never leaves this loop"));
    CHECK(fault.span.line == 2);
  }
}

TEST_CASE("a hang in an `unbounded` loop is no fault, at a barrier of the grid either") {
  const std::string body =
      GENERATE("while t >= 0 unbounded { }", "while t >= 0 unbounded { if b < 2 { grid_sync(); } }",
               "while b == 1 unbounded { } grid_sync();");
  const Result result = ending_of("grid(2) block(64)", body).result;
  REQUIRE(result.status == Status::Hung);
  CHECK(result.hang.value_or(Hang()).message.starts_with("thread 0 never leaves this loop"));
}

TEST_CASE("a block that gives way just before a barrier of the grid has not hung") {
  for (uint64_t schedule = 2; schedule < 40; ++schedule) {
    const std::string body = "let ticket = atomic_add(F[0], 1); grid_sync(); F[1 + ticket % 2 + b * 2] = 1;";
    CHECK(ending_of("grid(2) block(1)", body, schedule).result.status == Status::Finished);
  }
}

TEST_CASE("blocks that wait for more blocks than fit have hung, and the message says so") {
  const std::string body = "shared s: i8[150000]; if b == 99 { atomic_exch(F[0], 1); }" + until("F[0]", "1");
  CHECK(ending_of("grid(100) block(1)", body, 1).result.status == Status::Finished);
  const Result result = ending_of("grid(100) block(1)", body).result;
  REQUIRE(result.status == Status::Hung);
  CHECK(result.hang.value_or(Hang()).message.starts_with("thread 0 cannot leave this loop while only "));
}

TEST_CASE("a long loop is not taken for a hang") {
  CHECK(first_flag("grid(1) block(1)", "while F[0] < 5000 { F[0] += 1; }") == 5000);
  CHECK(first_flag("grid(1) block(1)", "var a: i32[3] = 0; while a[2] < 5000 { a[2] += 1; } F[0] = a[2];") == 5000);
  CHECK(first_flag("grid(3) block(1)", "while true { let n = atomic_add(F[0], 1); if n >= 5000 { break; } }") == 5003);
  CHECK(fault_of("grid(1) block(1)", "var n: i32 = 2147480000; while true { n += 1; }").property == Property::Overflow);
}

}  // namespace
}  // namespace kv::interpreter
