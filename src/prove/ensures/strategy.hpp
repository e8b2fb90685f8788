// Chooses the steps of a proof. It unfolds a goal until only inputs are left (unfolding.cpp), brings like terms to one
// form (alignment.cpp), and then lets them cancel (strategy.cpp).
#pragma once

#include <set>

#include "prove/ensures/lemmas.hpp"
#include "prove/ensures/writers.hpp"

namespace kv::ensures_prover {

using ensures::Goal;
using ensures::Piece;
using logic::Atom;

class Strategy {
 public:
  Strategy(ensures::Theory& theory, Lemmas& lemmas) : theory_(theory), lemmas_(lemmas), store_(*theory.model.store) {}

  std::optional<logic::Proof> prove_clause(size_t clause);

  // Why the last clause was not proved, for people.
  const std::string& obstacle() const { return obstacle_; }

 private:
  using Base = std::optional<ensures::Memory::Writer>;
  // The terms of a sum's variables in another's, and back.
  struct Reindexing {
    std::vector<Term> forth, back;
  };

  // strategy.cpp
  bool solve(Goal goal);
  bool attempt(Goal& goal, logic::Step step);
  bool close(const Goal& goal);
  void establish(Goal& goal, Formula claim, Formula condition);
  void learn_loaded_integers(Goal& goal);
  bool learn_comparisons(Goal& goal);
  bool close_by_ranges(Goal& goal, Formula claim);
  bool needs_rules(Formula formula) const;
  bool possible(const Goal& goal, Formula formula) { return !lemmas_.impossible(goal.context() && formula); }
  void report(std::string obstacle);
  static logic::Step step_on(const Piece& piece, logic::Rule rule, std::vector<Term> terms = {},
                             std::vector<Integer> numbers = {});

  // unfolding.cpp
  bool unfold(Goal& goal);
  Atom unfoldable(const Goal& goal, const Piece& piece);
  const std::set<const checker::Source*>& ingredients(const checker::Source& carried);
  logic::Rule rule_for_carried(Atom atom);
  void pin_variables(Goal& goal);
  bool unfold_load(Goal& goal, const Piece& piece, Atom atom);
  bool is_latest(const Goal& goal, const Piece& piece, Atom atom, const Base& base);
  logic::Step load_step(const Piece& piece, Atom atom, const Base& base);
  Term loaded_integer(Atom atom);
  const Writers& writers(const checker::Source& load);

  // alignment.cpp
  void align(Goal& goal);
  void simplify_guards(Goal& goal);
  std::vector<Piece> alignment_order(const Goal& goal);
  bool align_by_residue(Goal& goal, const Piece& model, const std::vector<Piece>& others);
  bool move_onto(Goal& goal, const Piece& piece, const Piece& model);
  bool replace_factors(Goal& goal, const Piece& piece, const Piece& model, size_t budget);
  std::optional<std::vector<Piece>> rewritten(Goal& goal, logic::Step step);
  std::vector<Reindexing> reindexings(const Goal& goal, const Piece& piece, const Piece& model);
  std::vector<Atom> reals(Term product) const;
  std::vector<Atom> inputs(Term product);
  std::vector<logic::Function> signature(Term product) const;

  ensures::Theory& theory_;
  Lemmas& lemmas_;
  logic::Store& store_;
  logic::Proof steps_;
  std::string obstacle_;
  std::map<const checker::Source*, Writers> writers_;
  std::map<const checker::Source*, std::set<const checker::Source*>> ingredients_;
  int64_t attempts_ = 0;
};

}  // namespace kv::ensures_prover
