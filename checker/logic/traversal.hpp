// Walks that visit each shared node once.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "checker/logic/terms.hpp"

namespace kv::logic {

// Replaces atoms by terms, all at once: a replacement is not searched again.
class Substitution {
 public:
  // Call before the first use. A `from` that is no atom, such as the constant 0 of an unused axis, is left alone.
  void bind(Term from, Term to);

  Term operator()(Term term);
  Formula operator()(Formula formula);
  std::vector<Term> operator()(std::vector<Term> terms);

 private:
  Term replace(Atom atom);

  std::unordered_map<Atom, Term> atoms_;  // a null term where nothing changes
  std::unordered_map<int, Formula> formulas_;
};

// Calls `visit` on each atom, and looks inside those for which it returns true.
class AtomWalk {
 public:
  explicit AtomWalk(std::function<bool(Atom)> visit) : visit_(std::move(visit)) {}
  void operator()(Term term);
  void operator()(Formula formula);

 private:
  std::function<bool(Atom)> visit_;
  std::unordered_set<const Node*> seen_;
};

// Whether a term or formula contains, at any depth, an atom that `wanted` accepts.
template <class Subject>
bool contains(Subject subject, const std::function<bool(Atom)>& wanted) {
  bool found = false;
  AtomWalk([&](Atom atom) { return !(found = found || wanted(atom)); })(subject);
  return found;
}

}  // namespace kv::logic
