// Chooses the steps of a proof. It unfolds a goal until only inputs are left (unfolding.cpp), brings like terms to one
// form (alignment.cpp, factors.cpp), and then lets them cancel (strategy.cpp). If they do not, it clears divisors
// (algebra.cpp) or argues by cases (cases.cpp).
#pragma once

#include <set>

#include "prove/ensures/lemmas.hpp"
#include "prove/ensures/tokens.hpp"
#include "prove/ensures/writers.hpp"

namespace kv::ensures_prover {

using ensures::Goal;
using ensures::Piece;
using logic::Atom;

class Strategy {
 public:
  Strategy(ensures::Theory& theory, Lemmas& lemmas)
      : theory_(theory), lemmas_(lemmas), store_(*theory.model.store), model_ranges_(theory.model.arithmetic) {}

  // It comes first, if a clause has floats.
  void prove_operands_finite();
  std::optional<logic::Proof> prove_clause(size_t clause);

  // What those proofs rely on, each after what it relies on itself.
  std::vector<logic::Proof> preliminaries(const std::vector<logic::Proof>& proofs) const;

  // Why the last clause was not proved, for people.
  const std::string& obstacle() const { return obstacle_; }

 private:
  // A maximum that starts from an element counts it again, perhaps in each thread.
  static constexpr int kRepeatsOfALeaf = 2048;

  using Base = std::optional<ensures::Memory::Writer>;
  // The terms of a sum's variables in another's, and back.
  struct Reindexing {
    std::vector<Term> forth, back;
  };
  struct Summary {
    Formula condition;
    const ensures::Pieces* pieces = nullptr;
  };
  // A sum is kept times the exponential of minus `exponent`, which is a multiple of `top`.
  struct Rescaling {
    const checker::Source* top = nullptr;
    logic::Function base;
    Token exponent;
  };
  // A mean is divided in each iteration by the next value of its weight.
  struct Averaging {
    const checker::Source* mean = nullptr;
    Term weight;  // a value that the loop carries, or its iteration
  };
  // How far to unfold.
  enum class Depth {
    Loads,  // up to the values that loops carry
    Inner,  // up to those that an enclosing loop carries
    Sums,   // up to the values that add up many terms
    All,
  };

  // strategy.cpp
  std::optional<logic::Proof> try_clause(size_t clause);
  bool solve(Goal goal);
  bool match(Goal& goal);
  bool tentatively(Goal& goal, const std::function<bool()>& action);
  bool attempt(Goal& goal, logic::Step step);
  bool close(const Goal& goal);
  void establish(Goal& goal, Formula claim, Formula condition);
  void learn_loaded_integers(Goal& goal);
  bool learn_comparisons(Goal& goal);
  Term learn_origin(Goal& goal, Atom carried);
  bool close_by_ranges(Goal& goal, Formula claim);
  bool needs_rules(Formula formula) const;
  bool possible(const Goal& goal, Formula formula) { return !lemmas_.impossible(goal.context() && formula); }
  void report(std::string obstacle);
  static logic::Step step_on(const Piece& piece, logic::Rule rule, std::vector<Term> terms = {},
                             std::vector<Integer> numbers = {});

  // kinds.cpp
  static Atom subject_of(Atom factor);  // itself, or the token that it measures if that is an atom
  const checker::Source* source_of(Atom factor) const;
  const std::set<const checker::Source*>& ingredients(Term value);
  const ensures::Write* carrying_write(const checker::Source& load);
  bool is_recurrent(const checker::Source& source);
  Term iteration_of(const checker::Source& source);
  Term iteration_of(Atom factor);
  bool is_tree(ir::SymbolId symbol);
  bool has_tree_of_sums();
  const ensures::Value& next_value(Atom factor);
  bool is_exchanged(Atom factor);
  bool is_aggregate(Atom factor);
  std::optional<ensures::Side> extreme_side(Term token, ir::Type type);
  std::optional<ensures::Side> extreme_side(Atom factor);
  std::optional<Rescaling> rescaling_of(const checker::Source& carried);
  const ensures::Value& next_value(const checker::Source& recurrent);
  std::optional<Averaging> averaging_of(const checker::Source& mean);
  std::optional<Averaging> centre_of(const checker::Source& squares);

