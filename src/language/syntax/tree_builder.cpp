#include "language/syntax/tree_builder.hpp"

#include <fmt/core.h>

#include <span>

#include "language/syntax/limits.hpp"
#include "language/syntax/parse.hpp"

namespace kv::syntax {
namespace {

using P = kv_grammar::KvParser;
using antlr4::ParserRuleContext;
using ir::Op;

struct Infix {
  std::string_view text;
  Op op;
  int precedence;
};

constexpr std::array<Infix, 19> kInfixes = {{
    {"?", Op::Select, 0},     {"||", Op::Or, 1},         {"&&", Op::And, 2},       {"|", Op::BitOr, 3},
    {"^", Op::BitXor, 4},     {"&", Op::BitAnd, 5},      {"==", Op::Equal, 6},     {"!=", Op::NotEqual, 6},
    {"<", Op::Less, 7},       {"<=", Op::LessEqual, 7},  {">", Op::Greater, 7},    {">=", Op::GreaterEqual, 7},
    {"<<", Op::ShiftLeft, 8}, {">>", Op::ShiftRight, 8}, {"+", Op::Add, 9},        {"-", Op::Subtract, 9},
    {"*", Op::Multiply, 10},  {"/", Op::Divide, 10},     {"%", Op::Remainder, 10},
}};

const Infix& find_infix(std::string_view text) { return *std::ranges::find(kInfixes, text, &Infix::text); }

class TreeBuilder {
 public:
  TreeBuilder(const std::vector<antlr4::Token*>& tokens, int file, std::vector<InputError>& errors)
      : tokens_(tokens), file_(file), errors_(errors), line_ends_(tokens.size()) {
    for (size_t i = tokens.size(); i-- > 0;) {
      const bool last = i + 1 == tokens.size() || tokens[i + 1]->getLine() != tokens[i]->getLine();
      line_ends_[i] = last ? i : line_ends_[i + 1];
    }
  }

  File build(P::FileContext& root) {
    File tree;
    for (P::ItemContext* item : root.item()) {
      if (auto* path = item->STRING()) {
        const std::string quoted = path->getText();
        tree.imports.push_back({quoted.substr(1, quoted.size() - 2), token_span(*path->getSymbol(), file_)});
      } else if (auto* node = item->constant()) {
        tree.constants.push_back(constant(*node));
      } else if (auto* function = item->function()) {
        tree.functions.push_back({signature(*function, {}), type(function->type()), block(*function->block())});
      } else if (auto* kernel = item->kernel()) {
        tree.kernels.push_back(
            {signature(*kernel, kernel->clause()), block(*kernel->block()), word(first(*kernel->block())).span});
      } else {
        tree.programs.push_back(program(*item->program()));
      }
    }
    for (size_t i = 0; i < tokens_.size(); ++i) {
      const bool spaced = i > 0 && tokens_[i - 1]->getStopIndex() + 1 < tokens_[i]->getStartIndex();
      tree.tokens.push_back({tokens_[i]->getText(), spaced});
    }
    return tree;
  }

 private:
  // An expression, and its tokens with any parentheses around it.
  struct Piece {
    Expr expr;
    size_t first = 0, last = 0;
  };

  // Operands at even positions, operators between them.
  struct Chain {
    std::span<antlr4::tree::ParseTree* const> nodes;
    size_t next = 0;
  };

  static size_t first(ParserRuleContext& node) { return node.getStart()->getTokenIndex(); }
  static size_t last(ParserRuleContext& node) { return node.getStop()->getTokenIndex(); }

  ir::Span span(size_t from, size_t to) const {
    ir::Span whole = token_span(*tokens_[from], file_);
    const ir::Span end = token_span(*tokens_[std::min(to, line_ends_[from])], file_);
    whole.length = end.column + end.length - whole.column;
    return whole;
  }
  ir::Span span(ParserRuleContext& node) const { return span(first(node), last(node)); }

  void report(std::string message, const ir::Span& place, std::string hint = "") {
    if (errors_.size() < kMaxErrors) errors_.push_back({std::move(message), place, std::move(hint)});
  }

  Name word(size_t token) const { return {tokens_[token]->getText(), span(token, token)}; }
  Name name(P::NameContext* node) const { return word(first(*node)); }

  void check_length(size_t length, ParserRuleContext& list) {
    if (length <= kMaxListLength) return;
    report(fmt::format("this list is longer than the limit of {} entries", kMaxListLength), span(list));
  }

