// The checker against proofs that are nearly right.
#include <nlohmann/json.hpp>
#include <random>

#include "checker/ensures/check.hpp"
#include "checker/safety/certificate.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "kernels/sources.hpp"
#include "prove/ensures/lemmas.hpp"
#include "subjects.hpp"
#include "support/catch.hpp"

namespace {

using kv::logic::Function;
using kv::logic::Role;
using kv::logic::Rule;
using kv::logic::Step;
using kv::logic::Store;
using kv::test::in_corpus;
using kv::test::in_file;
using kv::test::in_ml;
using kv::test::Subject;
using nlohmann::json;

struct NearMiss {
  Subject subject;
  Rule rule;
  std::function<void(Step&, Store&)> spoil;  // a step with that rule; it throws std::out_of_range if it does not fit
  std::string complaint;
};

// The solver judges the side conditions, so a step fails for being wrong, and not for want of a lemma. Each
// step with the rule is spoiled in turn, until one draws the complaint.
std::string complaint_about(const NearMiss& miss) {
  const kv::checker::Accepted accepted = kv::checker::check(miss.subject.certificate());
  const json document = json::parse(accepted.certificate());
  const kv::checker::Model& model = kv::ensures::model_of(accepted);
  const kv::checker::TermTable table(document["ensures"]["terms"], *model.store);
  std::vector<kv::logic::Proof> proofs;
  for (const char* key : {"preliminaries", "clauses"}) {
    for (const json& entry : document["ensures"][key]) proofs.push_back(table.proof(entry));
  }
  const size_t first_clause = document["ensures"]["preliminaries"].size();
  kv::ensures_prover::Lemmas lemmas(model, {});
  lemmas.insist(true);
  const auto replay = [&] {
    kv::ensures::Theory theory(model, [&](auto formula) { return lemmas.impossible(formula); });
    for (size_t i = 0; i < first_clause; ++i) kv::ensures::replay_preliminary(theory, proofs[i]);
    for (size_t i = first_clause; i < proofs.size(); ++i) kv::ensures::replay(theory, i - first_clause, proofs[i]);
  };
  replay();
  std::string complaints;
  for (kv::logic::Proof& proof : proofs) {
    for (Step& step : proof) {
      if (step.rule != miss.rule || kv::test::says(complaints, miss.complaint)) continue;
      const Step original = step;
      try {
        miss.spoil(step, *model.store);
        replay();
        complaints += "accepted; ";
      } catch (const kv::logic::BadStep& error) {
        complaints += std::string(error.what()) + "; ";
      } catch (const std::out_of_range&) {
        complaints += "does not fit; ";
      }
      step = original;
    }
  }
  return complaints;
}

void shift_last_argument(kv::logic::Term& application, Store& store) {
  std::vector<kv::logic::Term> args = application.as_atom()->args;
  args.at(args.size() - 1) = args.at(args.size() - 1) + 1;
  application = store.apply(application.as_atom()->function, args);
}

void check_complaints(const std::vector<NearMiss>& misses) {
  for (const NearMiss& miss : misses) {
    const std::string complaint = complaint_about(miss);
    INFO(miss.subject.path << ' ' << name(miss.rule) << ": expected `" << miss.complaint << "`, got `" << complaint
                           << '`');
    CHECK(complaint.find(miss.complaint) != std::string::npos);
  }
}

// "accepted", "safety alone", "rejected" or "unreadable".
std::string fate(const json& document) {
  try {
    return kv::ensures::check(kv::checker::check(document.dump())) ? "accepted" : "safety alone";
  } catch (const kv::checker::Rejected&) {
    return "rejected";
  } catch (const kv::checker::Unreadable&) {
    return "unreadable";
  }
}

void collect_numbers(json& value, std::vector<json*>& numbers) {
  if (value.is_number_integer()) numbers.push_back(&value);
  if (!value.is_structured()) return;
  for (json& inner : value) collect_numbers(inner, numbers);
}

}  // namespace

