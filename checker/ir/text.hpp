// Expressions and contracts in the source language's notation, made from the IR alone.
#pragma once

#include "checker/ir/ir.hpp"

namespace kv::ir {

// C's precedence; a higher level binds more tightly.
inline constexpr int kQuantifier = 0, kConditional = 1, kPrefix = 12, kPrimary = 13;

struct Infix {
  Op op;
  std::string_view sign;
  int level;
};

// clang-format off
inline constexpr auto kInfix = std::to_array<Infix>({
    {Op::Or, "||", 2}, {Op::And, "&&", 3}, {Op::BitOr, "|", 4}, {Op::BitXor, "^", 5}, {Op::BitAnd, "&", 6},
    {Op::Equal, "==", 7}, {Op::NotEqual, "!=", 7},
    {Op::Less, "<", 8}, {Op::LessEqual, "<=", 8}, {Op::Greater, ">", 8}, {Op::GreaterEqual, ">=", 8},
    {Op::ShiftLeft, "<<", 9}, {Op::ShiftRight, ">>", 9}, {Op::Add, "+", 10}, {Op::Subtract, "-", 10},
    {Op::Multiply, "*", 11}, {Op::Divide, "/", 11}, {Op::Remainder, "%", 11}});
// clang-format on

std::string text(const Kernel& kernel, const Expr& expr);
std::string text(const Kernel& kernel, const Place& place);

// Such as `f32[M, K] stride(lda, 1)`.
std::string type_text(const Kernel& kernel, const Symbol& symbol);

// One line each for the buffers, sizes, scalars, clauses, grid, block and target.
std::vector<std::string> contract_lines(const Kernel& kernel);

}  // namespace kv::ir
