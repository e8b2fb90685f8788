// The rules that name a premise, the checks on hints, and the gate itself.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "checker/logic/traversal.hpp"
#include "checker/safety/check.hpp"
#include "checker/safety/premises.hpp"
#include "checker/safety/proofs.hpp"
#include "checker/safety/series.hpp"
#include "language/frontend/frontend.hpp"
#include "prove/safety/prover.hpp"
#include "support/catch.hpp"

namespace kv::checker {
namespace {

using Form = Obligation::Form;
using logic::Rule;
using logic::Step;

ir::Kernel compiled(const std::string& source) {
  const frontend::Compilation compilation = frontend::compile("test.kv", source, {});
  REQUIRE(compilation.kernels.size() == 1);
  return compilation.kernels[0];
}

struct Derived {
  explicit Derived(ir::Kernel source, const ValueHints& values = {})
      : kernel(std::move(source)), model(derive(kernel, store, Hints(), values)) {}

  // The obligation of this form whose first subject is on the line.
  const Obligation& find(Form form, int line) const {
    const auto found = std::ranges::find_if(
        model.obligations, [&](const Obligation& each) { return each.form == form && each.span.line == line; });
    REQUIRE(found != model.obligations.end());
    return *found;
  }

  int event(EventKind kind, int line) const {
    const auto found = std::ranges::find_if(
        model.events, [&](const Event& each) { return each.kind == kind && each.span.line == line; });
    REQUIRE(found != model.events.end());
    return static_cast<int>(found - model.events.begin());
  }

  // The step, naming the events in turn at the first block, thread and iterations.
  Step through(Step step, std::initializer_list<int> events) {
    const Term zero = store.constant(0);
    for (const int each : events) {
      const std::vector<Term> iterations(model.events[each].loops.size(), zero);
      step = naming(model, step, each, {{zero, zero, zero}, {zero, zero, zero}, iterations});
    }
    return step;
  }

