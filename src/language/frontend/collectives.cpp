#include <algorithm>
#include <bit>

#include "language/frontend/lowering.hpp"

namespace kv::frontend {
namespace {

struct TeamArguments {
  std::vector<syntax::Expr> operands;  // those without a name
  const syntax::Expr* mask = nullptr;
  const syntax::Expr* width = nullptr;
};

TeamArguments team_arguments(std::string_view callee, std::span<const syntax::Expr> args) {
  TeamArguments team;
  for (const syntax::Expr& arg : args) {
    if (arg.kind != syntax::ExprKind::Named) {
      if (team.mask != nullptr || team.width != nullptr) fail(arg.span, "named arguments come last");
      team.operands.push_back(arg);
      continue;
    }
    const std::string& name = arg.name.text;
    if (name != "mask" && name != "width") {
      fail(arg.name.span, fmt::format("`{}` has no argument `{}`", callee, name), "it takes `mask =` and `width =`");
    }
    const syntax::Expr*& given = name == "mask" ? team.mask : team.width;
    if (given != nullptr) fail(arg.name.span, fmt::format("`{}` is given twice", name));
    given = &arg.args.front();
  }
  return team;
}

}  // namespace

// A Warp or WarpSync, with its operands and the lanes that take part.
ir::Stmt Lowering::warp_statement(const syntax::Name& callee, std::span<const syntax::Expr> args, ir::Mode mode) {
  auto [operands, mask, width] = team_arguments(callee.text, args);
  const size_t arity = mode == ir::Mode::None ? 0 : ir::is_shuffle(mode) ? 2 : 1;
  if (operands.size() != arity) {
    fail(callee.span,
         fmt::format("`{}` takes {}, and this gives {}", callee.text, counted(arity, "argument", "arguments"),
                     operands.size()),
         operands.size() > arity ? "a mask or width goes by name, as in `mask = m` or `width = 16`" : "");
  }
  if (mask != nullptr && width != nullptr && !ir::is_shuffle(mode)) {
    fail(callee.span, fmt::format("`{}` takes a mask or a width, and this gives both", callee.text),
         "the mask alone says which lanes take part");
  }
  ir::Stmt stmt{.kind = arity == 0 ? ir::StmtKind::WarpSync : ir::StmtKind::Warp, .mode = mode, .span = callee.span};
  if (width != nullptr) {
    const int64_t lanes = constant_in(*width, 1, ir::kWarpSize, "a width");
    if (!std::has_single_bit(static_cast<uint64_t>(lanes))) {
      fail_configuration(width->span, fmt::format("a width must be 1, 2, 4, 8, 16 or 32, and this is {}", lanes),
                         "`mask =` names any set of lanes");
    }
    stmt.count = lanes % ir::kWarpSize;
  }
  if (mask != nullptr) operands.push_back(*mask);
  std::vector<Value> values = scalars(operands);
  if (arity == 1) stmt.values.push_back(types_.coerce(std::move(values[0]), ir::Type::Bool));
  if (arity == 2) {
    stmt.values.push_back(types_.settle(std::move(values[0])));
    stmt.values.push_back(types_.integer(std::move(values[1]), "a lane"));
  }
  if (mask != nullptr) stmt.values.push_back(types_.coerce(std::move(values.back()), ir::Type::U32));
  return stmt;
}

Value Lowering::warp_call(const syntax::Expr& expr, ir::Mode mode) {
  need_code(expr);
  ir::Stmt stmt = warp_statement({expr.name.text, expr.span}, expr.args, mode);
  const ir::Type type = mode == ir::Mode::Ballot ? ir::Type::U32 : stmt.values[0].type;
  return out_.result_of(std::move(stmt), ir::is_shuffle(mode) ? "shuffled" : "vote", type);
}

Value Lowering::block_vote(const syntax::Expr& expr, ir::Mode mode) {
  need_code(expr);
  need_arity(expr, 1);
  return out_.result_of(
      {.kind = ir::StmtKind::Sync, .mode = mode, .values = {condition(expr.args[0])}, .span = expr.span}, "vote",
      mode == ir::Mode::Count ? ir::Type::I32 : ir::Type::Bool);
}

}  // namespace kv::frontend
