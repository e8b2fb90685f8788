// Damages real certificates. The checker must reject each mutant, or else its kernel must be free of faults.
// KVERIFY_MUTANTS and KVERIFY_SEED choose a longer or another run.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>

#include "checker/ir/json.hpp"
#include "checker/safety/model.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/pipeline.hpp"
#include "driver/pipeline/programs.hpp"
#include "execute/interpreter/interpreter.hpp"
#include "execute/programs/sequence.hpp"
#include "kernels/behaviour.hpp"
#include "kernels/idioms.hpp"
#include "kernels/sources.hpp"
#include "prove/ensures/prover.hpp"
#include "prove/safety/prover.hpp"
#include "refute/counterexample/explain.hpp"
#include "support/catch.hpp"
#include "support/setting.hpp"
#include "support/workspace.hpp"

namespace kv::test {
namespace {

using nlohmann::json;
using Random = std::mt19937_64;

// Each has faulty twins beside it. Together they use every kind of obligation and of hint.
constexpr std::array kSubjects = {"core/matmul",      "core/saxpy",       "core/gather",        "core/stencil",
                                  "core/skip_chunks", "loops/reduce",     "loops/while_stride", "loops/binary_search",
                                  "fast/histogram",   "fast/vector_copy", "fast/warp_exchange", "fast/pipeline"};

// Teams, chains of several links, series, and the rarer forms of access: a file and a kernel in it.
constexpr std::array kOtherSubjects = {"prover/safe/lanes:half_warps_apart",
                                       "prover/safe/lanes:ragged_ballot",
                                       "prover/safe/lanes:relay",
                                       "prover/safe/lanes:until_nothing_changes",
                                       "prover/safe/series:interleaved",
                                       "prover/safe/memory_forms:fills_the_target",
                                       "prover/safe/memory_forms:counters_of_a_block",
                                       "prover/safe/memory_forms:ragged_copy",
                                       "prover/safe/memory_forms:rest_is_not_read",
                                       "prover/safe/memory_forms:padded_tiles",
                                       "prover/safe/memory_forms:flat_product"};

ir::Kernel corpus_kernel(const std::filesystem::path& path) { return pipeline::load_file(path, {}).kernels.at(0); }

ir::Kernel kernel_named(const std::string& subject) {
  const size_t colon = subject.find(':');
  if (colon == std::string::npos) return corpus_kernel("tests/corpus/" + subject + ".kv");
  return pipeline::load_file("tests/" + subject.substr(0, colon) + ".kv", {.only = subject.substr(colon + 1)})
      .kernels.at(0);
}

const json& certificate_of(const std::string& subject) {
  static std::map<std::string, json> known;
  if (!known.contains(subject)) {
    const pipeline::Outcome outcome = pipeline::verify(kernel_named(subject));
    INFO(subject);
    REQUIRE(outcome.accepted);
    known[subject] = json::parse(outcome.accepted->certificate());
  }
  return known[subject];
}

enum class Fate { Unreadable, Rejected, Accepted };

Fate fate_of(const json& certificate) try {
  checker::check(certificate.dump());
  return Fate::Accepted;
} catch (const checker::Unreadable&) {
  return Fate::Unreadable;
} catch (const checker::Rejected&) {
  return Fate::Rejected;
}

// Small and ragged launches, of the kernel or of the sequence whose frame it is. Gives how many the contract admitted.
int expect_no_fault(const ir::Kernel& kernel, Random& random, const programs::Sequence* sequence = nullptr) {
  constexpr std::array<uint64_t, 10> kValues = {1, 2, 3, 4, 8, 17, 32, 33, 64, 130};
  constexpr int kEnough = 6, kMostTries = 200;
  int admitted = 0;
  for (int tries = 0; tries < kMostTries && admitted < kEnough; ++tries) {
    interpreter::Launch launch;
    for (ir::SymbolId id = 0; std::cmp_less(id, kernel.symbols.size()); ++id) {
      const ir::Symbol& symbol = kernel.symbols[id];
      const uint64_t value = kValues.at(random() % kValues.size());
      if (symbol.space == ir::Space::Buffer) {
        launch.buffers[id].fill = [value, type = symbol.type](int64_t offset) {
          return interpreter::from_integer(type, offset * 7 % static_cast<int64_t>(value));
        };
      } else if (symbol.space < ir::Space::Buffer) {
        launch.arguments[id] = interpreter::from_integer(symbol.type, value);
      }
    }
    const interpreter::Options options{.max_steps = 2'000'000, .describe = false};
    const interpreter::Result result =
        sequence != nullptr ? sequence->run(launch, options).result : interpreter::run(kernel, launch, options);
    if (result.fault) FAIL("an accepted mutant has a fault: " << result.fault->message << "; " << result.fault->replay);
    admitted += result.status == interpreter::Status::Finished ? 1 : 0;
  }
  return admitted;
}

// Changes one node of the part, chosen among those that `suits`. False if there is none.
bool change_one(json& part, Random& random, const std::function<bool(const json&)>& suits,
                const std::function<void(json&)>& change) {
  std::vector<json*> found, pending = {&part};
  while (!pending.empty()) {
    json* node = pending.back();
    pending.pop_back();
    if (suits(*node)) found.push_back(node);
    if (!node->is_structured()) continue;
    for (json& child : *node) pending.push_back(&child);
  }
  if (!found.empty()) change(*found[random() % found.size()]);
  return !found.empty();
}

bool is_node(const json& node, std::string_view head) { return node.is_array() && node.size() > 1 && node[0] == head; }
int nudge(Random& random) { return random() % 2 == 0 ? 1 : -1; }

bool drop_element(json& list, Random& random) {
  if (list.empty()) return false;
  list.erase(random() % list.size());
  return true;
}

bool drop_statement(json& certificate, Random& random, const std::set<std::string>& kinds) {
  const auto suits = [&](const json& node) { return node.contains("kind") && kinds.contains(node["kind"]); };
  return change_one(certificate["kernel"], random, suits, [](json& node) { node = {{"kind", "block"}}; });
}

bool nudge_constant(json& part, Random& random) {
  return change_one(
      part, random, [](const json& node) { return is_node(node, "constant"); },
      [&](json& node) { node[3] = Integer(Integer(node[3].get<std::string>()) + nudge(random)).get_str(); });
}

bool nudge_number(json& part, Random& random) {
  return change_one(part, random, &json::is_number, [&](json& node) { node = node.get<int64_t>() + nudge(random); });
}

bool swap_operation(json& part, Random& random) {
  static const std::map<std::string, std::string> swaps = {
      {"less", "less_equal"}, {"less_equal", "less"}, {"greater", "greater_equal"}, {"greater_equal", "greater"},
      {"equal", "not_equal"}, {"add", "subtract"},    {"subtract", "add"},          {"multiply", "add"},
      {"and", "or"},          {"ceil_div", "divide"}, {"divide", "remainder"},      {"thread_idx", "block_idx"}};
  return change_one(
      part, random,
      [](const json& node) {
        return node.is_array() && node.size() > 3 && node[0].is_string() && swaps.contains(node[0]);
      },
      [](json& node) { node[0] = swaps.at(node[0]); });
}

struct Mutation {
  const char* name;
  bool (*apply)(json& certificate, Random& random);
  bool always_fatal = false;
};

const Mutation kMutations[] = {
    {"drop a proof", [](json& c, Random& r) { return drop_element(c["proofs"], r); }, true},
    {"drop a step",
     [](json& c, Random& r) {
       return !c["proofs"].empty() && drop_element(c["proofs"][r() % c["proofs"].size()]["steps"], r);
     }},
    {"change a weight or a reference", [](json& c, Random& r) { return nudge_number(c["proofs"], r); }},
    {"change a term", [](json& c, Random& r) { return nudge_number(c["terms"], r); }},
    {"change a hint", [](json& c, Random& r) { return nudge_number(c["hints"], r); }},
    {"add a hint that nothing uses",
     [](json& c, Random& r) {
       c["hints"].push_back({{"statement", r() % 2 == 0 ? 0 : 9999},
                             {"variables", json::array()},
                             {"uniform_exit", false},
                             {"invariants", json::array()}});
       return true;
     },
     true},
    {"change a width",
     [](json& c, Random& r) {
       const auto has_width = [](const json& node) { return node.contains("count") && node["kind"] == "warp_sync"; };
       return change_one(c["kernel"], r, has_width, [&](json& node) { node["count"] = node["count"].get<int>() / 2; });
     }},
    {"drop a barrier",
     [](json& c, Random& r) {
       return drop_statement(c, r, {"sync", "warp_sync", "commit", "wait"});
     }},
    {"drop a statement",
     [](json& c, Random& r) {
       return drop_statement(c, r, {"assign", "move", "if", "allocate"});
     }},
    {"change an index or a bound", [](json& c, Random& r) { return nudge_constant(c["kernel"]["body"], r); }},
    {"change an operation", [](json& c, Random& r) { return swap_operation(c["kernel"], r); }},
    {"change a shape", [](json& c, Random& r) { return nudge_constant(c["kernel"]["symbols"], r); }},
    {"change the launch",
     [](json& c, Random& r) { return nudge_constant(c["kernel"][r() % 2 == 0 ? "grid" : "block"], r); }},
    {"change the contract",
     [](json& c, Random& r) {
       return c["kernel"].contains("preconditions") && nudge_constant(c["kernel"]["preconditions"], r);
     }},
    {"drop the contract", [](json& c, Random& /*random*/) { return c["kernel"].erase("preconditions") > 0; }},
    {"read another variable",
     [](json& c, Random& r) {
       const auto is_variable = [](const json& node) { return is_node(node, "read") && node.size() == 4; };
       return change_one(c["kernel"], r, is_variable, [&](json& node) { node[3] = node[3].get<int>() + nudge(r); });
     }},
};

TEST_CASE("a mutant is rejected, or its kernel has no fault") {
  Random random(setting("KVERIFY_SEED", 1));
  const uint64_t count = setting("KVERIFY_MUTANTS", 700);
  std::map<std::string, int> rejected;
  int other_kernels = 0, launches = 0;
  for (uint64_t i = 0; i < count; ++i) {
    const size_t choice = random() % (kSubjects.size() + kOtherSubjects.size());
    const char* subject =
        choice < kSubjects.size() ? kSubjects.at(choice) : kOtherSubjects.at(choice - kSubjects.size());
    const Mutation& mutation = kMutations[i % std::size(kMutations)];
    json mutant = certificate_of(subject);
    if (!mutation.apply(mutant, random)) continue;
    INFO("mutant " << i << " of " << subject << ": " << mutation.name);
    const Fate fate = fate_of(mutant);
    if (mutation.always_fatal) CHECK(fate == Fate::Rejected);
    if (fate == Fate::Rejected) ++rejected[mutation.name];
    if (fate != Fate::Accepted || mutant["kernel"] == certificate_of(subject)["kernel"]) continue;
    ++other_kernels;
    launches += expect_no_fault(ir::kernel_from_json(mutant["kernel"]), random);
  }
  // Neither half of the claim may hold for want of cases, nor because mutants are merely malformed.
  INFO(other_kernels << " accepted with another kernel, " << launches << " launches; rejected: " << json(rejected));
  CHECK(rejected.size() == std::size(kMutations));
  CHECK(launches > other_kernels);
}

std::vector<Variant> all_variants() {
  std::vector<Variant> all = idiom_variants();
  std::ranges::move(pipeline_variants(), std::back_inserter(all));
  return all;
}

// Of an idiom's first right form.
const json& certificate_of_idiom(const Variant& any_variant) {
  static const std::map<std::string, json> known = [] {
    std::map<std::string, json> all;
    for (const Variant& each : all_variants()) {
      if (!all.contains(each.idiom))
        all[each.idiom] = json::parse(prover::search(lower(each.source)).certificate.value());
    }
    return all;
  }();
  return known.at(any_variant.idiom);
}

bool change_field(json& certificate, Random& random, const char* field, const std::vector<json>& values) {
  return change_one(
      certificate, random, [&](const json& node) { return node.contains(field); },
      [&](json& node) { node[field] = values[random() % values.size()]; });
}

const Mutation kMemoryMutations[] = {
    {"change a hint on memory",
     [](json& c, Random& r) { return c.contains("memory") && nudge_number(c["memory"], r); }},
    {"drop a hint on memory", [](json& c, Random& r) { return c.contains("memory") && drop_element(c["memory"], r); }},
    {"follow other memory",
     [](json& c, Random& r) {
       return change_field(c, r, "followed", {true, false});
     }},
    {"call a count complete",
     [](json& c, Random& r) {
       return change_field(c, r, "complete", {true, false});
     }},
    {"change a measure",
     [](json& c, Random& r) {
       return change_field(c, r, "measure", {1, 2, 3});
     }},
    {"change an ordering",
     [](json& c, Random& r) {
       return change_field(c, r, "ordering", {"acquire", "release"});
     }},
    {"narrow a scope",
     [](json& c, Random& r) {
       const auto orders = [](const json& node) { return node.contains("ordering"); };
       return change_one(c["kernel"], r, orders, [](json& node) { node["reach"] = "block"; });
     }},
    {"drop a fence or an atomic",
     [](json& c, Random& r) {
       return drop_statement(c, r, {"fence", "atomic"});
     }},
};

TEST_CASE("a mutant of an idiom's certificate is rejected, or its kernel has no fault") {
  Random random(setting("KVERIFY_SEED", 1));
  const std::vector<Variant> variants = idiom_variants();
  std::set<std::string> rejected;
  for (uint64_t i = 0; i < setting("KVERIFY_MUTANTS", 700) * 2; ++i) {
    const Variant& subject = variants[random() % variants.size()];
    const Mutation& mutation =
        i % 3 == 0 ? kMutations[i / 3 % std::size(kMutations)] : kMemoryMutations[i % std::size(kMemoryMutations)];
    json mutant = certificate_of_idiom(subject);
    if (!mutation.apply(mutant, random)) continue;
    INFO("mutant " << i << " of " << subject.idiom << ": " << mutation.name);
    const Fate fate = fate_of(mutant);
    if (fate == Fate::Rejected) rejected.insert(mutation.name);
    if (fate != Fate::Accepted || mutant["kernel"] == certificate_of_idiom(subject)["kernel"]) continue;
    CHECK(
        counterexample::explain(ir::kernel_from_json(mutant["kernel"]), {}, {.effort = 0.03}).counterexamples.empty());
  }
  for (const Mutation& mutation : kMemoryMutations) CHECK(rejected.contains(mutation.name));
}

bool nudge_field(json& certificate, Random& random, const char* field) {
  return change_one(
      certificate, random, [&](const json& node) { return node.contains(field) && !node[field].empty(); },
      [&](json& node) { nudge_number(node[field], random); });
}

bool drop_field(json& certificate, Random& random, const char* field) {
  return change_one(
      certificate, random, [&](const json& node) { return node.contains(field); },
      [&](json& node) { node.erase(field); });
}

// clang-format off
const Mutation kPipelineMutations[] = {
    {"change a ring's cells", [](json& c, Random& r) { return nudge_field(c, r, "cells"); }},
    {"change a crew's threads", [](json& c, Random& r) { return nudge_field(c, r, "threads"); }},
    {"change a crew's ranks", [](json& c, Random& r) { return nudge_field(c, r, "ranks"); }},
    {"change a quota", [](json& c, Random& r) { return nudge_field(c, r, "quota"); }},
    {"change a lesson", [](json& c, Random& r) { return nudge_field(c, r, "knows"); }},
    {"change the first wait", [](json& c, Random& r) { return nudge_field(c, r, "first_wait"); }},
    {"change the rounds", [](json& c, Random& r) { return nudge_field(c, r, "rounds"); }},
    {"change a rank", [](json& c, Random& r) { return nudge_field(c, r, "rank"); }},
    {"change a team", [](json& c, Random& r) { return nudge_field(c, r, "teams"); }},
    {"change a keeper", [](json& c, Random& r) { return nudge_field(c, r, "keeper"); }},
    {"drop a keeper", [](json& c, Random& r) { return drop_field(c, r, "keeper"); }},
    {"hold a crew back", [](json& c, Random& r) { return drop_field(c, r, "runs_ahead"); }},
    {"change a turn", [](json& c, Random& r) { return nudge_field(c, r, "turn"); }},
    {"change the turns", [](json& c, Random& r) { return nudge_field(c, r, "turns"); }},
    {"change a skip", [](json& c, Random& r) { return nudge_field(c, r, "skips"); }},
    {"change a series", [](json& c, Random& r) { return nudge_field(c, r, "series"); }},
    {"change a count", [](json& c, Random& r) { return change_field(c["kernel"], r, "count", {1, 2, 32, 64, 128}); }},
    {"change a queue", [](json& c, Random& r) { return change_field(c["kernel"], r, "mode", {"bulk", "bulk_read"}); }},
    {"drop a signal", [](json& c, Random& r) { return drop_statement(c, r, {"arrive", "await", "named_sync"}); }},
    {"drop a fence", [](json& c, Random& r) { return drop_statement(c, r, {"proxy_fence", "wgmma_fence"}); }},
};
// clang-format on

TEST_CASE("a mutant of a pipeline's certificate is rejected, or its kernel has no fault", "[pipelines]") {
  Random random(setting("KVERIFY_SEED", 1));
  const std::vector<Variant> variants = pipeline_variants();
  std::set<std::string> rejected;
  for (uint64_t i = 0; i < setting("KVERIFY_MUTANTS", 700) * 2; ++i) {
    const Mutation& mutation =
        i % 3 == 0 ? kMutations[i / 3 % std::size(kMutations)] : kPipelineMutations[i % std::size(kPipelineMutations)];
    // Few kernels have turns or a series, so a mutation that has had no effect yet looks further.
    const Variant* chosen = nullptr;
    json mutant;
    for (int tries = rejected.contains(mutation.name) ? 1 : 40; tries > 0 && chosen == nullptr; --tries) {
      const Variant& candidate = variants[random() % variants.size()];
      mutant = certificate_of_idiom(candidate);
      if (mutation.apply(mutant, random)) chosen = &candidate;
    }
    if (chosen == nullptr) continue;
    const Variant& subject = *chosen;
    INFO("mutant " << i << " of " << subject.idiom << ": " << mutation.name);
    const Fate fate = fate_of(mutant);
    if (fate == Fate::Rejected) rejected.insert(mutation.name);
    if (fate != Fate::Accepted || mutant["kernel"] == certificate_of_idiom(subject)["kernel"]) continue;
    CHECK(fault_of_pipeline(ir::kernel_from_json(mutant["kernel"])).empty());
  }
  for (const Mutation& mutation : kPipelineMutations) {
    INFO(mutation.name);
    CHECK(rejected.contains(mutation.name));
  }
}

TEST_CASE("the proof of an idiom serves none of its slips") {
  for (const Variant& slip : all_variants()) {
    if (!slip.fault) continue;
    json paired = certificate_of_idiom(slip);
    paired["kernel"] = ir::to_json(lower(slip.source));
    INFO(slip.source);
    CHECK(fate_of(paired) != Fate::Accepted);
  }
}

// The launch of `pick` rests on the `ensures` of the first three.
constexpr const char* kProgramWithFacts = R"(
    import "indices.kv";
    kernel shrink(inout Y: f32[T]) grid(T) block(1) { Y[blockIdx.x] *= 0.5; }
    program p(in Key: u32[T], in W: f32[E], out Y: f32[T]) requires E >= 2 {
      buffer I: i32[T]; buffer J: i32[T];
      launch hash(Key, I, E - 1); launch halve(I); launch next(I, J); launch look(J, I); launch pick(J, W, Y);
      launch shrink(Y);
    })";

json& any_of(json& list, Random& random) { return list[random() % list.size()]; }

const Mutation kProgramMutations[] = {
    {"drop the proof of a fact", [](json& c, Random& r) { return any_of(c["kernels"], r).erase("ensures") > 0; }, true},
    {"change the proof of a fact",
     [](json& c, Random& r) {
       json& kernel = any_of(c["kernels"], r);
       return kernel.contains("ensures") && nudge_number(kernel["ensures"], r);
     }},
    {"change a fact",
     [](json& c, Random& r) {
       json& kernel = any_of(c["kernels"], r)["kernel"];
       return kernel.contains("postconditions") && swap_operation(kernel["postconditions"], r);
     }},
    {"change what a kernel stores",
     [](json& c, Random& r) { return nudge_constant(any_of(c["kernels"], r)["kernel"]["body"], r); }},
    {"change an argument", [](json& c, Random& r) { return nudge_constant(c["program"]["launches"], r); }},
    {"give another buffer",
     [](json& c, Random& r) {
       json& given = any_of(any_of(c["program"]["launches"], r)["buffers"], r)[1];
       given = given.get<int>() + nudge(r);
       return true;
     }},
    {"swap two launches",
     [](json& c, Random& r) {
       json& launches = c["program"]["launches"];
       const size_t first = r() % (launches.size() - 1);
       std::swap(launches[first], launches[first + 1]);
       return true;
     }},
    {"change what a guard assumes",
     [](json& c, Random& r) { return nudge_constant(c["guards"].back()["kernel"]["preconditions"], r); }},
};

TEST_CASE("a mutant of a program with facts is rejected, or has no fault", "[programs]") {
  const pipeline::ProgramOutcome outcome =
      pipeline::verify(pipeline::load("tests/programs/p.kv", kProgramWithFacts, {}).programs.at(0));
  REQUIRE(outcome.accepted);
  const json good = json::parse(outcome.accepted->certificate());
  Random random(setting("KVERIFY_SEED", 1));
  std::set<std::string> rejected;
  int launches = 0;
  for (uint64_t i = 0; i < setting("KVERIFY_MUTANTS", 700) / 4; ++i) {
    const Mutation& mutation = kProgramMutations[i % std::size(kProgramMutations)];
    json mutant = good;
    if (!mutation.apply(mutant, random)) continue;
    INFO("mutant " << i << ": " << mutation.name);
    try {
      const program::Accepted accepted = program::check(mutant.dump());
      CHECK(!mutation.always_fatal);
      const programs::Sequence sequence(accepted.program());
      launches += expect_no_fault(accepted.program().frame, random, &sequence);
    } catch (const checker::Rejected&) {
      rejected.insert(mutation.name);
    } catch (const checker::Unreadable&) {
      CHECK(!mutation.always_fatal);
    }
  }
  CHECK(rejected.size() == std::size(kProgramMutations));
  CHECK(launches > 0);
}

TEST_CASE("a good proof does not serve a faulty twin") {
  for (const std::string subject : kSubjects) {
    const std::filesystem::path original = "tests/corpus/" + subject;
    int twins = 0;
    for (const auto& entry : std::filesystem::directory_iterator(original.parent_path())) {
      const bool is_proved = contents(entry).find("// expect: proved") != std::string::npos;
      if (is_proved || entry.path().stem().stem() != original.filename()) continue;
      json paired = certificate_of(subject);
      paired["kernel"] = ir::to_json(corpus_kernel(entry));
      INFO(entry.path());
      CHECK(fate_of(paired) == Fate::Rejected);
      ++twins;
    }
    CHECK(twins > 0);
  }
}

TEST_CASE("a proof for atomics of the device does not serve those of a block") {
  json narrowed = certificate_of("prover/safe/memory_forms:counters_of_a_block");
  narrowed["kernel"]["body"].back()["reach"] = "block";
  CHECK(fate_of(narrowed) == Fate::Rejected);
}

// The clauses of these kernels are false. Their forgeries carry hints that meant one thing to the safety rules, and
// another in a second model for `ensures`.
TEST_CASE("no forged hint proves a false clause") {
  const std::string name = GENERATE("shifted_hint_ensures", "uniform_exit_ensures");
  const std::string path = "tests/corpus/meaning/" + name;
  const std::string released = contents(path + ".kcert");
  CHECK_THROWS_AS(checker::check(released), checker::Stale);
  const ir::Kernel kernel = checker::unproved_kernel(released);
  const json honest = json::parse(prover::search(kernel).certificate.value());

  // Whatever hints the safety rules accept, the best search finds no proof of the clause under them.
  json base = honest;
  base["hints"] = json::array();
  const auto add_term = [&](const json& entry) {
    base["terms"].push_back(entry);
    return base["terms"].size();
  };
  const size_t seven = add_term({"sum", 7});
  const size_t never = add_term({"nonnegative", -1});
  const std::vector<json> claims = {
      {{"variables", {seven}}, {"uniform_exit", false}, {"invariants", json::array()}},
      {{"variables", {"uniform"}}, {"uniform_exit", true}, {"invariants", json::array()}},
      {{"variables", {"uniform"}}, {"uniform_exit", false}, {"invariants", json::array()}},
      {{"variables", json::array()}, {"uniform_exit", true}, {"invariants", json::array()}},
      {{"variables", json::array()}, {"uniform_exit", false}, {"invariants", {never}}}};
  std::vector<json> forgeries = {honest};
  for (size_t statement = 0; statement < checker::statements_of(kernel).size(); ++statement) {
    for (json hint : claims) {
      hint["statement"] = statement;
      for (const json& proofs : {honest["proofs"], json::array()}) {
        json& forged = forgeries.emplace_back(base);
        forged["hints"].push_back(hint);
        forged["proofs"] = proofs;
      }
    }
  }
  int accepted = 0;
  for (const json& forged : forgeries) {
    if (fate_of(forged) != Fate::Accepted) continue;
    ++accepted;
    INFO(forged["hints"]);
    CHECK_FALSE(ensures_prover::search(checker::check(forged.dump())).certificate);
  }
  CHECK(accepted > 0);
  CHECK(accepted < std::ssize(forgeries) / 4);
}

TEST_CASE("oversized numbers, nesting and polynomials are refused") {
  const auto reason = [](const std::string& text) -> std::string {
    try {
      checker::check(text);
    } catch (const checker::Unreadable& error) {
      return error.what();
    }
    return "accepted";
  };
  const auto with_terms = [&](const json& terms) {
    json certificate = certificate_of("core/saxpy");
    certificate["terms"] = terms;
    return reason(certificate.dump());
  };
  CHECK(reason(std::string(100000, '[') + std::string(100000, ']')) == "the JSON is nested too deeply");
  CHECK(with_terms(json::array({json::array({"sum", std::string(100000, '9')})})) ==
        "a number is malformed or too long");
  json power = json::array({1});
  power.insert(power.end(), 10000, 1);
  CHECK(with_terms(json::array({json::array({"apply", json::array({"cell"})}), json::array({"sum", 0, power})})) ==
        "a polynomial has a degree above 16");
}

}  // namespace
}  // namespace kv::test
