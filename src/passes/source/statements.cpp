#include "passes/source/statements.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "checker/ir/effects.hpp"
#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"
#include "passes/rewrite/build.hpp"
#include "passes/source/pipelines.hpp"

namespace kv::source {
namespace {

using ir::Mode;

class StatementWriter {
 public:
  StatementWriter(const Expressible& shown, ExpressionWriter& expressions)
      : kernel_(shown.kernel), prolonged_(shown.prolonged), exprs_(expressions), changes_(kernel_.symbols.size()) {
    ir::walk(kernel_.body, [&](const ir::Stmt& stmt) {
      if (stmt.target && stmt.kind != ir::StmtKind::Declare) ++changes_[stmt.target->symbol];
    });
  }

  std::string run() {
    list(kernel_.body);
    return std::move(out_);
  }

 private:
  using enum ir::StmtKind;

  void line(const std::string& text) { out_ += std::string(2 * depth_, ' ') + text + "\n"; }

  void list(std::span<const ir::Stmt> body) {
    ++depth_;
    for (size_t i = 0; i < body.size(); ++i) {
      if (body[i].kind != Declare) {
        statement(body[i]);
      } else if (i + 1 < body.size() && initialises(body[i + 1], body[i])) {
        declaration(body[++i]);
      } else {
        declaration(body[i]);
      }
    }
    --depth_;
  }

  // Whether the statement can stand in the declaration, whose own value is then never seen.
  bool initialises(const ir::Stmt& stmt, const ir::Stmt& declare) const {
    const ir::SymbolId id = declare.target->symbol;
    const bool gives_a_value =
        stmt.kind == Assign || stmt.kind == Move || stmt.kind == Atomic || stmt.kind == Warp || stmt.kind == Sync;
    if (!gives_a_value || !stmt.target || stmt.target->symbol != id || !stmt.target->indices.empty() ||
        !rewrite::is_constant(declare.values[0]) || kernel_.symbols[id].fragment) {
      return false;
    }
    bool reads_it = false;
    const auto look = [&](const ir::Expr& part) { reads_it = reads_it || part.symbol == id; };
    for (const ir::Expr& value : stmt.values) ir::walk(value, look);
    for (const ir::Place& source : stmt.sources) {
      if (source.symbol == id || kernel_.symbols[source.symbol].fragment) return false;
      for (const ir::Expr& index : source.indices) ir::walk(index, look);
    }
    return !reads_it;
  }

  void declaration(const ir::Stmt& stmt) {
    const ir::Symbol& local = kernel_.symbols[stmt.target->symbol];
    const bool changes = changes_[stmt.target->symbol] > (stmt.kind == Declare ? 0 : 1);
    const bool fills = stmt.kind == Declare || stmt.kind == Assign;
    const bool typed = fills && (!local.shape.empty() || local.fragment || exprs_.needs_type(stmt.values[0]));
    line(fmt::format("{} {}{} = {};", changes ? "var" : "let", local.name, typed ? ": " + exprs_.type(local) : "",
                     fills ? exprs_.given(stmt.values[0]) : result(stmt)));
  }

  std::string atomic(const ir::Stmt& stmt) {
    std::vector<std::string> operands;
    if (stmt.kind == Atomic) operands.push_back(exprs_.place(stmt.sources[0]));
    if (!stmt.values.empty()) operands.push_back(exprs_.given(stmt.values));
    if (stmt.reach == ir::Reach::Block) operands.emplace_back("scope = block");
    if (stmt.ordering != (stmt.kind == Fence ? ir::Ordering::Sequential : ir::Ordering::Relaxed))
      operands.push_back(fmt::format("order = {}", ir::name(stmt.ordering)));
    return fmt::format("{}({})", stmt.kind == Fence ? ir::name(stmt.kind) : ir::name(stmt.mode),
                       fmt::join(operands, ", "));
  }

  // What a Move or a collective or atomic operation gives.
  std::string result(const ir::Stmt& stmt) {
    if (stmt.kind == Move) return exprs_.place(stmt.sources[0]);
    if (stmt.kind == Atomic || stmt.kind == Fence) return atomic(stmt);
    std::vector<std::string> operands;
    if (stmt.kind != WarpSync) {
      operands.push_back(exprs_.typed(stmt.values[0]));
      if (ir::is_shuffle(stmt.mode)) operands.push_back(exprs_.integer(stmt.values[1]));
    }
    if (stmt.count != 0) operands.push_back(fmt::format("width = {}", stmt.count));
    if (const ir::Expr* lanes = ir::effects(kernel_, stmt).team.mask)
      operands.push_back("mask = " + exprs_.mask(*lanes));
    if (operands.empty()) return "warp_sync";
    return fmt::format("{}{}({})", stmt.kind == Sync ? "sync_" : "",
                       stmt.kind == WarpSync ? ir::name(stmt.kind) : ir::name(stmt.mode), fmt::join(operands, ", "));
  }

