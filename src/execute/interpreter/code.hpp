// A kernel prepared for the machine: each value has its column, and each operation its loop over the lanes.
#pragma once

#include "execute/interpreter/arithmetic.hpp"

namespace kv::interpreter {

struct Node {
  enum class Kind : uint8_t { Constant, Argument, Position, Extent, Scalar, Element, Load, Choice, Compute };
  Kind kind = Kind::Constant;
  bool of_floats = false;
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

// Who executes a statement with a thread: nobody else, its team of lanes within the warp, its warpgroup, or its block.
enum class Together : uint8_t { Nobody, Team, Warpgroup, Block };

struct Instruction {
  ir::StmtKind kind = ir::StmtKind::Block;
  Site target;  // its symbol is -1 if there is none
  std::vector<Site> sources;
  std::vector<Node> values;
  std::vector<Instruction> body, otherwise;
  int scratch = 0;  // the first of the columns that it keeps for itself
  int number = 0;   // no two have the same
  Together together = Together::Nobody;
  unsigned width = kWarp;  // of a team with no mask, and of a shuffle's segments
  bool masked = false;     // its last value gives the team
  bool allocates = false;  // one of its own lists has an Allocate
  bool may_block = false;  // on a phase, a named barrier, registers, or other blocks
  bool polls = false;      // it is or holds an atomic whose result steers the kernel
  const ir::Stmt* source = nullptr;

  bool by_whole_warps() const { return !masked && width == kWarp; }
  bool is_loop() const { return kind == ir::StmtKind::For || kind == ir::StmtKind::While; }
};

struct Storage {
  std::vector<int64_t> extents, strides;  // of a slot or local array; 0 for an extent that the launch sets
  int column = 0;                         // a local's first
  int64_t columns = 0;                    // of a local
  // Above 1 for a fragment: cell e lies in lane e % 32 of column e / 32, and further columns repeat the first ones.
  int element_columns = 1;
  std::vector<ir::SymbolId> overlaid;  // the other slots that share its bytes
  bool has_one_chain = true;    // each atomic on a cell sees all earlier updates: none stores, or reaches too little
  bool lasts = false;           // a slot that an mbarrier's phase may fill, and that has one generation
  bool holds_products = false;  // a local array that a wgmma uses
  bool steers = false;          // these values can change the course of a kernel that loops or polls
};

struct Code {
  explicit Code(const ir::Kernel& kernel);

  Instruction body;              // a Block with no source
  std::vector<Storage> storage;  // by symbol
  int64_t columns = 0;
  bool splits_warps = false;  // a barrier may order a part of a warp
  bool is_cooperative = false;
  bool is_pipelined = false;
  bool hands_over = false;  // something releases or acquires
};

}  // namespace kv::interpreter
