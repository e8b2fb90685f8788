// The host's integers and conditions, as exact terms that share their parts.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "language/lifted/lifted.hpp"

namespace llvm {
class DILocation;
}

namespace kv::importer::host {

struct Range {
  Integer low, high;

  static Range of(ir::Type type) { return {ir::lowest(type), ir::highest(type)}; }
  bool is_empty() const { return low > high; }
  bool within(const Range& other) const { return low >= other.low && high <= other.high; }
  Range meet(const Range& other) const { return {std::max(low, other.low), std::min(high, other.high)}; }
  Range join(const Range& other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
};

// The last three are checks. Each has its operand's value, and records what the host's operation demands of it. A check
// ran if C would evaluate it as part of its term, so the operands of And, Or and Select keep the host's order.
enum class Form { Constant, Unknown, Operation, Wrap, Fits, NonZero, ShiftCount };

struct Node;
using Term = const Node*;

struct Node {
  Form form = Form::Constant;
  ir::Op op = ir::Op::Constant;
  ir::Type type = ir::Type::Exact;  // Bool for a condition; the machine type of an unknown, a Wrap or a check
  std::vector<Term> args;
  Integer value = 0;
  const llvm::DILocation* place = nullptr;  // of a check

  std::string name;       // of an unknown, as are the next three
  Range bounds;           // hold on every path, even one that never computes it
  bool is_input = false;  // a parameter or something read, rather than a status or a counter
  mutable lifted::Basis basis = lifted::Basis::Given;  // settled after the run

  Term plain = nullptr;             // without checks. Terms that have the same are equal
  mutable Term opposite = nullptr;  // of a condition, once it is made
  int size = 1;                     // as a tree

  bool is_bool() const { return type == ir::Type::Bool; }
  bool is_constant() const { return form == Form::Constant; }
  bool is_check() const { return form >= Form::Fits; }
  bool is(ir::Op wanted) const { return form == Form::Operation && op == wanted; }
  bool equals(const Integer& wanted) const { return is_constant() && value == wanted; }
};

bool is_machine_width(unsigned bits);
ir::Type integer_type(unsigned bits, bool is_signed);
void collect_unknowns(Term term, std::set<Term>& unknowns);

// A term is `residue` plus a multiple of `step`, which is 0 for a constant.
struct Congruence {
  Integer step, residue;
};
Congruence congruence(Term term);

// Owns the nodes, and makes each once.
class Terms {
 public:
  Term intern(Node node);
  Term constant(ir::Type type, const Integer& value);
  Term negation(Term condition);
  // With no basis, an input is Given and any other is Computed.
  Term unknown(std::string name, ir::Type type, bool is_input, const std::optional<Range>& bounds = {},
               std::optional<lifted::Basis> basis = {});

 private:
  using Key = std::tuple<Form, ir::Op, ir::Type, std::vector<Term>, const llvm::DILocation*, Integer>;
  struct Hash {
    size_t operator()(const Key& key) const;
  };

  std::deque<Node> nodes_;
  std::unordered_map<Key, Term, Hash> known_;
  std::array<std::unordered_map<long, Term>, 2> constants_;  // numbers, then conditions
};

}  // namespace kv::importer::host
