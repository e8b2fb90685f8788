// The rules that name a premise, the checks on hints, and the gate itself.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "checker/safety/check.hpp"
#include "checker/safety/ordering.hpp"
#include "language/frontend/frontend.hpp"
#include "prove/safety/prover.hpp"
#include "support/catch.hpp"

namespace kv::checker {
namespace {

using Form = Obligation::Form;
using logic::Step;

ir::Kernel compiled(const std::string& source) {
  const frontend::Compilation compilation = frontend::compile("test.kv", source, {});
  REQUIRE(compilation.kernels.size() == 1);
  return compilation.kernels[0];
}

LoopHint no_hint(int, const Rehearsal&) { return {}; }

struct Derived {
  explicit Derived(ir::Kernel source) : kernel(std::move(source)), model(derive(kernel, store, no_hint)) {}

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
  const int barrier = d.event(EventKind::BlockBarrier, 5);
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

  CHECK(given(ready, {"goal"}) == ready.goal);
  CHECK(given(ready, {"facts"}) == ready.facts);
  CHECK(given(ready, {"axiom", {}, {0}}) == d.model.axioms[0].body);
  CHECK(given(ready, {"range", {}, {}, {d.store.apply("thread.x")}}).is_true());
  CHECK(given(ready, {"unwritten", {}, {copy, wait}, origin}).is_false());
  CHECK(given(ready, {"unwritten", {}, {copy, wait, barrier}, origin}).is_false());
  CHECK(given(race, {"unordered", {}, {1, wait, barrier}}).is_false());
  CHECK(given(race, {"unordered", {}, {0, barrier}}).is_true());  // the read does not come first
  CHECK(given(outlives, {"unfinished", {}, {wait}}).is_false());
  CHECK_FALSE(given(coverage, {"unwritten", {}, {store}, origin}).is_true());
  CHECK_FALSE(given(coverage, {"axiom", {}, {termination}, in_loop}).is_true());

  const std::vector<std::tuple<const Obligation*, Step, std::string>> misses = {
      {&ready, {"goal", {}, {0}}, "wrong number of operands"},
      {&ready, {"facts", {ready.goal}}, "wrong number of operands"},
      {&ready, {"range", {}, {}, {zero}}, "`range` needs an application"},
      {&divisor, {"axiom", {}, {0}}, "an index is out of range"},
      {&ready, {"axiom", {}, {termination}, in_loop}, "termination is not assumed here"},
      {&coverage, {"axiom", {}, {termination}, origin}, "too few terms"},
      {&ready, {"unwritten", {}, {copy}, origin}, "an index is out of range"},
      {&ready, {"unwritten", {}, {copy, barrier}, origin}, "the event is of the wrong kind"},
      {&ready, {"unwritten", {}, {store}, origin}, "the writer writes something else"},
      {&coverage, {"unwritten", {}, {d.event(EventKind::Atomic, 7)}, origin}, "the event is of the wrong kind"},
      {&race, {"unordered", {}, {1, wait, wait}}, "the event is of the wrong kind"},
      {&race, {"unordered", {}, {2, barrier}}, "an index is out of range"},
      {&outlives, {"unfinished", {}, {d.event(EventKind::Wait, 9)}}, "the slot has ended"},
      {&race, {"unwritten", {}, {copy, wait}, origin}, "no such rule applies to this obligation"},
      {&ready, {"unfinished", {}, {wait}}, "no such rule applies to this obligation"},
      {&divisor, {"unordered", {}, {0, barrier}}, "no such rule applies to this obligation"},
  };
  for (const auto& miss : misses) {
    INFO(std::get<1>(miss).rule);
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
  CHECK_THROWS_WITH(premise(d.model, overlay, {"unordered", {}, {1}}), "these accesses need a barrier");
  CHECK_THROWS_WITH(premise(d.model, overlay, {"unordered", {}, {1, d.event(EventKind::WarpBarrier, 3)}}),
                    "slots that share bytes need a block barrier");
}

TEST_CASE("hints that would make the model inconsistent are refused") {
  const ir::Kernel kernel =
      compiled("kernel k(n: i32) grid(1) block(2) { var i = threadIdx.x; while i < n { i += 1; } }");
  logic::Store store;
  const auto with = [&](const LoopHint& hint) {
    return derive(kernel, store, [&](int, const Rehearsal&) { return hint; });
  };
  const Term thread = store.apply("thread.x");
  const Term k = store.apply("iteration0");
  CHECK(with({{{thread + k}}}).loops.at(0).variables.at(0).next == thread + k + 1);
  CHECK_THROWS_WITH(with({{{.uniform = true}}}), "a value that is called uniform depends on the thread");
  CHECK_THROWS_WITH(with({{{thread + k}}, true}), "a value that is called uniform depends on the thread");
  CHECK_THROWS_WITH(with({{{store.apply("exit0", {thread})}}}),
                    "a closed form uses a value that is not known before its loop");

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
    } catch (const Unreadable& error) {
      return std::string("unreadable: ") + error.what();
    }
    return "accepted";
  };
  CHECK(complaint([](auto&) {}) == "accepted");
  CHECK(complaint([](auto& c) { c["proofs"].erase(c["proofs"].size() - 1); }).ends_with("it has no proof"));
  CHECK(complaint([](auto& c) { c["proofs"].push_back(c["proofs"][0]); }) ==
        "rejected: there are more proofs than obligations");
  CHECK(complaint([](auto& c) { c["example"][0]["value"] = 1; }) ==
        "rejected: the contract does not admit the example launch");
  CHECK(complaint([](auto& c) {
          c["version"] = 2;
        }).starts_with("unreadable: this checker reads certificates of version 1"));
  CHECK(complaint([](auto& c) { c["example"][0]["value"] = std::string(400, '9'); }) ==
        "unreadable: a number is malformed or too long");
  CHECK(complaint([](auto& c) {
          c["terms"].push_back({"all", 100000});
        }) == "unreadable: a reference to a term is out of range");
  CHECK_THROWS_WITH(check(std::string(100000, '[')), "the JSON is nested too deeply");
}

}  // namespace
}  // namespace kv::checker