TEST_CASE("each rule for ensures rejects its near misses") {
  const Subject matmul = in_corpus("matmul"), saxpy = in_corpus("saxpy"), row_sum = in_corpus("row_sum");
  const Subject silu = in_file("elementwise", "silu"), leaky = in_file("elementwise", "leaky_in_place");
  const Subject argmax = in_file("ranges", "argmax"), broadcast = in_file("all_reduce", "down_then_broadcast");
  const auto as_rule = [](Rule rule) { return [rule](Step& step, Store&) { step.rule = rule; }; };
  const std::vector<NearMiss> misses = {
      {saxpy, Rule::Load, [](Step& step, Store&) { step.terms.at(5) = step.terms.at(5) + 1; },
       "may not reach the load"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step.numbers[1] = 0, step.terms.resize(2); }, "may intervene"},
      {saxpy, Rule::Load, [](Step& step, Store& store) { step.terms.at(8) = store.apply({Role::Rival}); },
       "out of scope"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step.terms.pop_back(); }, "too few terms"},
      {row_sum, Rule::Load, [](Step& step, Store&) { step.numbers[1] = 1, step.terms.resize(8); },
       "writes something else"},
      {in_file("products", "gram_in_memory"), Rule::Load, [](Step& step, Store&) { step.numbers.pop_back(); },
       "may intervene"},
      {matmul, Rule::Load, [](Step& step, Store&) { step.numbers.emplace_back(step.numbers[1] - 1); }, "is no update"},
      {saxpy, Rule::Load,
       [](Step& step, Store&) { step.rule = Rule::Drop, step.numbers.resize(1), step.terms.resize(1); },
       "the guard may hold"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step.formulas[0] = !step.formulas[0]; }, "no such piece"},
      {saxpy, Rule::Recall, [](Step& step, Store&) { step = {Rule::Close}; }, "do not cancel"},
      {saxpy, Rule::Summary, [](Step& step, Store& store) { step.formulas[0] = store.truth(true); }, "may not execute"},
      {saxpy, Rule::Equal, [](Step& step, Store&) { step.terms[0] = step.terms[0].as_atom()->args[0]; },
       "a float is used as an integer"},
      {saxpy, Rule::Equal, [](Step& step, Store&) { step = {Rule::Close}; }, "do not cancel"},
      {matmul, Rule::Sum, as_rule(Rule::Telescope), "of the wrong kind"},
      {matmul, Rule::Telescope, as_rule(Rule::Sum), "of the wrong kind"},
      {matmul, Rule::Telescope, [](Step& step, Store& store) { shift_last_argument(step.terms[1], store); },
       "may not get that far"},
      {in_file("reductions", "differences"), Rule::Previous,
       [](Step& step, Store& store) { shift_last_argument(step.terms[1], store); }, "no factor of the piece"},
      {matmul, Rule::Reindex, [](Step& step, Store& store) { step.terms.back() = store.constant(0); },
       "would become one"},
      {matmul, Rule::Reindex,
       [](Step& step, Store& store) {
         step.terms[1] = store.apply({Role::Summed, 1, 5});
       },
       "out of scope"},
      {matmul, Rule::Replace, [](Step& step, Store& store) { shift_last_argument(step.terms[2], store); },
       "indices may differ"},
      {matmul, Rule::Replace,
       [](Step& step, Store& store) { step.terms[2] = store.apply(Function::argument(0), {store.constant(0)}); },
       "functions differ"},
      {silu, Rule::Replace,
       [](Step& step, Store& store) {
         step.terms[2] = store.apply(Function::operation(Role::Real, kv::ir::Op::Abs, kv::ir::Type::F32),
                                     step.terms[2].as_atom()->args);
       },
       "functions differ"},
      {matmul, Rule::Reindex,
       [](Step& step, Store& store) {
         step = {Rule::Restate, {step.formulas[0], store.truth(true)}, {step.numbers[0]}, {step.terms[0]}};
       },
       "may be weaker"},
      {matmul, Rule::Reindex,
       [](Step& step, Store& store) {
         step = {Rule::Restate, {step.formulas[0], store.truth(false)}, {step.numbers[0]}, {step.terms[0]}};
       },
       "may be stronger"},
      {broadcast, Rule::Residues, [](Step& step, Store&) { step.numbers[2] = 0; }, "the modulus is 0"},
      {broadcast, Rule::Residues, [](Step& step, Store&) { step.numbers[1] = 1; }, "out of range"},
      {leaky, Rule::Split,
       [](Step& step, Store& store) {
         step.formulas[1] = nonnegative(store.apply({Role::Summed, 1}));
       },
       "out of scope"},
      {leaky, Rule::Alike, [](Step& step, Store&) { std::swap(step.terms[0], step.terms[1]); }, "functions differ"},
      {argmax, Rule::Range, [](Step& step, Store& store) { shift_last_argument(step.terms[0], store); },
       "do not cancel"},
      {argmax, Rule::Range, [](Step& step, Store& store) { step.terms[0] = store.apply(Function::argument(2)); },
       "needs a loaded or carried integer"},
      {saxpy, Rule::Load, [](Step& step, Store&) { step = {.rule = Rule::Range, .terms = {step.terms[1]}}; },
       "needs a loaded or carried integer"},
  };
  check_complaints(misses);
}