  // unfolding.cpp
  bool unfold(Goal& goal, Depth depth = Depth::All);
  Atom unfoldable(const Goal& goal, const Piece& piece, Depth depth);
  bool is_leftover(const Goal& goal, const Piece& piece, Atom factor);
  bool meet_last_iteration(Goal& goal);
  bool unmask(Goal& goal, const Piece& piece);
  bool unfold_factor(Goal& goal, const Piece& piece, Atom factor);
  bool unfold_broadcast(Goal& goal, const Piece& piece, Atom factor);
  bool unfold_carried(Goal& goal, const Piece& piece, Atom factor);
  logic::Rule rule_for_carried(Atom factor);
  void learn_swizzles(Goal& goal, Formula found, const checker::Source& load, Atom factor);
  bool unfold_load(Goal& goal, const Piece& piece, Atom factor);
  bool is_latest(const Goal& goal, const Piece& piece, Atom factor, const Base& base);
  logic::Step load_step(const Piece& piece, Atom factor, const Base& base);
  Term loaded_integer(Atom atom);
  const Writers& writers(Atom factor);

  // summaries.cpp
  static Term in_reading(Atom factor, Term token, ir::Type type);
  const Summary* summarised(Term subject, Formula condition, const std::function<bool(Goal&)>& derive);
  bool recall(Goal& goal, const Piece& piece, Atom factor, const Summary* summary);
  const Summary* load_summary(Atom factor);
  logic::Substitution in_lane(Term lane) const;
  std::optional<int> partner(Atom factor, int level, int lane);
  const Summary* exchange_summary(Atom factor, int levels);
  void cancel_twins(Goal& goal);
  void gather_lanes(Goal& goal);
  bool gather(Goal& goal, const std::vector<Piece>& pieces, const checker::Source& source);
  bool recall_exchanges(Goal& goal, const Piece& piece, Atom factor);
  const Summary* mask_summary(Atom factor);

  // trees.cpp
  const Summary* tree_summary(Atom factor);
  bool open_tree(Goal& goal, ir::SymbolId symbol);
  bool gather_threads(Goal& goal, Formula guard, Term product);

  // recurrences.cpp
  Formula exists(const checker::Source& recurrent) const;
  Term at_iteration(const checker::Source& recurrent, Term iteration, Term token);
  const Summary* recurrence_summary(const checker::Source& recurrent);
  bool recall_recurrence(Goal& goal, const Piece& piece, Atom factor);
  std::optional<Piece> after_an_iteration(Goal& goal, const checker::Source& recurrent);
  Term reciprocal_weight(const Averaging& averaging) const;
  bool take_step(Goal& goal, const checker::Source& total, const std::optional<Averaging>& averaging);
  bool derive_total(Goal& goal, const checker::Source& total, const std::optional<Rescaling>& rescaling,
                    const std::optional<Averaging>& averaging);
  void gather_exponents(Goal& goal, const checker::Source& total, const Rescaling& rescaling);
  bool derive_squares(Goal& goal, const checker::Source& squares, const Averaging& averaging);

  // tidying.cpp
  static std::vector<Term> variables_of(const Goal& goal, const Piece& piece);
  static std::vector<std::vector<Piece>> like_pieces(const Goal& goal);
  bool pin(Goal& goal, const Piece& piece, std::vector<Term> values);
  void pin_constants(Goal& goal);
  bool pin_to_iteration(Goal& goal, const Piece& piece, size_t position, const std::vector<Term>& iterations);
  bool pin_by_index(Goal& goal, const Piece& piece);
  void liken_elements(Goal& goal);
  bool simplify_factor(Goal& goal, const Piece& piece);
  Formula plain_guard(const Goal& goal, Formula guard);
  bool merge(Goal& goal, const std::vector<Piece>& pieces, Formula guard);
  void merge_cases(Goal& goal, const std::vector<Piece>& pieces);
  void tidy(Goal& goal);

