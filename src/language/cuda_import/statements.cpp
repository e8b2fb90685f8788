// Statements other than loops, and the jumps that the kernel language lacks.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "language/cuda_import/marked_text.hpp"
#include "language/cuda_import/translator.hpp"

namespace kv::cuda_import {
namespace {

// Other than one of an inner `switch`.
bool holds_case(const Node& statement) {
  std::vector<Node> open = {statement};
  while (!open.empty()) {
    const Node node = open.back();
    open.pop_back();
    if (node.is(CXCursor_CaseStmt) || node.is(CXCursor_DefaultStmt)) return true;
    if (!node.is(CXCursor_SwitchStmt)) std::ranges::copy(node.children(), std::back_inserter(open));
  }
  return false;
}

}  // namespace

Translator::Exit& Translator::enter(Exit::Kind kind) { return exits_.emplace_back(Exit{kind, depth_, loops_}); }

void Translator::jump(Exit& exit) {
  exit.set = exit.set ? intersection(*exit.set, set_) : set_;
  if (depth_ == exit.depth) return;
  if (exit.jumps++ == 0) exit.flag = fresh(exit.kind == Exit::Kind::Function ? "returned" : "left");
  emit(exit.flag + " = true;");
  if (loops_ > exit.loops) emit("break;");
}

// Ends the innermost function or switch.
void Translator::leave(const Lines& body, bool falls) {
  const Exit exit = std::move(exits_.back());
  exits_.pop_back();
  if (exit.set) set_ = falls ? intersection(*exit.set, set_) : *exit.set;
  if (exit.tested) emit(fmt::format("var {} = false;", exit.flag));
  const std::string setting = fmt::format(" {} = true;", exit.flag);
  for (const std::string& line : body) {
    if (exit.tested || exit.jumps == 0 || !unmarked(line).ends_with(setting)) lines_.push_back(line);
  }
}

bool Translator::statements(const std::vector<Node>& list, size_t first) {
  for (size_t i = first; i < list.size(); ++i) {
    std::vector<int> jumps;
    for (const Exit& exit : exits_) jumps.push_back(exit.jumps);
    if (!statement(list[i])) return false;
    std::vector<std::string> guards;
    for (size_t level = 0; level < jumps.size() && i + 1 < list.size(); ++level) {
      Exit& exit = exits_[level];
      if (exit.kind == Exit::Kind::Loop || exit.jumps == jumps[level] || exit.loops != loops_) continue;
      exit.tested = true;
      guards.push_back("!" + exit.flag);
    }
    if (guards.empty()) continue;
    bool falls = true;
    block(fmt::format("if {}", fmt::join(guards, " && ")), nested([&] { falls = statements(list, i + 1); }));
    return falls;
  }
  return true;
}

bool Translator::statement(const Node& node) {
  const At at(*this, node);
  if (node.is_expression()) {
    evaluate(node, Use::Discard);
    return true;
  }
  const std::vector<Node> children = node.children();
  switch (node.kind()) {
    case CXCursor_NullStmt: return true;
    case CXCursor_CompoundStmt: {
      const size_t first_variable = variables_in_scope_.size();
      const bool falls = statements(children);
      end_variables(first_variable);
      return falls;
    }
    case CXCursor_LabelStmt: return statement(children.at(0));
    case CXCursor_IfStmt: return if_statement(node);
    case CXCursor_SwitchStmt: return switch_statement(node);
    case CXCursor_ReturnStmt: return_statement(node); return false;
    case CXCursor_BreakStmt:
    case CXCursor_ContinueStmt: break_or_continue(node.is(CXCursor_BreakStmt)); return false;
    case CXCursor_ForStmt: return for_statement(node);
    case CXCursor_CXXForRangeStmt: range_loop(node); return true;
    case CXCursor_WhileStmt:
      if (children.size() != 2) refuse("a declaration in a loop's condition");
      return open_loop(children[0], {}, children[1], true);
    case CXCursor_DoStmt: return open_loop(children.at(1), {}, children[0], false);
    case CXCursor_VarDecl: declaration(node); return true;
    case CXCursor_DeclStmt:
      for (const Node& child : children) declaration(child);
      return true;
    case CXCursor_GCCAsmStmt: refuse("inline PTX");
    case CXCursor_GotoStmt:
    case CXCursor_IndirectGotoStmt: refuse("`goto`");
    case CXCursor_CaseStmt:
    case CXCursor_DefaultStmt: refuse("a `case` inside another statement");
    default: break;
  }
  if (node.is(CXCursor_UnexposedStmt) && children.size() == 1) return statement(children[0]);  // it has an attribute
  refuse(fmt::format("a statement of the kind {}", take(clang().getCursorKindSpelling(node.kind()))));
}

void Translator::declaration(const Node& node) {
  const At at(*this, node);
  if (node.is(CXCursor_UnexposedDecl)) refuse("a structured binding");
  if (!node.is(CXCursor_VarDecl) || node.child(CXCursor_CUDASharedAttr)) return;
  if (unit_.has_attribute(node, "cleanup")) refuse("the attribute `cleanup`");
  const CType type = node.type();
  const Node initializer = node.initializer();
  if (clang().Cursor_hasVarDeclGlobalStorage(node.raw) == 1) {
    const auto varies = [](const Node& each) {
      const Node named = each.is(CXCursor_DeclRefExpr) ? each.referenced() : Node{};
      return named.is(CXCursor_ParmDecl) || (named.is(CXCursor_VarDecl) && !named.type().is_const());
    };
    if (std::ranges::any_of(node.descendants(), varies)) refuse("a static variable whose initialiser is not constant");
    return;  // look_up() finds it
  }
  if (type.is_reference()) {
    declare_variable(node, referent(initializer));
    return;
  }
  // For `T x;` Clang calls a constructor, which stands at the variable's name.
  const bool is_default =
      initializer.is(CXCursor_CallExpr) && initializer.arguments().empty() && initializer.referenced().is_defaulted() &&
      clang().equalLocations(clang().getCursorLocation(initializer.raw), clang().getCursorLocation(node.raw)) != 0;
  if (!initializer || is_default) {
    declare_variable(node, type.is_plain_data() ? Value{} : default_value(type, false));
  } else {
    declare_variable(node, initial_value(type, initializer));
  }
}

bool Translator::if_statement(const Node& node) {
  std::vector<Node> parts = node.children();
  const bool declares = parts.at(0).is(CXCursor_VarDecl);
  const bool may_start = parts.size() >= (declares ? 4U : 3U);
  if (may_start && unit_.header_parts(node).size() != 1) {
    if (declares || unit_.header_parts(node) != std::vector{true, true}) refuse("this form of `if`");
    statement(parts.front());
    parts.erase(parts.begin());
  } else if (declares) {
    declaration(parts.front());
    parts.erase(parts.begin());
  }
  // A macro can hide the semicolon of `if (start; condition)`, which then looks like an `if` with an `else`.
  if (parts.size() == 3 && parts[1].is_expression() && parts[1].type().scalar() == ir::Type::Bool &&
      std::ranges::count(unit_.tokens(node), "else", &Token::text) == 0) {
    refuse("this form of `if`");
  }
  const Scalar condition = truth(evaluate(parts.at(0)));
  const auto arm = [&](size_t index) { return index >= parts.size() || statement(parts[index]); };
  if (condition.is_literal()) return arm(condition.is(1) ? 1 : 2);
  SetCells other = set_;
  bool then_falls = true, else_falls = true;
  const Lines then = nested([&] { then_falls = arm(1); });
  std::swap(set_, other);
  const Lines otherwise = nested([&] { else_falls = arm(2); });
  if (then_falls) set_ = else_falls ? intersection(set_, other) : other;
  block("if " + condition.code, then, otherwise);
  return then_falls || else_falls;
}

// Each group of labels becomes an `if` that holds all the statements it falls through to.
bool Translator::switch_statement(const Node& node) {
  const std::vector<Node> parts = node.children();
  if (parts.size() != 2 || unit_.header_parts(node).size() != 1) refuse("a declaration in a `switch`");
  const Scalar subject = bind(number(parts[0]), "subject");
  struct Group {
    size_t start;
    Scalar matches = literal(ir::Type::Bool, 0);
    bool is_default = false;
  };
  std::vector<Group> groups;
  std::vector<Node> body = parts[1].is(CXCursor_CompoundStmt) ? parts[1].children() : std::vector{parts[1]};
  Scalar matches_any = literal(ir::Type::Bool, 0);
  for (size_t i = 0; i < body.size(); ++i) {
    while (body[i].is(CXCursor_CaseStmt) || body[i].is(CXCursor_DefaultStmt)) {
      if (groups.empty() || groups.back().start != i) groups.push_back({i});
      const std::vector<Node> label = body[i].children();
      if (label.size() > 2) refuse("a range of cases");
      if (label.size() == 2) {
        const Scalar equal = binary("==", subject, convert(number_of(constant(label[0])), subject.type));
        groups.back().matches = binary("||", groups.back().matches, equal);
        matches_any = binary("||", matches_any, equal);
      }
      groups.back().is_default = groups.back().is_default || label.size() == 1;
      body[i] = label.back();
    }
    if (holds_case(body[i])) refuse("a `case` inside another statement");
  }
  const SetCells before = set_;
  std::optional<SetCells> after;
  if (std::ranges::none_of(groups, &Group::is_default)) after = before;
  for (const Group& group : groups) {
    const Scalar taken = group.is_default ? binary("||", group.matches, unary('!', matches_any)) : group.matches;
    if (taken.is(0)) continue;
    bool falls = true;
    const auto run = [&] {
      enter(Exit::Kind::Switch);
      const Lines lines = capture([&] { falls = statements(body, group.start); });
      const bool breaks = exits_.back().set.has_value();
      leave(lines, falls);
      falls = falls || breaks;
    };
    set_ = before;
    if (taken.is(1)) {
      run();
      return falls;
    }
    block("if " + taken.code, nested(run));
    if (falls) after = after ? intersection(*after, set_) : set_;
  }
  set_ = after.value_or(before);
  return after.has_value();
}

void Translator::return_statement(const Node& node) {
  const auto is_function = [](const Exit& exit) {
    return exit.kind == Exit::Kind::Function || exit.kind == Exit::Kind::Kernel;
  };
  Exit& exit = *std::find_if(exits_.rbegin(), exits_.rend(), is_function);
  Frame& frame = frames_.back();
  const CType& type = frame.result_type;
  const std::vector<Node> operands = node.operands();
  if (exit.kind == Exit::Kind::Kernel || type.is_void()) {
    if (!operands.empty()) evaluate(operands[0], Use::Discard);
    if (exit.kind == Exit::Kind::Function) return jump(exit);
    has_returned_ = true;
    return emit("return;");
  }
  const Node& operand = operands.at(0);
  const Value value =
      type.is_reference() ? temporary(operand, evaluate(operand, Use::Locate)) : initial_value(type, operand);
  Object& result = *frame.result_object;
  if (depth_ == exit.depth && !result.needed) {
    frame.result = value;
  } else if (!result.needed) {
    result.needed = repeat_ = true;
    frame.result = value;
  } else if (result.parts.empty()) {
    frame.result = value;
  } else if (type.is_reference() || type.is_pointer()) {
    store_pointer(result.parts[0], value.address);
  } else {
    store(Value::place(type, {{&result}}), value);
  }
  jump(exit);
}

void Translator::break_or_continue(bool breaks) {
  const auto is_target = [&](const Exit& exit) {
    return exit.kind == Exit::Kind::Loop || (breaks && exit.kind == Exit::Kind::Switch);
  };
  Exit& exit = *std::find_if(exits_.rbegin(), exits_.rend(), is_target);
  if (exit.kind == Exit::Kind::Switch) return jump(exit);
  ++exit.jumps;
  exit.has_break = exit.has_break || breaks;
  if (!breaks && exit.before_continue) exit.before_continue();
  emit(breaks ? "break;" : "continue;");
}

}  // namespace kv::cuda_import