TEST_CASE("the rules for summaries, exponentials and maxima reject their near misses") {
  using kv::ir::Op;
  using kv::logic::Term;
  const Subject plain = in_ml("softmax_plain"), stable = in_ml("softmax_stable"), attention = in_ml("attention_online");
  const Subject layernorm = in_ml("layernorm_two_pass"), online = in_file("maxima", "online_softmax");
  const Subject maximum = in_file("maxima", "block_maximum"), as_written = in_file("maxima", "softmax_as_written");
  const auto call = [](Store& store, Op op, std::vector<Term> operands) {
    return store.apply(Function::operation(Role::Real, op, kv::ir::Type::F32), std::move(operands));
  };
  const auto doubled = [=](Store& store, Term token) { return call(store, Op::Add, {token, token}); };
  const auto with_operand_doubled = [=](Term& term, Store& store) {
    const kv::logic::Atom atom = term.as_atom();
    const Term twice =
        store.apply(Function::operation(Role::Real, Op::Add, atom->function.type), {atom->args[0], atom->args[0]});
    term = store.apply(atom->function, {twice});
  };
  const auto as_measure = [](Term token) {
    return kv::ensures::Measure{kv::ensures::Measure::Kind::Beyond}.of(token, kv::ir::Type::F32);
  };
  check_complaints({
      {plain, Rule::Summary, [](Step& step, Store& store) { shift_last_argument(step.terms[0], store); },
       "in its own coordinates"},
      {plain, Rule::Summary, [](Step& step, Store& store) { step.formulas[0] = store.truth(true); }, "may differ"},
      {plain, Rule::Summary,
       [](Step& step, Store& store) { step.formulas[0] = nonnegative(store.apply({Role::Summed})); }, "out of scope"},
      {plain, Rule::Recall, [](Step& step, Store& store) { step.formulas[1] = store.truth(true); }, "no such summary"},
      {plain, Rule::Recall, [](Step& step, Store& store) { shift_last_argument(step.terms[1], store); },
       "the summary may not apply"},
      {plain, Rule::Merge, [](Step& step, Store& store) { step.formulas[1] = store.truth(true); }, "may be weaker"},
      {plain, Rule::Merge, [](Step& step, Store& store) { step.formulas[1] = store.truth(false); }, "may be stronger"},
      {plain, Rule::Merge, [](Step& step, Store&) { step.formulas.push_back(step.formulas[0]); }, "may overlap"},
      {plain, Rule::Merge, [](Step& step, Store&) { step.formulas.push_back(!step.formulas[0]); }, "no such piece"},
      {layernorm, Rule::Same, [=](Step& step, Store& store) { step.terms[2] = doubled(store, step.terms[2]); },
       "do not cancel"},
      {layernorm, Rule::Same, [=](Step& step, Store&) { step.terms[2] = as_measure(step.terms[2]); }, "not a float"},
      {attention, Rule::Differences, [](Step& step, Store&) { step.terms[1] = step.terms[1] - 1; }, "may be negative"},
      {attention, Rule::Differences, [](Step& step, Store&) { step.terms[1] = step.terms[1] + 1; }, "no factor"},
      {attention, Rule::Differences, [](Step& step, Store& store) { step.terms[1] = store.apply({Role::Summed}); },
       "out of scope"},
      {attention, Rule::Exponents, [=](Step& step, Store& store) { with_operand_doubled(step.terms[1], store); },
       "do not cancel"},
      {attention, Rule::Exponents,
       [=](Step& step, Store& store) { step.terms[2] = call(store, Op::Abs, step.terms[2].as_atom()->args); },
       "exponentials of one base"},
      {attention, Rule::Exponents,
       [](Step& step, Store& store) {
         Function other_base = step.terms[2].as_atom()->function;
         ++other_base.index;
         step.terms[2] = store.apply(other_base, step.terms[2].as_atom()->args);
       },
       "exponentials of one base"},
      {stable, Rule::Reciprocal,
       [=](Step& step, Store& store) { step.terms[3] = call(store, Op::Abs, {step.terms[3]}); }, "the scale may be 0"},
      {stable, Rule::Reciprocal, [](Step& step, Store&) { step.terms[2] = step.terms[3]; }, "no reciprocal"},
      {stable, Rule::Extreme, [](Step& step, Store&) { step.numbers[1] = 1; }, "no such piece"},
      {stable, Rule::Extreme, [=](Step& step, Store& store) { step.terms[2] = doubled(store, step.terms[2]); },
       "may not be computed"},
      {stable, Rule::Extreme, [](Step& step, Store& store) { shift_last_argument(step.terms[2], store); },
       "may not be computed"},
      {maximum, Rule::AtMost,
       [](Step& step, Store& store) {
         const kv::logic::Atom atom = step.terms[0].as_atom();
         step.terms[0] = store.apply(atom->function, {atom->args[1], atom->args[0]});
       },
       "do not cancel"},
      {maximum, Rule::AtMost, [](Step& step, Store& store) { step.formulas[0] = store.truth(true); },
       "may not be computed"},
      {maximum, Rule::AtMost, [](Step& step, Store&) { step.terms[0] = step.terms[0].as_atom()->args[0]; },
       "needs a comparison"},
      {plain, Rule::Recall,
       [](Step& step, Store&) {
         step = {Rule::Positive, {step.formulas[0]}, step.numbers, {step.terms[0]}};
       },
       "the piece may be needed"},
      {as_written, Rule::Load,
       [](Step& step, Store&) {
         step = {Rule::Positive, {step.formulas[0]}, {step.numbers[0]}, {step.terms[0]}};
       },
       "the piece may be needed"},
      {as_written, Rule::Recall,
       [](Step& step, Store&) {
         step = {Rule::Finite, {step.formulas[0]}, step.numbers, step.terms};
       },
       "the wrong kind"},
      {online, Rule::Finite, [](Step& step, Store& store) { step.terms[1] = step.terms[1] + store.constant(1); },
       "names no factor"},
      {stable, Rule::Defined, [](Step& step, Store&) { step.rule = Rule::Close; }, "no such rule"},
      {in_file("maxima", "minimum_by_comparison"), Rule::Sum,
       [](Step& step, Store&) { step.terms[1] = step.terms[1].as_atom()->args[0]; }, "the wrong kind"},
  });
}

