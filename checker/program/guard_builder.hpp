// Builds a kernel of one thread from the specifications of a program's launches, in the program's own terms.
#pragma once

#include <functional>

#include "checker/program/guard.hpp"

namespace kv::program {

inline ir::Expr test(ir::Op op, ir::Expr left, ir::Expr right) {
  return {op, ir::Type::Bool, {std::move(left), std::move(right)}};
}

// Where a specification of a launch's kernel is read.
struct Scope {
  Scope(const Program& program, size_t launch_index, size_t launches_ended)
      : index(launch_index),
        ended(launches_ended),
        launch(program.launches.at(index)),
        callee(program.kernels[launch.kernel]) {}

  size_t index;
  size_t ended;  // how many launches have, at the time that it speaks of
  const Launch& launch;
  const ir::Kernel& callee;
  std::map<ir::SymbolId, ir::SymbolId> renamed;  // from the callee's bound variables to the guard's
  std::map<ir::SymbolId, ir::Expr> given;        // those that have a value instead
};

class GuardBuilder {
 public:
  explicit GuardBuilder(const Program& program);

  void lend(size_t index);   // assumes the launch's contract and its facts
  void claim(size_t index);  // asserts its contract

  // The callee's specification, with the launch's arguments in place of its parameters.
  ir::Expr translated(const Scope& scope, const ir::Expr& e);
  ir::Expr unless_idle(ir::Expr condition) const;
  ir::SymbolId stand_in(ir::SymbolId buffer, size_t writer);  // what that launch left in the buffer
  bool has_own_rank(const Scope& scope, ir::SymbolId parameter) const;

  Guard guard;
  std::map<std::pair<ir::SymbolId, size_t>, ir::SymbolId> stand_ins;  // by buffer and writer
  // If set, it gives what takes the place of each read of a stand-in.
  std::function<ir::Expr(const ir::Expr& read, ir::SymbolId buffer, size_t writer)> result;

 private:
  void state(const Scope& scope, ir::Expr condition, std::string text);
  void argument(const Scope& scope, const ir::Symbol& parameter, const ir::Expr& value);
  void preconditions(const Scope& scope, bool of_contents);
  void layout(const Scope& scope, const ir::Symbol& parameter, const ir::Symbol& given);
  ir::SymbolId add(ir::Symbol symbol);
  ir::SymbolId add_argument(ir::Symbol symbol);
  std::vector<ir::Expr> shape_of(const Scope& scope, ir::SymbolId parameter);
  void count_nodes(const ir::Expr& copy);
  ir::Expr element(const Scope& scope, ir::SymbolId parameter, std::vector<ir::Expr> indices);
  ir::Symbol translated(const Scope& scope, ir::Symbol buffer);

  const Program& program_;
  const ir::Kernel& frame_;
  Claim next_;                    // what has been read since the last one
  ir::SymbolId idle_ = -1;        // unless this scalar is 0, nothing is assumed or claimed of results
  std::set<std::string> stated_;  // so that each is stated once
  int copied_ = 0;
};

}  // namespace kv::program
