// The syntax tree: a file as written, before names and types mean anything.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/ir/ir.hpp"

namespace kv::syntax {

struct Name {
  std::string text;
  ir::Span span;
};

enum class ExprKind {
  Integer,  // integer
  Float,    // real
  Bool,     // integer
  Name,     // name
  Member,   // name.args[0]
  Index,    // name[args...]
  Slice,    // name[args... +: last of args]
  Call,     // name(args...)
  Named,    // name = args[0], as an argument
  Unary,    // op args[0]; `name` is the operator as written, and Op::Add stands for `+`
  Binary,   // args[0] op args[1]
  Select,   // args[0] ? args[1] : args[2]
  Forall,   // forall name in args[0]..args[1]: args[2]
  Sum,      // sum(name in args[0]..args[1]: args[2])
  // As Sum, with `max` and `min`.
  Greatest,
  Least,
};

// A span that would cross a line end stops there.
struct Expr {
  ExprKind kind = ExprKind::Integer;
  Name name;
  ir::Op op = ir::Op::Constant;
  Integer integer;
  double real = 0;
  std::vector<Expr> args;
  ir::Span span;
  size_t first_token = 0, last_token = 0;  // into File::tokens
};

// name<arguments...>[shape...]
struct Type {
  Name name;
  std::vector<Expr> arguments;
  std::vector<Expr> shape;
  ir::Span span;
};

enum class StmtKind {
  Block,        // body
  Const,        // name, type, values[0]
  Let,          // likewise
  Var,          // likewise
  Materialize,  // let name = materialize values[0]
  Assign,       // values[0] op= values[1]; `name` is the operator as written
  Call,         // values[0]
  If,           // values[0], body, otherwise
  For,          // name in values[0]..values[1], with an optional step values[2]
  While,        // values[0]
  Break,
  Continue,
  Return,  // an optional values[0]
  Assert,  // values[0]
  Shared,  // name, type
  Free,    // values[0]
  Sync,
  WarpSync,   // values: its arguments
  Phase,      // body
  Load,       // values[0] from values[1], with an optional `else` values[2]
  CopyAsync,  // likewise, or values[2] is Named
  Commit,
  Wait,  // values[0]
};

struct Unroll {
  std::optional<Expr> factor;
};

struct Stmt {
  StmtKind kind = StmtKind::Block;
  Name name;
  std::optional<Type> type;
  std::optional<ir::Op> op;
  std::vector<Expr> values;
  std::vector<Expr> invariants;
  std::optional<Unroll> unroll;
  std::optional<Expr> measure;  // of a While, after `decreases`
  bool is_unbounded = false;
  std::vector<Stmt> body, otherwise;
  ir::Span span;  // without the braces and what they hold
  ir::Span last;  // the `;` or `}` that ends it
};

// name: kind = value, between `<` and `>`.
struct Generic {
  Name name;
  std::optional<Name> kind;  // `type`, or a scalar type
  std::optional<Expr> value;
};

struct Parameter {
  Name name;
  std::optional<ir::Direction> direction;
  Type type;
  std::vector<Expr> strides;
};

struct Clause {
  enum class Kind { Requires, Ensures, Grid, Block, MinBlocks, AllowZero, Cluster, Target };
  Kind kind = Kind::Requires;
  std::vector<Expr> values;
  ir::Span span;
};

struct Signature {
  Name name;
  std::vector<Generic> generics;
  std::vector<Parameter> parameters;
  std::vector<Clause> clauses;
};

struct Function {
  Signature signature;
  std::optional<Type> result;
  std::vector<Stmt> body;
};

struct Kernel {
  Signature signature;
  std::vector<Stmt> body;
  ir::Span brace;  // the one that opens the body
};

// `buffer name: type;` if it has a type, else `launch name<generics>(arguments);`.
struct ProgramStep {
  Name name;
  std::optional<Type> type;
  std::vector<Generic> generics;
  std::vector<Expr> arguments;
  ir::Span span;
};

struct Program {
  Signature signature;
  std::vector<ProgramStep> steps;
};

struct Token {
  std::string text;
  bool after_space = false;
};

struct File {
  std::vector<Name> imports;  // the text between the quotes
  std::vector<Stmt> constants;
  std::vector<Function> functions;
  std::vector<Kernel> kernels;
  std::vector<Program> programs;
  std::vector<Token> tokens;

  // The expression as written, on one line and without comments.
  std::string text(const Expr& expr) const;
};

}  // namespace kv::syntax