TEST_CASE("the rules for divisors and cases reject their near misses") {
  using kv::ir::Op;
  const Subject centred = in_file("quotients", "centred"), welford = in_file("quotients", "welford");
  const Subject sigmoid = in_file("quotients", "sigmoid"), relu6 = in_file("cases", "relu6"),
                leaky = in_file("cases", "leaky");
  const Subject logarithm = in_file("maxima", "log_sum_of_powers");
  const auto summed = [](Store& store, int depth, int position) {
    return store.apply({Role::Summed, depth, position});
  };
  const auto with_op = [](Op op) {
    return [op](Step& step, Store& store) {
      Function function = step.terms[1].as_atom()->function;
      function.op = op;
      step.terms[1] = store.apply(function, step.terms[1].as_atom()->args);
    };
  };
  check_complaints({
      {centred, Rule::Count, [](Step& step, Store&) { step.terms[2] = step.terms[2] + 1; }, "may be weaker"},
      {centred, Rule::Count, [](Step& step, Store&) { step.terms[1] = step.terms[1] + 1; }, "may be stronger"},
      {centred, Rule::Count, [](Step& step, Store& store) { step.formulas[1] = store.truth(true); }, "may be weaker"},
      {centred, Rule::Count, [](Step& step, Store&) { step.formulas[1] = step.formulas[0]; }, "out of scope"},
      {centred, Rule::Count, [=](Step& step, Store& store) { step.terms[1] = summed(store, 1, 1); }, "out of scope"},
      // Its terms are the elements, which differ.
      {centred, Rule::Cancel,
       [](Step& step, Store& store) {
         step = {Rule::Count,
                 {step.formulas[0], store.truth(true)},
                 {step.numbers[0]},
                 {step.terms[0], store.constant(0), store.apply(Function::argument(2))}};
       },
       "out of scope"},
      {sigmoid, Rule::Cancel,
       [](Step& step, Store&) {
         step = {Rule::Count, {step.formulas[0], step.formulas[0]}, {0}, step.terms};
       },
       "is no sum"},
      {centred, Rule::Cancel,
       [](Step& step, Store& store) {
         const kv::logic::Atom inverse = step.terms[1].as_atom(), size = inverse->args[0].as_atom();
         step.terms[1] = store.apply(inverse->function, {store.apply(size->function, {size->args[0] - 1})});
       },
       "the value may be 0"},
      {centred, Rule::Cancel, with_op(Op::Abs), "no reciprocal"},
      {centred, Rule::Cancel, [](Step& step, Store&) { step.numbers[2] = 0; }, "not positive"},
      {centred, Rule::Cancel, [](Step& step, Store&) { step.numbers[1] = -2; }, "do not cancel"},
      {centred, Rule::Cancel, [=](Step& step, Store& store) { step.terms[2] = summed(store, 1, 5); }, "out of scope"},
      {welford, Rule::Differences, [](Step& step, Store&) { step.terms[2] = step.terms[1]; }, "the wrong kind"},
      {logarithm, Rule::Logarithm, with_op(Op::Abs), "the bases differ"},
      {logarithm, Rule::Logarithm,
       [](Step& step, Store& store) {
         Function other_base = step.terms[3].as_atom()->function;
         ++other_base.index;
         step.terms[3] = store.apply(other_base, step.terms[3].as_atom()->args);
       },
       "the bases differ"},
      {logarithm, Rule::Logarithm, [](Step& step, Store&) { step.terms[2] = step.terms[3]; }, "the bases differ"},
      {in_file("maxima", "block_maximum"), Rule::Replace, [](Step& step, Store&) { step.numbers[1] = 1; },
       "the leaf may be needed"},
      {relu6, Rule::Cases, with_op(Op::Divide), "the wrong kind"},
      {relu6, Rule::Cases, with_op(Op::Abs), "the wrong kind"},
      {relu6, Rule::Margin, [](Step& step, Store&) { step.numbers[1] = -step.numbers[1]; }, "do not cancel"},
      {relu6, Rule::Margin, [](Step& step, Store&) { step.numbers[2] = -step.numbers[2]; }, "not positive"},
      {relu6, Rule::Margin, with_op(Op::Equal), "needs a comparison"},
      {relu6, Rule::Margin, [=](Step& step, Store& store) { step.formulas[1] = nonnegative(summed(store, 1, 0)); },
       "out of scope"},
      {relu6, Rule::Margin, [](Step& step, Store&) { step = {Rule::Squeeze}; }, "no equation"},
      {leaky, Rule::Load, [](Step& step, Store&) { step = {Rule::Squeeze}; }, "no equation"},
      {leaky, Rule::Cases,
       [](Step& step, Store&) {
         step = {Rule::Margin, {step.formulas[0], step.formulas[0]}, {step.numbers[0], 1, 1}, step.terms};
       },
       "no inequality"},
      {leaky, Rule::Squeeze, [](Step& step, Store&) { step = {Rule::Close}; }, "do not cancel"},
  });
}