  ir::Kernel kernel;
  logic::Store store;
  Model model;
};

TEST_CASE("a premise is given only where it applies") {
  Derived d(compiled(R"(kernel k(in X: f32[4], out Y: f32[1], n: i32) requires 8 / n > 0 grid(1) block(1) {
    shared s: f32[4];
    copy_async s[0 +: 4] from X[0 +: 4]; commit;
    wait 0;
    sync;
    Y[0] = s[0];
    atomic_add(Y[0], 1.0);
    free s;
    wait 0;
    while n > 9 {}
  })"));
  const int copy = d.event(EventKind::Write, 3);
  const int wait = d.event(EventKind::Wait, 4);
  const int barrier = d.event(EventKind::Barrier, 5);
  const int store = d.event(EventKind::Write, 6);
  const Obligation& ready = d.find(Form::Ready, 6);
  const Obligation& race = d.find(Form::Race, 6);
  const Obligation& outlives = d.find(Form::Copy, 3);
  const Obligation& coverage = d.find(Form::Coverage, 1);
  const Obligation& divisor = d.find(Form::Plain, 1);
  const Term zero = d.store.constant(0);
  const std::vector<Term> origin(6, zero);
  const std::vector<Term> in_loop(7, zero);
  const size_t termination = d.model.axioms.size() - 1;
  const auto given = [&](const Obligation& obligation, const Step& step) { return premise(d.model, obligation, step); };

  const Step read_first = {Rule::Unordered, {}, {0}}, copy_first = {Rule::Unordered, {}, {1}};
  const Step unwritten = {Rule::Unwritten}, unfinished = {Rule::Unfinished};

  CHECK(given(ready, {Rule::Goal}) == ready.goal);
  CHECK(given(ready, {Rule::Facts}) == ready.facts);
  CHECK(given(ready, {Rule::Axiom, {}, {0}}) == d.model.axioms[0].body);
  CHECK(given(ready, {Rule::Range, {}, {}, {d.store.apply({Role::Thread})}}).is_true());
  CHECK(given(ready, d.through(unwritten, {copy, wait})).is_false());
  CHECK(given(ready, d.through(unwritten, {copy, wait, barrier})).is_false());
  CHECK(given(race, d.through(copy_first, {wait, barrier})).is_false());
  CHECK(given(race, d.through(copy_first, {wait, barrier, barrier})).is_true());  // no link leads to itself
  CHECK(given(race, d.through(read_first, {barrier})).is_true());
  CHECK(given(outlives, d.through(unfinished, {wait})).is_false());
  CHECK_FALSE(given(coverage, d.through(unwritten, {store})).is_true());
  CHECK_FALSE(given(coverage, {Rule::Axiom, {}, {termination}, in_loop}).is_true());

  const std::vector<std::tuple<const Obligation*, Step, std::string>> misses = {
      {&ready, {Rule::Goal, {}, {0}}, "wrong number of operands"},
      {&ready, {Rule::Facts, {ready.goal}}, "wrong number of operands"},
      {&ready, {Rule::Range, {}, {}, {zero}}, "`range` needs an application"},
      {&divisor, {Rule::Axiom, {}, {0}}, "an index is out of range"},
      {&ready, {Rule::Axiom, {}, {termination}, in_loop}, "termination is not assumed here"},
      {&coverage, {Rule::Axiom, {}, {termination}, origin}, "too few terms"},
      {&ready, {Rule::Unwritten, {}, {0, 0}, origin}, "there is no such event"},
      {&ready, d.through(unwritten, {copy}), "the first access is not its thread's own, and needs a link"},
      {&ready, d.through(unwritten, {copy, barrier}), "the event is of the wrong kind"},
      {&ready, d.through(unwritten, {store}), "the writer writes something else"},
      {&ready, d.through({Rule::UnwrittenSeries}, {wait}), "no series starts with that event"},
      {&coverage, d.through(unwritten, {d.event(EventKind::Atomic, 7)}), "the event is of the wrong kind"},
      {&coverage, d.through(unwritten, {store, barrier}), "wrong number of operands"},
      {&race, d.through(copy_first, {wait, wait}), "the event is of the wrong kind"},
      {&race, d.through(read_first, {store}), "the event is of the wrong kind"},
      {&race, d.through({Rule::Unordered, {}, {2}}, {barrier}), "an index is out of range"},
      {&outlives, d.through(unfinished, {d.event(EventKind::Wait, 9)}), "the slot has ended"},
      {&outlives, d.through(unfinished, {barrier}), "the event is of the wrong kind"},
      {&race, d.through(unwritten, {copy, wait}), "no such rule applies to this obligation"},
      {&ready, d.through(unfinished, {wait}), "no such rule applies to this obligation"},
      {&divisor, d.through(read_first, {barrier}), "no such rule applies to this obligation"},
      {&ready, {Rule::Close}, "no such rule applies to this obligation"},
  };
  for (const auto& miss : misses) {
    INFO(name(std::get<1>(miss).rule));
    CHECK_THROWS_WITH(given(*std::get<0>(miss), std::get<1>(miss)), std::get<2>(miss));
  }
}

TEST_CASE("slots that share bytes are ordered by block barriers alone") {
  ir::Kernel kernel = compiled(R"(kernel k() grid(1) block(1) {
    shared a: f32[4]; a[0] = 1.0; free a;
    warp_sync;
    shared b: i32[4]; b[1] = 1;
  })");
  for (ir::Symbol& symbol : kernel.symbols) symbol.offset = 0;
  Derived d(kernel);
  const Obligation& overlay = d.find(Form::Overlay, 4);
  for (const Step& step :
       {Step{Rule::Unordered, {}, {1}}, d.through({Rule::Unordered, {}, {1}}, {d.event(EventKind::Barrier, 3)})}) {
    CHECK_THROWS_WITH(premise(d.model, overlay, step), "slots that share bytes need a block barrier");
  }
}

TEST_CASE("a chain holds only through lanes that are in both teams") {
  Derived d(compiled(R"(kernel k(inout Y: f32[1]) grid(1) block(64) {
    if threadIdx.x == 1 { Y[0] = 1.0; }
    if threadIdx.x < 3 { warp_sync(mask = 7); }
    if threadIdx.x == 2 || threadIdx.x == 3 { warp_sync(mask = 12); }
    if threadIdx.x == 3 { let y = Y[0]; }
  })"));
  const Obligation& race = d.find(Form::Race, 5);
  const Term zero = d.store.constant(0);
  // Whether the waits, each a line and a thread, order the write of thread 1 before the read of thread 3.
  const auto orders = [&](std::initializer_list<std::pair<int, int>> waits) {
    Step step = {Rule::Unordered, {}, {1}};
    for (const auto& [line, thread] : waits) {
      step =
          naming(d.model, step, d.event(EventKind::Barrier, line), {{zero, zero, zero}, {zero + thread, zero, zero}});
    }
    logic::Substitution threads;
    threads.bind(race.subjects[0].at.thread[0], zero + 3);
    threads.bind(race.subjects[1].at.thread[0], zero + 1);
    return threads(premise(d.model, race, step)).is_false();
  };
  CHECK(orders({{3, 2}, {4, 3}}));
  CHECK_FALSE(orders({{3, 3}}));
  CHECK_FALSE(orders({{4, 3}}));
  CHECK_FALSE(orders({{3, 2}}));
  CHECK_FALSE(orders({{3, 0}, {4, 3}}));
  CHECK_FALSE(orders({{3, 34}, {4, 3}}));
  CHECK_FALSE(orders({{4, 2}, {3, 3}}));
}

// Block 1 writes on line 2, and block 0 reads on line 4. The premise is true as it stands if it claims nothing.
Formula overwritten_across_blocks(Derived& d) {
  const Term zero = d.store.constant(0);
  Step step = d.through({Rule::Overwritten}, {d.event(EventKind::Read, 4)});
  step.numbers.emplace_back(0);
  step = naming(d.model, step, d.event(EventKind::Write, 2), {{zero + 1, zero, zero}, {zero, zero, zero}});
  return premise(d.model, d.find(Form::Plain, 4), step);
}

TEST_CASE("a write of another block is over only in a buffer, after a barrier of the grid that was passed") {
  const auto [memory, barriers, is_over] = GENERATE(table<std::string, std::string, bool>({
      {"B", "grid_sync();", true},
      {"B", "if blockIdx.x > 0 { grid_sync(); } else { sync; }", false},
      {"B", "if blockIdx.x > 0 { grid_sync(); } else { warp_sync; }", false},
      {"s", "grid_sync();", false},
  }));
  const ir::Kernel kernel = compiled("kernel k(inout B: i32[1]) grid(2) block(1) { shared s: i32[1];\n" + memory +
                                     "[0] = 0;\n" + barriers + "\nlet x = " + memory + "[0] + 1; }");
  const auto id = std::ranges::find(kernel.symbols, memory, &ir::Symbol::name) - kernel.symbols.begin();
  Derived d(kernel, {.memory = {{static_cast<ir::SymbolId>(id), {.is_followed = true}}}});
  INFO(memory << ": " << barriers);
  CHECK(overwritten_across_blocks(d).is_true() != is_over);
}

TEST_CASE("accesses of one shape are tried as a series") {
  std::string body;
  for (int column = 0; column < 300; ++column) body += "Y[blockIdx.x, " + std::to_string(column) + "] += 1.0;\n";
  const Derived d(compiled("kernel k(inout Y: f32[N, 300]) grid(N) block(1) {\n" + body + body + "}"));
  REQUIRE(d.model.series.size() == 2);
  CHECK(d.model.series[1].members.size() == 300);
  CHECK(d.model.series[1].last == 1199);
  CHECK(d.model.obligation_counts().at(Property::Race) == 2);
}

TEST_CASE("accesses are one member of a series only if their indices are equal") {
  Derived d(compiled("kernel k(inout Y: f32[N]) grid(1) block(1) { Y[0] = 1.0; Y[0] = 2.0; }"));
  CHECK(find_series(d.model).size() == 1);
  const Term size = d.store.apply(Function::argument(1));
  const Term lookalike = d.store.apply({Role::Argument, 1, 1});
  d.model.events.at(0).indices = {size + lookalike};
  d.model.events.at(1).indices = {lookalike};
  CHECK(find_series(d.model).size() == 2);
}

TEST_CASE("a proof is reused only if each of its rules is listed as reusable") {
  logic::Store store;
  const Obligation obligation = {.goal = nonnegative(store.apply({Role::Cell})), .facts = store.truth(true)};
  for (size_t rule = 0; rule < logic::kRuleNames.size(); ++rule) {
    Ledger ledger;
    ledger.record(obligation, {{Rule::Goal}, {static_cast<Rule>(rule)}});
    INFO(logic::kRuleNames.at(rule));
    const auto named = static_cast<Rule>(rule);
    const bool is_about_the_run = named >= Rule::Reached && named <= Rule::Crossing;
    CHECK(ledger.needs_proof(obligation) == (named > Rule::Range && !is_about_the_run));
  }
  Ledger ledger;
  Obligation coverage = obligation;
  coverage.form = Form::Coverage;
  ledger.record(coverage, {{Rule::Axiom}});
  CHECK(ledger.needs_proof(obligation));
}

TEST_CASE("hints that would make the model inconsistent are refused") {
  const ir::Kernel kernel =
      compiled("kernel k(n: i32) grid(1) block(2) { var i = threadIdx.x; while i < n { i += 1; } }");
  constexpr StatementId kLoop = 2;
  logic::Store store;
  const auto with = [&](const LoopHint& hint) { return derive(kernel, store, Hints{{kLoop, hint}}); };
  const Term thread = store.apply({Role::Thread});
  const Term k = store.apply({Role::Iteration, kLoop});
  CHECK(with({{{thread + k}}}).loops.at(0).variables.at(0).next == thread + k + 1);
  CHECK_THROWS_WITH(with({{{.uniform = true}}}), "a value that is called uniform depends on the thread");
  CHECK_THROWS_WITH(with({{{thread + k}}, true}), "a value that is called uniform depends on the thread");
  CHECK_THROWS_WITH(with({{{store.apply({Role::Exit, kLoop}, {thread})}}}),
                    "a closed form uses a value that is not known before its loop");

  for (const Function& invented : {Function{Role::Argument, 0, 1}, Function::argument(0).as(logic::Copy::Other),
                                   Function::argument(1), Function::argument(99)}) {
    CHECK_THROWS_WITH(with({{{thread + k + store.apply(invented)}}}),
                      "a closed form uses a value that is not known before its loop");
  }
  CHECK_THROWS_WITH(with({{{}, {}}}), "a hint names a variable that its loop lacks");
  for (const StatementId other : {0, 1, 3, 99}) {
    CHECK_THROWS_WITH(derive(kernel, store, Hints{{other, {}}}), "a hint is for a statement that takes none");
  }
  const ir::Kernel counted = compiled("kernel k(n: i32) grid(1) block(1) { var x = 0; for i in 0..n { x = i; } }");
  CHECK_THROWS_WITH(derive(counted, store, Hints{{kLoop, {.uniform_exit = true}}}),
                    "a hint names an exit that its loop lacks");

  const auto fails_as_it_stands = [](const Model& model) {
    return std::ranges::any_of(model.obligations,
                               [&](const Obligation& each) { return each.of_hint && each.goal == model.domain; });
  };
  CHECK_FALSE(fails_as_it_stands(with({{{thread + k}}})));
  CHECK(fails_as_it_stands(with({{{thread + k + 1}}})));
  CHECK(fails_as_it_stands(with({.invariants = {store.truth(false)}})));
}

TEST_CASE("the gate says why it refuses a certificate") {
  const ir::Kernel kernel =
      compiled("kernel k(out Y: f32[N]) requires N >= 2 grid(N) block(1) { Y[blockIdx.x] = 0.0; }");
  const nlohmann::json good = nlohmann::json::parse(prover::search(kernel).certificate.value());
  const auto complaint = [&](const std::function<void(nlohmann::json&)>& damage) -> std::string {
    nlohmann::json copy = good;
    damage(copy);
    try {
      check(copy.dump());
    } catch (const Rejected& error) {
      return std::string("rejected: ") + error.what();
    } catch (const Stale& error) {
      return std::string("stale: ") + error.what();
    } catch (const Unreadable& error) {
      return std::string("unreadable: ") + error.what();
    }
    return "accepted";
  };
  CHECK(complaint([](auto&) {}) == "accepted");
  CHECK(complaint([](auto& c) { c["proofs"].erase(c["proofs"].size() - 1); }).ends_with("it has no proof"));
  CHECK(complaint([](auto& c) { c["proofs"].push_back(c["proofs"][0]); }) ==
        "unreadable: an obligation has two proofs");
  CHECK(complaint([](auto& c) {
          c["proofs"].push_back(c["proofs"][0]);
          c["proofs"].back()["ordinal"] = 99;
        }) == "rejected: a proof is for an obligation that the kernel does not have");
  CHECK(complaint([](auto& c) { std::reverse(c["proofs"].begin(), c["proofs"].end()); }) == "accepted");
  CHECK(complaint([](auto& c) { c["proofs"][0]["steps"][0][0] = "trust"; }) == "unreadable: unknown rule");
  CHECK(complaint([](auto& c) { c.erase("rules"); }).starts_with("stale: its proofs follow version 1 of the rules"));
  CHECK(complaint([](auto& c) { c["rules"] = 99; }).starts_with("stale: "));
  CHECK(complaint([](auto& c) { c["example"][0]["value"] = 1; }) ==
        "rejected: the contract does not admit the example launch");
  CHECK(complaint([](auto& c) { c["version"] = 99; }).starts_with("unreadable: it is of version 99"));
  CHECK(complaint([](auto& c) { c["example"][0]["value"] = std::string(400, '9'); }) ==
        "unreadable: a number is malformed or too long");
  CHECK(complaint([](auto& c) {
          c["terms"].push_back({"all", 100000});
        }) == "unreadable: a reference to a term is out of range");
  CHECK_THROWS_WITH(check(std::string(100000, '[')), "the JSON is nested too deeply");
}

}  // namespace
}  // namespace kv::checker
