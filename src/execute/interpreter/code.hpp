// A kernel prepared for the machine: each value has its column, and each operation its loop over the lanes.
#pragma once

#include "execute/interpreter/arithmetic.hpp"

namespace kv::interpreter {

struct Node {
  enum class Kind : uint8_t { Constant, Argument, Position, Extent, Scalar, Element, Load, Choice, Compute };
  Kind kind = Kind::Constant;
  int column = 0;  // for its result; its operands use higher ones
  Bits constant = 0;
  Operation operation;
  std::vector<Node> args;
  const ir::Expr* source = nullptr;
};

struct Site {
  ir::SymbolId symbol = -1;
  std::vector<Node> indices;
  int width = 1;
  int column = 0;  // for its offsets
  ir::Span span;
};

struct Instruction {
  ir::StmtKind kind = ir::StmtKind::Block;
  Site target;  // its symbol is -1 if there is none
  std::vector<Site> sources;
  std::vector<Node> values;
  std::vector<Instruction> body, otherwise;
  int scratch = 0;       // the first of the columns that it keeps for itself
  bool solitary = true;  // a thread can run it without the others
  const ir::Stmt* source = nullptr;
};

struct Storage {
  std::vector<int64_t> extents, strides;  // of a slot or local array
  int column = 0;                         // a local's first
  int element_columns = 1;                // above 1 for a fragment: cell e lies in lane e % 32 of column e / 32
  std::vector<ir::SymbolId> overlaid;     // the other slots that share its bytes
};

struct Code {
  explicit Code(const ir::Kernel& kernel);

  std::vector<Instruction> body;
  std::vector<Storage> storage;  // by symbol
  int64_t columns = 0;
};

}  // namespace kv::interpreter