  void statement(const ir::Stmt& stmt) {
    const std::string target = stmt.target ? exprs_.place(*stmt.target) : "";
    if (is_pipeline_call(stmt))
      return line((stmt.target && stmt.kind == Arrive ? target + " = " : "") + pipeline_call(kernel_, stmt, exprs_) +
                  ";");
    switch (stmt.kind) {
      case Declare: return declaration(stmt);
      case Assign: return line(target + exprs_.assigned(*stmt.target, stmt.values[0]) + ";");
      case Block:
        line("{");
        list(stmt.body);
        return line("}");
      case If: return conditional(stmt);
      case For: return loop(fmt::format("for {} in {}", target, exprs_.range(stmt.values)), stmt);
      case While: return loop("while " + exprs_.given(stmt.values[0]), stmt);
      case Break:
      case Continue:
      case Return:
      case Commit: return line(fmt::format("{};", ir::name(stmt.kind)));
      case Assert: return line(fmt::format("assert {};", exprs_.given(stmt.values[0])));
      case Allocate:
        return line(
            fmt::format("shared {}: {};{}", target, exprs_.type(kernel_.symbols[stmt.target->symbol]),
                        prolonged_.contains(stmt.target->symbol) ? "  // lives longer than in the original" : ""));
      case Free: return line(fmt::format("free {};", target));
      // The view would keep the slot from being written, so its scope ends at once.
      case Materialize: return line(fmt::format("{{ let view = materialize {}; }}", target));
      case Sync:
        if (!stmt.target) return line(stmt.mode == Mode::Grid ? "grid_sync();" : "sync;");
        [[fallthrough]];
      case Move:
      case WarpSync:
      case Atomic:
      case Fence:
      case Warp: return line((stmt.target ? target + " = " : "") + result(stmt) + ";");
      case CopyAsync:
        return line(fmt::format("copy_async {} from {}{};", target, exprs_.place(stmt.sources[0]),
                                stmt.mode == Mode::ZeroFill  ? " else 0"
                                : stmt.mode == Mode::Partial ? ", bytes = " + exprs_.given(stmt.values[0])
                                                             : ""));
      case Wait: return line(fmt::format("wait {};", stmt.count));
      case LoadTile: return tensor_call("load_fragment", stmt);
      case StoreTile: return tensor_call("store_fragment", stmt);
      case LoadMatrix: return tensor_call(stmt.mode == Mode::Transposed ? "ldmatrix_trans" : "ldmatrix", stmt);
      case Mma:
        return tensor_call(kernel_.symbols[stmt.sources[0].symbol].type == ir::Type::F32 ? "mma_tf32" : "mma", stmt);
      default: throw std::logic_error("no text for this statement");
    }
  }

  void tensor_call(std::string_view function, const ir::Stmt& stmt) {
    std::vector<std::string> operands = {exprs_.place(*stmt.target)};
    for (const ir::Place& source : stmt.sources) operands.push_back(exprs_.place(source));
    const std::optional<ir::Fragment>& loaded = kernel_.symbols[stmt.target->symbol].fragment;
    if (stmt.kind == StoreTile ||
        (stmt.kind == LoadTile && loaded && loaded->role == ir::Fragment::Role::Accumulator)) {
      operands.emplace_back(ir::name(stmt.mode));
    }
    if (!stmt.values.empty()) operands.push_back("pitch = " + exprs_.given(stmt.values[0]));
    line(fmt::format("{}({});", function, fmt::join(operands, ", ")));
  }

  void conditional(const ir::Stmt& first) {
    const std::string head = "if " + exprs_.given(first.values[0]) + " {";
    if (first.otherwise.empty() && first.body.size() == 1) {
      const ir::StmtKind kind = first.body[0].kind;
      if (kind == Break || kind == Continue || kind == Return)
        return line(fmt::format("{} {}; }}", head, ir::name(kind)));
    }
    line(head);
    const ir::Stmt* arm = &first;
    for (list(arm->body); arm->otherwise.size() == 1 && arm->otherwise[0].kind == If; list(arm->body)) {
      arm = &arm->otherwise.front();
      line("} else if " + exprs_.given(arm->values[0]) + " {");
    }
    if (!arm->otherwise.empty()) line("} else {");
    list(arm->otherwise);
    line("}");
  }

  void loop(std::string head, const ir::Stmt& stmt) {
    if (stmt.mode == Mode::Unbounded) head += " unbounded";
    if (stmt.count != 0) head += stmt.count == ir::kUnrollFully ? " unroll" : fmt::format(" unroll {}", stmt.count);
    std::span<const ir::Stmt> body = stmt.body;
    const auto starts_with_clause = [&] {
      return !body.empty() && body[0].kind == Assert && body[0].mode != Mode::None;
    };
    if (starts_with_clause()) {
      line(head);
      for (; starts_with_clause(); body = body.subspan(1))
        line(fmt::format("  {} {}", ir::name(body[0].mode), exprs_.given(body[0].values[0])));
      line("{");
    } else {
      line(head + " {");
    }
    list(body);
    line("}");
  }

  const ir::Kernel& kernel_;
  const std::set<ir::SymbolId>& prolonged_;
  ExpressionWriter& exprs_;
  std::vector<int> changes_;  // by symbol: the statements that write it, without its Declare
  std::string out_;
  size_t depth_ = 0;
};

}  // namespace

std::string body_text(const Expressible& shown, ExpressionWriter& expressions) {
  return StatementWriter(shown, expressions).run();
}

}  // namespace kv::source