// The stored maximum has two leaves and its load one, so the difference would leave the -inf a leaf.
TEST_CASE("the leaves in a local array are not counted through an update") {
  const kv::checker::Accepted accepted = kv::test::proved_text(
      "kernel k(x: f32, y: f32, out Y: f32[1]) ensures Y[0] == 0.0 grid(1) block(1) { var a: f32[1] = x > y ? x : y; "
      "let old_value = a[0]; a[0] = -inf; let low = a[0]; Y[0] = low - low + 0.0 * old_value; }");
  kv::ensures::Theory theory(kv::ensures::model_of(accepted), [](auto) { return true; });
  kv::ensures::Goal goal = kv::ensures::Goal::of_operands(theory).at(0);
  const kv::ensures::Piece piece =
      std::ranges::find_if(goal.pieces(), [](const auto& entry) { return entry.second > 0; })->first;
  Step step = {Rule::Load, {piece.guard}, {0, 2, 2}, {piece.product, piece.product}};
  step.terms.resize(8, theory.model.store->constant(0));
  CHECK_THROWS_WITH(goal.apply(step), "the leaves in a local array do not telescope");
}

// A summary of the second sum for some `i` could otherwise be recalled for every `i`.
TEST_CASE("a sum after a forall has that variable among its coordinates") {
  const kv::checker::Accepted accepted = kv::test::proved_text(
      "kernel k(out Y: f32[1]) ensures (forall i in 0..2: i < 1 && sum(j in 0..1: 2.0) == 2.0) || "
      "sum(k in 0..1: 1.0) == 0.0 grid(1) block(1) { Y[0] = 0.0; }");
  const auto& sources = kv::ensures::model_of(accepted).provenance->sources;
  REQUIRE(sources.size() == 2);
  const std::vector<kv::logic::Term>& inside = sources.begin()->second.application.as_atom()->args;
  CHECK(inside.size() == 1);
  CHECK(sources.rbegin()->second.application.as_atom()->args == inside);
}

