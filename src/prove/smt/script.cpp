#include "prove/smt/script.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "base/diagnostics/utf8.hpp"
#include "checker/ensures/check.hpp"
#include "checker/ir/text.hpp"
#include "checker/logic/rules.hpp"
#include "checker/logic/traversal.hpp"
#include "checker/safety/certificate.hpp"
#include "checker/safety/premises.hpp"
#include "prove/smt/translation.hpp"

namespace kv::smt {
namespace {

using logic::Rule;

constexpr std::string_view kPreamble = R"(; Written by kverify. Each check-sat looks for a fault, and must answer unsat.
(set-info :smt-lib-version 2.6)
(set-logic QF_UFNIA)

; These are true of all integers, so asserting one assumes nothing. It spares the solver a search.
(define-fun product ((p Int) (q Int)) Bool (=> (and (>= p 0) (>= q 0)) (>= (* p q) 0)))
(define-fun division ((a Int) (b Int)) Bool
  (=> (>= b 1) (and (= a (+ (* b (div a b)) (mod a b))) (<= 0 (mod a b)) (< (mod a b) b))))
(define-fun same_division ((a Int) (b Int) (c Int) (d Int)) Bool
  (=> (and (= a c) (= b d)) (and (= (div a b) (div c d)) (= (mod a b) (mod c d)))))
(define-fun nested_quotient ((a Int) (x Int) (y Int)) Bool
  (=> (and (>= x 1) (>= y 1)) (= (div a (* x y)) (div (div a x) y))))
; Nor does asserting this, which may be true of everything. It makes the solver try both sides of a comparison.
(declare-fun cases (Bool) Bool)
)";

// Printable ASCII, which can end neither a comment nor, with its quotes doubled, a string.
std::string escaped(std::string_view text) {
  std::string out;
  for (const char32_t point : boost::locale::conv::utf_to_utf<char32_t>(valid_utf8(text))) {
    const bool is_plain = point >= ' ' && point <= '~' && point != '\\';
    out += is_plain ? std::string(1, static_cast<char>(point)) : fmt::format("\\u{{{:x}}}", uint32_t{point});
  }
  return out;
}

// Only the first line of a command starts at the margin.
std::string indented(const z3::expr& expr) { return boost::replace_all_copy(expr.to_string(), "\n", "\n  "); }

// The inequalities that a proof makes up, in order to branch on them.
std::vector<logic::Formula> case_splits(const logic::Proof& proof, const logic::Premises& premises) {
  std::unordered_set<int> known;
  const std::function<void(logic::Formula)> note = [&](logic::Formula formula) {
    if (known.insert(formula->id).second) std::ranges::for_each(formula->parts, note);
  };
  for (const logic::Step& step : proof) {
    if (step.rule != Rule::Farkas && step.rule != Rule::Resolve)
      std::ranges::for_each(logic::conclusion(step, {}, premises), note);
  }
  std::vector<logic::Formula> splits;
  for (const logic::Step& step : proof) {
    for (const logic::Formula formula : step.formulas) {
      if (step.rule == Rule::Farkas && known.insert(formula->id).second) splits.push_back(formula.positive());
    }
  }
  return splits;
}

bool is_division(logic::Atom atom) {
  return atom->kind == logic::AtomKind::Quotient || atom->kind == logic::AtomKind::Remainder;
}

std::string title_in(const ir::Kernel& kernel, const checker::Obligation& obligation) {
  const ir::Span& span = obligation.span.line > 0 ? obligation.span : kernel.span;
  return fmt::format("{} at {}:{}: {}", name(obligation.property), kernel.files.at(span.file), span.line,
                     obligation.claim);
}

class ScriptWriter {
 public:
  using Title = std::function<std::string(const checker::Obligation&)>;

  std::string text() && { return std::move(out_); }

  void kernel(const checker::Accepted& accepted) {
    section(accepted, "kernel " + accepted.kernel().name, std::bind_front(title_in, std::cref(accepted.kernel())));
  }

  void section(const checker::Accepted& accepted, const std::string& heading, const Title& title) {
    constexpr size_t kMaxTermWork = 300'000'000;  // more than checking both layers may take
    logic::Store store(kMaxTermWork);
    const nlohmann::json document = checker::parse_document(accepted.certificate());
    const checker::Evidence evidence = checker::read_evidence(document, store);
    const checker::Model model = checker::derive(accepted.kernel(), store, evidence.hints, evidence.values);
    Translation translate(Bits::Opaque, [&](const logic::Function& function) { return symbol(model, function); });
    out_ += fmt::format("\n; {}. An obligation that is evident, or that repeats an earlier one, is left out.\n",
                        escaped(heading));
    for (const checker::Obligation& obligation : model.obligations) {
      const auto proof = evidence.proofs.find(obligation.key());
      if (proof != evidence.proofs.end()) check(translate, model, obligation, proof->second, title(obligation));
    }
    if (accepted.kernel().postconditions.empty() || !ensures::check(accepted)) return;
    const checker::TermTable table(document.at("ensures").at("terms"), store);
    int number = 0;
    for (const nlohmann::json& lemma : document.at("ensures").at("lemmas")) {
      check(translate, model, ensures::lemma(table.formula(lemma.at("impossible"))), table.proof(lemma.at("proof")),
            fmt::format("ensures of {}: lemma {}", heading, ++number));
    }
  }