  // Expressions

  Piece piece(ExprKind kind, size_t from, size_t to) const {
    return {{.kind = kind, .span = span(from, to), .first_token = from, .last_token = to}, from, to};
  }

  Piece named(ExprKind kind, size_t from, size_t to) const {
    Piece result = piece(kind, from, to);
    result.expr.name = word(from);
    return result;
  }

  Piece number(size_t token) {
    Piece result = named(ExprKind::Integer, token, token);
    const std::string& text = result.expr.name.text;
    if (const std::optional<Expr> value = parse_number(text)) {
      result.expr.kind = value->kind;
      result.expr.integer = value->integer;
      result.expr.real = value->real;
    } else {
      const bool suffixed = std::isalpha(static_cast<unsigned char>(text.back())) != 0;
      report(fmt::format("`{}` is not a valid number", text), result.expr.span,
             suffixed
                 ? "a literal has no suffix: it takes the type that its context needs, or write `u32(1)` or `f64(1.0)`"
                 : "write `15` (with no leading zero), `0xff`, `1.0` or `1e-5`, within the range of f64");
    }
    return result;
  }

  // Counting operators bounds the depth of the tree, which later stages recurse over.
  bool admit_operator(size_t token) {
    if (++operators_ == kMaxOperators + 1) {
      report(fmt::format("this expression has more than the limit of {} operators", kMaxOperators), span(token, token),
             "name its parts with `let`");
    }
    return operators_ <= kMaxOperators;
  }

  Piece whole_chain(ParserRuleContext& node) {
    if (open_expressions_++ == 0) operators_ = 0;
    Chain chain{node.children};
    Piece result = climb(chain, operand(chain), 0);
    --open_expressions_;
    return result;
  }
  Expr expression(ParserRuleContext* node) { return whole_chain(*node).expr; }

  template <class Node>
  std::vector<Expr> expressions(const std::vector<Node*>& nodes, ParserRuleContext& list) {
    check_length(nodes.size(), list);
    std::vector<Expr> all;
    all.reserve(nodes.size());
    for (Node* node : nodes) all.push_back(expression(node));
    return all;
  }

  Piece climb(Chain& chain, Piece left, int lowest) {
    while (chain.next < chain.nodes.size()) {
      antlr4::tree::ParseTree* node = chain.nodes[chain.next];
      const auto token = static_cast<size_t>(node->getSourceInterval().a);
      const Infix& infix = find_infix(tokens_[token]->getText());
      if (infix.precedence < lowest || !admit_operator(token)) break;
      ++chain.next;
      const bool select = infix.op == Op::Select;
      std::vector<Expr> args;
      args.push_back(std::move(left.expr));
      if (select) args.push_back(expression(static_cast<P::InfixContext*>(node)->expression()));
      Piece right = climb(chain, operand(chain), select ? 0 : infix.precedence + 1);
      args.push_back(std::move(right.expr));
      left = piece(select ? ExprKind::Select : ExprKind::Binary, left.first, right.last);
      left.expr.name = word(token);
      left.expr.op = infix.op;
      left.expr.args = std::move(args);
    }
    return left;
  }

  Piece operand(Chain& chain) {
    auto& node = *static_cast<P::OperandContext*>(chain.nodes[chain.next++]);
    const std::vector<P::PrefixContext*> prefixes = node.prefix();
    Piece result = primary(node);
    for (size_t i = prefixes.size(); i-- > 0 && admit_operator(first(*prefixes[i]));) {
      P::PrefixContext& prefix = *prefixes[i];
      const bool forall = prefix.FORALL() != nullptr;
      if (forall) result = climb(chain, std::move(result), 0);
      Piece outer = named(forall ? ExprKind::Forall : ExprKind::Unary, first(prefix), result.last);
      if (forall) {
        outer.expr.name = name(prefix.name());
        outer.expr.args = range(*prefix.range());
      } else {
        const char sign = outer.expr.name.text[0];
        outer.expr.op = sign == '-' ? Op::Negate : sign == '!' ? Op::Not : sign == '~' ? Op::BitNot : Op::Add;
      }
      outer.expr.args.push_back(std::move(result.expr));
      result = std::move(outer);
    }
    return result;
  }

