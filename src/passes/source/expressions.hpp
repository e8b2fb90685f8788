// Plain expressions as text. A literal has no type of its own, so each method says what the place that it is for does
// to one.
#pragma once

#include <map>
#include <span>
#include <string>

#include "checker/ir/ir.hpp"

namespace kv::source {

class ExpressionWriter {
 public:
  explicit ExpressionWriter(const ir::Kernel& kernel) : kernel_(kernel) {}

  // Where the context gives the type.
  std::string given(const ir::Expr& expr);
  std::string given(std::span<const ir::Expr> exprs);
  // Where the text decides it.
  std::string typed(const ir::Expr& expr);
  // Where any integer type will do.
  std::string integer(const ir::Expr& expr);
  std::string mask(const ir::Expr& expr);

  std::string place(const ir::Place& place);
  // "a..b step s"
  std::string range(const std::vector<ir::Expr>& values);
  // "f32[M, K] stride(lda, 1)"
  std::string type(const ir::Symbol& symbol);
  // " += b" for the value `target + b`, and otherwise " = value".
  std::string assigned(const ir::Place& target, const ir::Expr& value);

  // Whether the text would have another type where no context gives it one.
  bool needs_type(const ir::Expr& expr);

  // The helpers that the text so far calls.
  std::string helpers() const;

 private:
  struct Piece;

  Piece piece(const ir::Expr& expr);
  static Piece literal(const ir::Expr& constant, bool is_bits);
  Piece operand(const ir::Expr& expr, ir::Op op);
  std::vector<Piece> operands(const ir::Expr& expr);
  Piece any_integer(const ir::Expr& expr);
  Piece infix(const ir::Expr& expr, std::string_view sign, int level);
  Piece choice(const ir::Expr& expr);
  Piece call(std::string_view function, const ir::Expr& expr);
  std::string binder(const ir::Expr& expr);
  std::string indexed(ir::SymbolId symbol, const std::vector<ir::Expr>& indices, int width);
  std::string extent(const ir::Expr& expr);

  const ir::Kernel& kernel_;
  std::map<std::string, std::string> helpers_;
};

}  // namespace kv::source