// Where the sum is 0 the device gives -inf, and no law of logarithms holds.
TEST_CASE("only the logarithm of a positive number is shifted") {
  const auto is_proved = [](const std::string& first) {
    return kv::ensures_prover::search(
               kv::test::proved_text("kernel k(in X: f32[N], out Y: f32[1], a: f32) ensures Y[0] == log(sum(k in " +
                                     first +
                                     "..N: exp(X[k]))) grid(1) block(1) { "
                                     "let m = max(a, 1.0); var s = 0.0; for k in " +
                                     first + "..N { s += exp(X[k] - m); } Y[0] = m + log(s); }"))
        .certificate.has_value();
  };
  CHECK(is_proved("0"));
  CHECK_FALSE(is_proved("1"));
}

TEST_CASE("a proof needs its preliminaries, in their order") {
  const json whole = json::parse(in_ml("softmax_stable").certificate());
  REQUIRE(fate(whole) == "accepted");
  const size_t count = whole["ensures"]["preliminaries"].size();
  REQUIRE(count > 5);
  for (size_t i = 0; i < count; ++i) {
    json document = whole;
    document["ensures"]["preliminaries"].erase(i);
    INFO(i);
    CHECK(fate(document) == "rejected");
  }
  json document = whole;
  std::ranges::reverse(document["ensures"]["preliminaries"].get_ref<json::array_t&>());
  CHECK(fate(document) == "rejected");
}