 private:
  // The number keeps a user's name from being one of SMT-LIB's.
  static std::string symbol(const checker::Model& model, const logic::Function& function) {
    const std::vector<ir::Symbol>& symbols = model.kernel->symbols;
    const bool is_argument = function == logic::Function::argument(function.owner) && function.owner >= 0 &&
                             function.owner < std::ssize(symbols);
    return is_argument ? fmt::format("{}.{}", symbols[function.owner].name, function.owner) : name(function);
  }

  void check(Translation& translate, const checker::Model& model, const checker::Obligation& obligation,
             const logic::Proof& proof, const std::string& title) {
    std::map<std::string, std::string> declarations;
    logic::AtomWalk declare([&](logic::Atom atom) {
      if (atom->kind != logic::AtomKind::Apply && !is_bitwise(atom)) return true;
      const z3::func_decl function = translate(atom).decl();
      declarations.try_emplace(function.name().str(), function.to_string());
      return true;
    });
    std::string assertions;
    const auto state = [&](Rule rule, logic::Formula formula) {
      declare(formula);
      assertions += fmt::format("; {}\n(assert {})\n", name(rule), indented(translate(formula)));
    };
    const auto instantiate = [&](std::string_view lemma, const std::vector<logic::Term>& terms) {
      assertions += fmt::format("(assert ({}", lemma);
      for (const logic::Term term : terms) {
        declare(term);
        assertions += " " + indented(translate(term));
      }
      assertions += "))\n";
    };
    const auto premise = [&](const logic::Step& step) { return checker::premise(model, obligation, step); };

    for (const logic::Step& step : proof) {
      const logic::Atom atom = step.terms.empty() ? nullptr : step.terms[0].as_atom();
      switch (step.rule) {
        case Rule::Part:
        case Rule::Whole:
        case Rule::Farkas:
        case Rule::Resolve: break;
        case Rule::Product:
          instantiate("product", {step.formulas[0].nonnegative_term(), step.formulas[1].nonnegative_term()});
          break;
        case Rule::NestedQuotient: instantiate("nested_quotient", step.terms); break;
        case Rule::Definition:
          if (is_bitwise(atom)) state(step.rule, logic::definition(step.terms[0]));
          if (is_division(atom) && !atom->args[1].is_constant()) instantiate("division", atom->args);
          break;
        case Rule::Congruence:
          if (const logic::Atom other = step.terms[1].as_atom(); is_division(atom))
            instantiate("same_division", {atom->args[0], atom->args[1], other->args[0], other->args[1]});
          break;
        default: state(step.rule, logic::conclusion(step, {}, premise).at(0));
      }
    }
    for (const logic::Formula split : case_splits(proof, premise)) {
      declare(split);
      assertions += fmt::format("(assert (cases {}))\n", indented(translate(split)));
    }
    out_ += fmt::format("\n(echo \"{}\")\n(push 1)\n", boost::replace_all_copy(escaped(title), "\"", "\"\""));
    for (const auto& [function, declaration] : declarations) out_ += declaration + "\n";
    out_ += assertions + "(check-sat)\n(pop 1)\n";
  }

  std::string out_{kPreamble};
};

}  // namespace

std::string script(const checker::Accepted& accepted) {
  ScriptWriter writer;
  writer.kernel(accepted);
  return std::move(writer).text();
}

std::string script(const program::Accepted& accepted) {
  ScriptWriter writer;
  for (const checker::Accepted& kernel : accepted.kernels()) writer.kernel(kernel);
  const nlohmann::json document = checker::parse_document(accepted.certificate());
  const ir::Kernel& frame = accepted.program().frame;
  for (const nlohmann::json& certificate : document.at("guards")) {
    const checker::Accepted guard = checker::check(certificate.dump());
    const ir::Kernel& claims = guard.kernel();
    writer.section(guard, "launches of program " + frame.name, [&](const checker::Obligation& obligation) {
      const ir::Span& span = obligation.span;
      if (span.line == 0 || span.file + 1 < std::ssize(claims.files)) return title_in(frame, obligation);
      const std::string claim = ir::text(claims, claims.body.at(span.line - 1).values.at(0));
      return title_in(frame, {.property = Property::Launch, .claim = "a launch needs " + claim});
    });
  }
  return std::move(writer).text();
}

}  // namespace kv::smt
