// Z3 reads `--emit smt2` as any solver would: as text.
#include "prove/smt/script.hpp"

#include <z3++.h>

#include <regex>

#include "driver/pipeline/programs.hpp"
#include "kernels/sources.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"

namespace kv::test {
namespace {

struct Reply {
  std::string title, answer;
};

// The limit counts work, and not time. Strict mode refuses what is not SMT-LIB.
std::vector<Reply> replies(const std::string& script) {
  z3::context context;
  const std::string options = "(set-option :smtlib2_compliant true)(set-option :rlimit 5000000)";
  std::istringstream lines(Z3_eval_smtlib2_string(context, (options + script).c_str()));
  std::vector<Reply> all;
  for (std::string line; std::getline(lines, line);) {
    INFO(line);
    REQUIRE_FALSE(line.starts_with("(error"));
    if (line.starts_with('"')) all.push_back({line, ""});
    if (line.ends_with("sat") || line == "unknown") all.at(all.size() - 1).answer += line;
  }
  return all;
}

std::vector<Reply> confirmed(const std::string& script) {
  std::vector<Reply> all = replies(script);
  for (const Reply& reply : all) {
    INFO(reply.title);
    CHECK(reply.answer == "unsat");
  }
  return all;
}

auto count_titles(const std::vector<Reply>& all, const std::string& part) {
  return std::ranges::count_if(all, [&](const Reply& reply) { return reply.title.find(part) != std::string::npos; });
}

const std::string kReverse = R"(kernel k(in div: i32[N], out assert_: i32[N, 8]) grid(N) block(8)
  requires forall i in 0..N: 0 <= div[i] && div[i] < 8 {
  shared s: i32[8];
  s[threadIdx.x] = 1;
  if N > 4 { sync; } if N <= 4 { sync; }
  assert_[blockIdx.x, threadIdx.x] = s[div[blockIdx.x]];
})";

TEST_CASE("Z3 confirms every proved kernel of the corpus") {
  size_t kernels = 0, obligations = 0, lemmas = 0;
  for (const CorpusFile& file : corpus()) {
    if (!file.expected.empty()) continue;
    INFO(file.path);
    for (const ir::Kernel& kernel : pipeline::load(file.path, file.text, {}).kernels) {
      const pipeline::Outcome outcome = pipeline::verify(kernel);
      if (!outcome.accepted) continue;
      const std::vector<Reply> all = confirmed(smt::script(*outcome.accepted));
      ++kernels;
      obligations += all.size();
      lemmas += count_titles(all, ": lemma ");
    }
  }
  CHECK(kernels >= 30);
  CHECK(obligations >= 300);
  CHECK(lemmas > 0);
}

TEST_CASE("without a premise that it needs, an obligation is sat") {
  const auto [rule, property] = GENERATE(table<std::string, std::string>({{"axiom", "bounds at test.kv:6"},
                                                                          {"unordered", "race at test.kv:"},
                                                                          {"unwritten", "ready at test.kv:6"},
                                                                          {"goal", "bounds at test.kv:6"}}));
  const std::string script = smt::script(proved_text(kReverse));
  confirmed(script);
  std::vector<Reply> broken = replies(std::regex_replace(script, std::regex("; " + rule + "\n.*\n( .*\n)*"), ""));
  std::erase_if(broken, [](const Reply& reply) { return reply.answer != "sat"; });
  INFO(rule << "\n" << script);
  CHECK(count_titles(broken, property) > 0);
}

TEST_CASE("the lemmas that a script defines are true") {
  const std::string script = smt::script(proved_text(kReverse));
  std::string checks = script.substr(0, script.find("(echo"));
  checks += "(declare-const a Int)(declare-const b Int)(declare-const c Int)(declare-const d Int)";
  const auto refute = [&](const std::string& lemma) {
    checks += "(echo \"" + lemma + "\")(push 1)(assert (not " + lemma + "))(check-sat)(pop 1)";
  };
  for (const char* lemma : {"(product a b)", "(division a b)", "(same_division a b c d)"}) refute(lemma);
  // Z3 does not find this one for all divisors.
  for (const char* divisors : {"0 3", "1 1", "2 3", "3 2", "4 4"})
    refute("(nested_quotient a " + std::string(divisors) + ")");
  CHECK(confirmed(checks).size() == 8);
}

TEST_CASE("a file's name stays text in a script") {
  const std::string script = smt::script(proved_text(kReverse, "é\")\n(assert false)\\.kv"));
  CHECK(script.find(R"x((echo "bounds at \u{e9}"")\u{a}(assert false)\u{5c}.kv:6: )x") != std::string::npos);
  CHECK(std::ranges::all_of(script, [](char byte) { return byte == '\n' || (byte >= ' ' && byte <= '~'); }));
  CHECK(confirmed(script).size() == confirmed(smt::script(proved_text(kReverse))).size());
}

TEST_CASE("a program's script holds its kernels and its launches") {
  const frontend::Compilation compilation = pipeline::load("p.kv", R"(
    kernel fill(in X: f32[K], out Y: f32[N]) requires N <= K grid(N) block(1) { Y[blockIdx.x] = 0.0; }
    program p(in A: f32[J], out B: f32[M]) requires 2 * M <= J { launch fill(A, B); })",
                                                           {});
  REQUIRE(compilation.programs.size() == 1);
  const std::vector<Reply> all = confirmed(smt::script(pipeline::verify(compilation.programs[0]).accepted.value()));
  CHECK(count_titles(all, "coverage at p.kv:2") == 1);
  CHECK(count_titles(all, "launch at p.kv:3: a launch needs M <= J") == 1);
}

}  // namespace
}  // namespace kv::test