TEST_CASE("no clause is proved of a kernel that releases, acquires or has a barrier of the grid") {
  const auto source = [](const std::string& statement) {
    return "kernel k(in X: f32[1], out Y: f32[1], inout Flag: i32[1]) ensures Y[0] == X[0] grid(1) block(1) { "
           "Y[0] = X[0]; " +
           statement + " }";
  };
  const std::string statement = GENERATE("atomic_store(Flag[0], 1, order = release);",
                                         "let seen = atomic_load(Flag[0], order = acquire);", "grid_sync();");
  INFO(statement);
  const kv::KernelResult result = kv::pipeline::verify(kv::test::lower(source(statement))).result;
  CHECK(result.with_status(kv::PropertyResult::Status::Unknown) == std::vector{kv::Property::Ensures});
  CHECK(result.findings.at(0).notes.at(0).find("releases, acquires or has a barrier of the grid") != std::string::npos);

  // The search knows nothing of that, so it is the checker that refuses.
  const std::string forged =
      kv::ensures_prover::search(kv::test::proved_text(source(statement))).certificate.value_or("");
  REQUIRE_FALSE(forged.empty());
  CHECK_THROWS_WITH(kv::ensures::check(kv::checker::check(forged)),
                    "a lemma of `ensures`: its rules take the order of accesses from the barriers of a block alone");
  CHECK(kv::pipeline::verify(kv::test::lower(source(""))).result.verdict == kv::Verdict::Proved);
}

TEST_CASE("no clause is proved of a pipelined kernel") {
  const auto source = [](const std::string& statements) {
    return "kernel k(in X: f32[1], out Y: f32[1]) target(sm_90a) ensures Y[0] == X[0] grid(1) block(1) { " +
           statements + " Y[0] = X[0]; }";
  };
  const std::string pipelined = source("shared gate: mbarrier<1>[1]; arrive(gate[0]); await(gate[0], 0);");
  const kv::KernelResult result = kv::pipeline::verify(kv::test::lower(pipelined)).result;
  CHECK(result.with_status(kv::PropertyResult::Status::Unknown) == std::vector{kv::Property::Ensures});
  CHECK(kv::test::says(result.findings.at(0).notes.at(0), "a kernel that has mbarriers, bulk copies or `wgmma`"));

  const std::string forged = kv::ensures_prover::search(kv::test::proved_text(pipelined)).certificate.value_or("");
  REQUIRE_FALSE(forged.empty());
  CHECK_THROWS_WITH(kv::ensures::check(kv::checker::check(forged)),
                    "a lemma of `ensures`: its rules take the order of accesses from the barriers of a block alone");
  CHECK(kv::pipeline::verify(kv::test::lower(source(""))).result.verdict == kv::Verdict::Proved);
}

TEST_CASE("no lemma of ensures can count the floats") {
  const kv::checker::Accepted accepted = kv::test::proved_text(
      "kernel k(a: f16, n: i8, in X: f16[1], out Y: f16[1]) ensures Y[0] == a * X[0] + f16(n) "
      "grid(1) block(1) { Y[0] = a * X[0] + f16(n); }");
  const kv::checker::Model& model = kv::ensures::model_of(accepted);
  const auto is_bounded = [&](const Function& function) {
    return model.arithmetic.declared(function).high < kv::logic::Interval::infinity();
  };
  CHECK(is_bounded(Function::argument(1)));
  CHECK(!is_bounded(Function::argument(0)));
  CHECK(!is_bounded(Function::argument(2)));
  CHECK(!is_bounded(Function::operation(Role::Operation, kv::ir::Op::Convert, kv::ir::Type::I8,
                                        static_cast<int>(kv::ir::Type::F16))));
  REQUIRE(!model.provenance->sources.empty());
  for (const auto& [function, source] : model.provenance->sources) CHECK(!is_bounded(function));
}

TEST_CASE("a proof of ensures needs each of its lemmas and steps") {
  for (const char* name : {"saxpy", "matmul"}) {
    const json whole = json::parse(in_corpus(name).certificate());
    REQUIRE(fate(whole) == "accepted");
    for (const char* list : {"/ensures/lemmas", "/ensures/clauses", "/ensures/clauses/0"}) {
      const json::json_pointer place(list);
      for (size_t i = 0; i < whole[place].size(); ++i) {
        json document = whole;
        document[place].erase(i);
        INFO(name << " without " << list << '/' << i);
        CHECK(fate(document) == "rejected");
      }
    }
    json document = whole;
    document["ensures"]["lemmas"][0]["proof"] = json::array();
    CHECK(fate(document) == "rejected");
    document["ensures"].erase("terms");
    CHECK(fate(document) == "unreadable");
    document.erase("ensures");
    CHECK(fate(document) == "safety alone");
  }
}