  // alignment.cpp
  void align(Goal& goal);
  void simplify_guards(Goal& goal);
  std::vector<Piece> alignment_order(const Goal& goal);
  bool align_by_residue(Goal& goal, const Piece& model, const std::vector<Piece>& others);
  bool move_onto(Goal& goal, const Piece& piece, const Piece& model);
  std::optional<std::vector<Piece>> rewritten(Goal& goal, logic::Step step);
  std::vector<Reindexing> reindexings(const Goal& goal, const Piece& piece, const Piece& model);
  std::vector<Atom> reals(Term product) const;
  std::vector<Atom> inputs(Term product, int sums_to_enter = 0);
  std::vector<Atom> inputs_that_vary(const Goal& goal, const Piece& piece);

  // factors.cpp
  logic::Function kind_of(Atom factor);
  std::vector<logic::Function> signature(Term product);
  bool are_of_one_iteration(const Goal& goal, const Piece& piece, Atom from, Atom to);
  Term missing_scale(Term product, Term model);
  std::vector<logic::Step> replacements(const Piece& piece, const Piece& model, Atom from, Atom to);
  bool replace_factors(Goal& goal, const Piece& piece, const Piece& model, size_t budget);

  // inequalities.cpp
  void establish_order(Goal& goal, Term comparison, Formula condition);
  void spread_elements(Goal& goal);
  void drop_positive_pieces(Goal& goal);
  bool keep_first_term(Goal& goal, const Piece& piece);
  bool find_leaf(Goal goal);

  // algebra.cpp
  static bool suits_algebra(const Goal& goal);
  bool solve_by_algebra(Goal& goal);
  bool cancel(Goal& goal, const Piece& piece, Term reciprocal, Term product, const ensures::Rational& times);
  bool prove_positive(Goal goal);
  bool count_terms(Goal& goal, const Piece& piece);
  bool cancel_divisor(Goal& goal, const Piece& piece, Atom reciprocal);
  bool reduce(Goal& goal);
  bool adopt_sums(Goal& goal);
  bool bring_to_common_divisors(Goal& goal);
  void take_out_terms(Goal& goal);
  bool shift_logarithm(Goal& goal, const Piece& piece);
  bool raise_leaf(Goal& goal, const Piece& piece);

  // cases.cpp
  class Cases;
  bool open_extremes(Goal& goal, Depth depth);
  bool solve_by_cases(Goal& goal, Depth depth);

  ensures::Theory& theory_;
  Lemmas& lemmas_;
  logic::Store& store_;
  logic::Arithmetic model_ranges_;
  logic::Proof steps_;
  std::vector<logic::Proof> preliminaries_;
  std::string obstacle_;
  std::map<std::pair<const checker::Source*, bool>, Writers> writers_;  // with and without updates
  std::map<int, std::set<const checker::Source*>> ingredients_;         // by term
  std::map<const checker::Source*, const ensures::Write*> carrying_writes_;
  std::map<const checker::Source*, std::optional<ensures::Side>> sides_;
  std::map<std::pair<int, int>, std::optional<Summary>> summaries_;  // as in the theory
  std::set<const checker::Source*> stepped_;                         // rescaled sums whose summary is being derived
  std::map<std::pair<int, int>, Reindexing> reindexed_;              // by the guards of a piece and of its model
  // A clause is tried with both first, and then without the ones that it has used.
  bool keeps_aggregates_ = true, uses_load_summaries_ = true;
  bool has_kept_an_aggregate_ = false;
  bool uses_algebra_ = false;             // in one try only, since most goals that fail are false
  bool wants_algebra_ = false;            // a goal has failed that it may help with
  bool keeps_scaled_aggregates_ = false;  // even one alone, if a call multiplies it
  bool gathers_trees_ = false;
  Atom frozen_ = nullptr;  // it is not unfolded
  int64_t attempts_ = 0, pieces_handled_ = 0, end_of_algebra_ = 0;
};

}  // namespace kv::ensures_prover