  Piece primary(P::OperandContext& node) {
    if (auto* inner = node.reference()) return reference(*inner);
    if (node.NUMBER() != nullptr) return number(last(node));
    if (auto* inner = node.expression()) return {expression(inner), first(*inner) - 1, last(node)};
    if (auto* keyword = node.BITCAST()) {
      Piece call = named(ExprKind::Call, keyword->getSymbol()->getTokenIndex(), last(node));
      call.expr.args = arguments(*node.arguments());
      if (auto* target = node.name()) call.expr.args.push_back(name_expression(target));
      return call;
    }
    Piece truth = named(ExprKind::Bool, last(node), last(node));
    truth.expr.integer = truth.expr.name.text == "true" ? 1 : 0;
    return truth;
  }

  Expr name_expression(P::NameContext* node) const { return named(ExprKind::Name, first(*node), first(*node)).expr; }

  Piece reference(P::ReferenceContext& node) {
    Piece result = named(ExprKind::Name, first(node), last(node));
    Expr& expr = result.expr;
    if (node.children.size() == 1) return result;
    if (auto* subscript = node.subscript()) {
      expr.kind = subscript->SLICE() != nullptr ? ExprKind::Slice : ExprKind::Index;
      expr.args = expressions(subscript->expression(), *subscript);
    } else if (auto* list = node.arguments()) {
      const std::string& callee = expr.name.text;
      if (list->range() != nullptr && (callee == "sum" || callee == "max" || callee == "min")) {
        const Expr variable = argument(*list->argument(0));
        if (variable.kind != ExprKind::Name) report("expected a name before `in`", variable.span);
        expr.kind = callee == "sum" ? ExprKind::Sum : callee == "max" ? ExprKind::Greatest : ExprKind::Least;
        expr.name = variable.name;
        expr.args = range(*list->range());
        expr.args.push_back(expression(list->expression()));
      } else {
        expr.kind = ExprKind::Call;
        expr.args = arguments(*list);
      }
    } else {
      expr.kind = ExprKind::Member;
      expr.args.push_back(name_expression(node.name(1)));
    }
    return result;
  }

  std::vector<Expr> range(P::RangeContext& node) { return expressions(node.expression(), node); }

  std::vector<Expr> arguments(P::ArgumentsContext& node) {
    if (auto* bounds = node.range())
      report("only `sum`, `max` and `min` take a range", span(*bounds), "write `sum(k in a..b: e)`");
    const std::vector<P::ArgumentContext*> nodes = node.argument();
    check_length(nodes.size(), node);
    std::vector<Expr> all;
    all.reserve(nodes.size());
    for (P::ArgumentContext* each : nodes) all.push_back(argument(*each));
    return all;
  }

  Expr argument(P::ArgumentContext& node) {
    Expr left = expression(node.expression(0));
    if (node.ASSIGN() == nullptr) return left;
    if (first(*node.expression(0)) != last(*node.expression(0)) || left.kind != ExprKind::Name) {
      report("expected a name before `=`", left.span, "write `==` to compare");
    }
    Expr result = named(ExprKind::Named, first(node), last(node)).expr;
    result.args.push_back(expression(node.expression(1)));
    return result;
  }

  std::optional<Type> type(P::TypeContext* node) {
    if (node == nullptr) return std::nullopt;
    return required_type(*node);
  }

  Type required_type(P::TypeContext& node) {
    return {name(node.name()), expressions(node.angleExpression(), node), expressions(node.expression(), node),
            span(node)};
  }

  // Statements

  Stmt ended(Stmt stmt, ParserRuleContext& node) const {
    stmt.last = span(last(node), last(node));
    return stmt;
  }

  std::vector<Stmt> block(P::BlockContext& node) {
    std::vector<Stmt> body;
    for (P::StatementContext* each : node.statement()) body.push_back(ended(statement(*each), *each));
    return body;
  }

  Stmt constant(P::ConstantContext& node) {
    return {.kind = StmtKind::Const,
            .name = name(node.name()),
            .type = type(node.type()),
            .values = {expression(node.expression())},
            .span = span(node)};
  }

  Stmt declaration(P::DeclarationContext& node) {
    Stmt stmt{.name = name(node.name(0)), .type = type(node.type()), .span = span(node)};
    if (auto* value = node.expression()) {
      stmt.kind = node.LET() != nullptr ? StmtKind::Let : StmtKind::Var;
      stmt.values.push_back(expression(value));
      return stmt;
    }
    if (node.LET() == nullptr || stmt.type) {
      report("a view is read-only and has the type of its slot", stmt.span, "write `let v = materialize s;`");
    }
    stmt.kind = StmtKind::Materialize;
    stmt.values.push_back(name_expression(node.name(1)));
    return stmt;
  }

