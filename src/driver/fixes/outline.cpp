#include "driver/fixes/outline.hpp"

#include <algorithm>

namespace kv::fixes {

using syntax::ExprKind;
using syntax::StmtKind;

Edits operator+(Edits first, const Edits& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void walk(const syntax::Expr& expr, const std::function<void(const syntax::Expr&)>& visit) {
  visit(expr);
  for (const syntax::Expr& argument : expr.args) walk(argument, visit);
}

bool covers(const ir::Span& outer, const ir::Span& inner) {
  return outer.file == inner.file && outer.line == inner.line && outer.column <= inner.column &&
         inner.column + inner.length <= outer.column + outer.length;
}

Outline::Outline(const SourceFile& source, const syntax::File& tree, const syntax::Kernel& kernel,
                 const ir::Kernel& compiled)
    : source_(source), tree_(tree), kernel_(kernel), compiled_(compiled) {
  add(kernel.body, nullptr, false);
  for (const syntax::Function& function : tree.functions) add(function.body, nullptr, true);
}

void Outline::add(const std::vector<syntax::Stmt>& list, const Statement* parent, bool in_helper) {
  const bool in_loop = parent && (parent->is(StmtKind::For) || parent->is(StmtKind::While));
  const int depth = (parent ? parent->loop_depth : 0) + (in_loop ? 1 : 0);
  for (const syntax::Stmt& stmt : list) {
    statements_.push_back(
        std::make_unique<Statement>(Statement{&stmt, begin(stmt.span), end(stmt.last), parent, depth, in_helper}));
    const Statement* added = statements_.back().get();
    add(stmt.body, added, in_helper);
    add(stmt.otherwise, added, in_helper);
  }
}

const Statement* Outline::innermost(const ir::Span& span) const {
  if (span.file != 0 || span.line == 0) return nullptr;
  const size_t at = begin(span);
  const Statement* found = nullptr;
  for (const auto& statement : statements_) {
    if (statement->begin <= at && at < statement->end) found = statement.get();
  }
  return found;
}

const syntax::Expr* Outline::access(const ir::Span& span) const {
  const Statement* statement = innermost(span);
  if (!statement) return nullptr;
  const syntax::Expr *around = nullptr, *within = nullptr;
  for (const syntax::Expr& value : statement->syntax->values) {
    walk(value, [&](const syntax::Expr& expr) {
      if (expr.kind != ExprKind::Index && expr.kind != ExprKind::Slice) return;
      if (covers(expr.span, span)) around = &expr;
      if (!within && covers(span, expr.span)) within = &expr;
    });
  }
  return around ? around : within;
}

const std::vector<syntax::Expr>* Outline::shape(const std::string& name) const {
  for (const syntax::Parameter& parameter : kernel_.signature.parameters) {
    if (parameter.name.text == name) return &parameter.type.shape;
  }
  for (const auto& statement : statements_) {
    const std::optional<syntax::Type>& type = statement->syntax->type;
    if (statement->syntax->name.text == name && type) return &type->shape;
  }
  return nullptr;
}

bool Outline::is_constant(const std::string& name) const {
  const auto named = [&](const auto& declaration) { return declaration.name.text == name; };
  return std::ranges::any_of(kernel_.signature.generics, named) || std::ranges::any_of(tree_.constants, named);
}

std::string Outline::zero(const std::string& name) const {
  const auto symbol = std::ranges::find(compiled_.symbols, name, &ir::Symbol::name);
  if (symbol == compiled_.symbols.end() || ir::is_float(symbol->type)) return "0.0";
  return symbol->type == ir::Type::Bool ? "false" : "0";
}

std::string Outline::operand(const syntax::Expr& expr) const {
  const bool is_bitwise = expr.op == ir::Op::BitAnd || expr.op == ir::Op::BitOr || expr.op == ir::Op::BitXor;
  const bool is_loose = expr.kind == ExprKind::Select || (expr.kind == ExprKind::Binary && is_bitwise);
  return is_loose ? "(" + text(expr) + ")" : text(expr);
}

Edits Outline::replace(size_t from, size_t to, const std::string& replacement) const {
  Edits edits;
  do {
    const size_t stop = std::min(source_.text.find('\n', from), to);
    const auto [line_number, column] = source_.line_and_column(from);
    const int length = code_points(std::string_view(source_.text).substr(from, stop - from));
    edits.push_back({{0, line_number, column, length}, edits.empty() ? replacement : ""});
    from = stop + 1;
  } while (from < to);
  return edits;
}

// Nothing unless only blanks precede the offset on its line.
std::optional<std::string> Outline::indentation(size_t offset) const {
  const std::string_view head = std::string_view(source_.text).substr(0, offset);
  const std::string_view lead = head.substr(head.rfind('\n') + 1);
  if (lead.find_first_not_of(" \t") != std::string_view::npos) return std::nullopt;
  return std::string(lead);
}

std::string Outline::separator(size_t offset) const {
  const std::optional<std::string> indent = indentation(offset);
  return indent ? "\n" + *indent : " ";
}

Edits Outline::before(const Statement& statement, const std::string& addition) const {
  return insert(statement.begin, addition + separator(statement.begin));
}

Edits Outline::after(const Statement& statement, const std::string& addition) const {
  const std::string& text = source_.text;
  const size_t line_end = std::min(text.find('\n', statement.end), text.size());
  const size_t next = std::min(text.find_first_not_of(" \t", statement.end), line_end);
  const bool ends_line = next == line_end || text.compare(next, 2, "//") == 0;
  if (!ends_line || !indentation(statement.begin)) return insert(statement.end, " " + addition);
  return insert(line_end, separator(statement.begin) + addition);
}

Edits Outline::remove(const Statement& statement) const {
  const size_t from = source_.text.find_last_not_of(" \t", statement.begin - 1) + 1;
  const bool ends_line = source_.text.compare(statement.end, 1, "\n") == 0;
  return replace(ends_line || !indentation(statement.begin) ? from : statement.begin, statement.end, "");
}

Edits Outline::add_clause(const std::string& clause) const {
  const std::vector<syntax::Clause>& clauses = kernel_.signature.clauses;
  // After the other `requires`, which it may need in order to be defined.
  auto next = clauses.end();
  while (next != clauses.begin() && std::prev(next)->kind != syntax::Clause::Kind::Requires) --next;
  const size_t at = begin(next != clauses.end() ? next->span : kernel_.brace);
  const bool is_brace_alone = next == clauses.end() && indentation(at);
  return insert(at, (is_brace_alone ? "  " : "") + clause + separator(at));
}

}  // namespace kv::fixes