TEST_CASE("no mutation of a right kernel's proof proves its wrong twin") {
  const std::vector<std::pair<Subject, Subject>> twins = {
      {in_corpus("matmul"), in_corpus("matmul.fill_one")},
      {in_corpus("matmul"), in_corpus("matmul.transposed_tile")},
      {in_corpus("saxpy"), in_corpus("saxpy.skips")},
      {in_corpus("saxpy"), in_corpus("saxpy", "old(Y[i])", "Y[i]")},
      {in_corpus("row_sum"), in_corpus("row_sum", "var acc: f32 = 0.0", "var acc: f32 = 1.0")},
      {in_file("ranges", "argmax"), in_file("ranges", "argmax", "= best;", "= best + 1;")},
      {in_file("ranges", "last_positive"), in_file("ranges", "last_positive", "] = 0;", "] = -1;")},
      {in_ml("softmax_plain"), in_ml("softmax_plain", "s += exp(X[r, c])", "s -= exp(X[r, c])")},
      {in_ml("softmax_stable"), in_ml("softmax_stable", "max(m, shuffle_xor", "min(m, shuffle_xor")},
      {in_ml("attention_online"), in_ml("attention_online", "l * exp(m - m2)", "l * exp(m2 - m)")},
      {in_ml("layernorm_two_pass"), in_ml("layernorm_two_pass", "v += (X[r, c] - mean)", "v += (X[r, c] + mean)")},
      {in_file("maxima", "block_maximum"), in_file("maxima", "block_maximum", "var m = -inf", "var m = 0.0")},
      {in_file("maxima", "online_softmax"), in_file("maxima", "online_softmax", "var s = 0.0", "var s = 1.0")},
      {in_file("maxima", "rectified"), in_file("maxima", "rectified", "x + x * x", "x - x * x")},
      {in_file("maxima", "added_mask"), in_file("maxima", "added_mask", "s += exp(scale * X[r, c] + (c <= r ? 0.0",
                                                "s += exp(scale * X[r, c] + (c <= r ? 1.0")},
      {in_file("quotients", "one_pass_variance"), in_file("quotients", "one_pass_variance", "q - s", "q + s")},
      {in_file("quotients", "welford"), in_file("quotients", "welford", "c + 1", "c + 2")},
      {in_file("maxima", "log_sum_of_powers"), in_file("maxima", "log_sum_of_powers", "- log2(s)", "+ log2(s)")},
      {in_file("maxima", "largest_magnitude"), in_file("maxima", "largest_magnitude", "var m = 0.0", "var m = 1.0")},
      {in_file("cases", "relu6"), in_file("cases", "relu6", "<= 6.0", "<= 5.0")},
      {in_file("cases", "leaky"), in_file("cases", "leaky", "x > 0.0", "x < 0.0")},
      {in_file("tensor_cores", "one_mma"), in_file("tensor_cores", "one_mma", "ldmatrix_trans", "ldmatrix")}};
  std::mt19937 random(8);
  for (const auto& [right, wrong] : twins) {
    json grafted = json::parse(wrong.safe().certificate());
    grafted["ensures"] = json::parse(right.certificate())["ensures"];
    INFO(wrong.path << ' ' << wrong.to);
    CHECK(fate(grafted) == "rejected");
    for (int round = 0; round < 8; ++round) {
      json document = grafted;
      std::vector<json*> numbers;
      collect_numbers(document["ensures"][round % 2 == 0 ? "clauses" : "terms"], numbers);
      if (round % 4 == 0) collect_numbers(document["ensures"]["preliminaries"], numbers);
      json& number = *numbers[random() % numbers.size()];
      number = number.get<int64_t>() + (random() % 2 == 0 ? 1 : -1);
      const std::string result = fate(document);
      CHECK((result == "rejected" || result == "unreadable"));
    }
  }
}