  Stmt conditional(P::ConditionalContext& node) {
    Stmt stmt{.kind = StmtKind::If, .span = span(first(node), last(*node.expression()))};
    stmt.values.push_back(expression(node.expression()));
    stmt.body = block(*node.block(0));
    if (auto* chained = node.conditional()) stmt.otherwise.push_back(ended(conditional(*chained), *chained));
    if (auto* otherwise = node.block(1)) stmt.otherwise = block(*otherwise);
    return stmt;
  }

  Stmt loop(P::LoopContext& node) {
    Stmt stmt{.kind = StmtKind::While, .span = span(first(node), first(*node.block()) - 1)};
    if (auto* bounds = node.range()) {
      stmt.kind = StmtKind::For;
      stmt.name = name(node.name());
      stmt.values = range(*bounds);
    }
    if (auto* value = node.expression()) stmt.values.push_back(expression(value));
    for (P::InvariantContext* each : node.invariant()) stmt.invariants.push_back(expression(each->expression()));
    for (P::UnrollContext* each : node.unroll()) {
      if (stmt.unroll) report("this loop already has an `unroll`", span(*each));
      Unroll unroll;
      if (each->NUMBER() != nullptr) unroll.factor = number(last(*each)).expr;
      if (each->IDENTIFIER() != nullptr || each->MIN_BLOCKS() != nullptr || each->ALLOW_ZERO() != nullptr) {
        unroll.factor = named(ExprKind::Name, last(*each), last(*each)).expr;
      }
      if (auto* factor = each->expression()) unroll.factor = expression(factor);
      stmt.unroll = std::move(unroll);
    }
    for (P::EndingContext* each : node.ending()) {
      if (stmt.kind == StmtKind::For) report("a `for` loop always ends", span(*each), "remove this");
      if (stmt.is_unbounded || stmt.measure) report("this loop already says whether it ends", span(*each));
      stmt.is_unbounded = each->UNBOUNDED() != nullptr;
      if (!stmt.is_unbounded) stmt.measure = expression(each->expression());
    }
    stmt.body = block(*node.block());
    return stmt;
  }

  static StmtKind keyword_kind(size_t token_type) {
    constexpr std::array<std::pair<size_t, StmtKind>, 12> kKinds = {{
        {P::BREAK, StmtKind::Break},
        {P::CONTINUE, StmtKind::Continue},
        {P::RETURN, StmtKind::Return},
        {P::SYNC, StmtKind::Sync},
        {P::WARP_SYNC, StmtKind::WarpSync},
        {P::COMMIT, StmtKind::Commit},
        {P::WAIT, StmtKind::Wait},
        {P::ASSERT, StmtKind::Assert},
        {P::SHARED, StmtKind::Shared},
        {P::FREE, StmtKind::Free},
        {P::LOAD, StmtKind::Load},
        {P::COPY_ASYNC, StmtKind::CopyAsync},
    }};
    return std::ranges::find(kKinds, token_type, &std::pair<size_t, StmtKind>::first)->second;
  }

  Stmt statement(P::StatementContext& node) {
    if (auto* inner = node.declaration()) return declaration(*inner);
    if (auto* inner = node.conditional()) return conditional(*inner);
    if (auto* inner = node.loop()) return loop(*inner);
    if (auto* inner = node.constant()) return constant(*inner);
    if (auto* inner = node.block()) {
      const StmtKind kind = node.PHASE() != nullptr ? StmtKind::Phase : StmtKind::Block;
      return {.kind = kind, .body = block(*inner), .span = span(first(node), first(node))};
    }
    Stmt stmt{.type = type(node.type()), .span = span(node)};
    const std::vector<P::ReferenceContext*> references = node.reference();
    for (P::ReferenceContext* each : references) stmt.values.push_back(reference(*each).expr);
    if (auto* value = node.expression()) stmt.values.push_back(expression(value));
    if (auto* option = node.argument()) {
      stmt.values.push_back(argument(*option));
      const Expr& given = stmt.values.back();
      if (given.kind != ExprKind::Named) report("expected a named argument", given.span, "write `bytes = n`");
    }
    if (references.size() != 1) {
      stmt.kind = keyword_kind(node.getStart()->getType());
      if (stmt.kind == StmtKind::Shared) stmt.name = name(node.name());
      if (auto* list = node.arguments()) stmt.values = arguments(*list);
      if (stmt.kind == StmtKind::Free) stmt.values.push_back(name_expression(node.name()));
    } else if (stmt.values.size() == 2) {
      stmt.kind = StmtKind::Assign;
      stmt.name = word(last(*references[0]) + 1);
      const std::string_view text = stmt.name.text;
      if (text != "=") stmt.op = find_infix(text.substr(0, text.size() - 1)).op;
    } else {
      stmt.kind = StmtKind::Call;
      if (stmt.values[0].kind != ExprKind::Call)
        report("this is not a statement", stmt.span, "assign it, or remove it");
    }
    return stmt;
  }

  // Items

  std::vector<Generic> generics(P::GenericsContext* node) {
    std::vector<Generic> all;
    if (node == nullptr) return all;
    for (P::GenericContext* each : node->generic()) {
      Generic generic{.name = name(each->name(0))};
      if (auto* kind = each->name(1)) generic.kind = name(kind);
      if (auto* value = each->angleExpression()) generic.value = expression(value);
      all.push_back(std::move(generic));
    }
    check_length(all.size(), *node);
    return all;
  }

  Parameter parameter(P::ParameterContext& node) {
    Parameter result{.name = name(node.name()), .type = required_type(*node.type())};
    if (auto* direction = node.direction()) {
      result.direction = direction->IN() != nullptr    ? ir::Direction::In
                         : direction->OUT() != nullptr ? ir::Direction::Out
                                                       : ir::Direction::InOut;
    }
    if (auto* strides = node.arguments()) {
      result.strides = arguments(*strides);
      if (result.strides.empty()) report("`stride` needs one value a dimension", span(*strides));
    }
    return result;
  }

  Clause clause(P::ClauseContext& node) {
    using Kind = Clause::Kind;
    if (auto* list = node.arguments()) {
      const Kind kind = node.GRID() != nullptr         ? Kind::Grid
                        : node.BLOCK() != nullptr      ? Kind::Block
                        : node.MIN_BLOCKS() != nullptr ? Kind::MinBlocks
                        : node.CLUSTER() != nullptr    ? Kind::Cluster
                        : node.TARGET() != nullptr     ? Kind::Target
                                                       : Kind::AllowZero;
      return {kind, arguments(*list), span(node)};
    }
    return {node.REQUIRES() != nullptr ? Kind::Requires : Kind::Ensures, {expression(node.expression())}, span(node)};
  }

  template <class Node>
  Signature signature(Node& node, const std::vector<P::ClauseContext*>& clauses) {
    Signature result{.name = name(node.name()), .generics = generics(node.generics())};
    for (P::ParameterContext* each : node.parameters()->parameter()) result.parameters.push_back(parameter(*each));
    check_length(result.parameters.size(), *node.parameters());
    for (P::ClauseContext* each : clauses) result.clauses.push_back(clause(*each));
    return result;
  }

  Program program(P::ProgramContext& node) {
    Program result{.signature = signature(node, node.clause())};
    for (P::ProgramStepContext* each : node.programStep()) {
      ProgramStep step{name(each->name()), type(each->type()), generics(each->generics()), {}, span(*each)};
      if (auto* list = each->arguments()) step.arguments = arguments(*list);
      result.steps.push_back(std::move(step));
    }
    return result;
  }

  const std::vector<antlr4::Token*>& tokens_;
  int file_;
  std::vector<InputError>& errors_;
  std::vector<size_t> line_ends_;  // for each token, the last one on its line
  int open_expressions_ = 0;
  size_t operators_ = 0;
};

}  // namespace

ir::Span token_span(const antlr4::Token& token, int file) {
  return {file, static_cast<int>(token.getLine()), static_cast<int>(token.getCharPositionInLine()) + 1,
          static_cast<int>(token.getStopIndex() + 1 - token.getStartIndex())};
}

File build_tree(P::FileContext& root, const std::vector<antlr4::Token*>& tokens, int file,
                std::vector<InputError>& errors) {
  return TreeBuilder(tokens, file, errors).build(root);
}

}  // namespace kv::syntax
