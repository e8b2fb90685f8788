// A kernel's statements by their byte ranges in the source, and edits in those terms.
// Nothing here has to be exact: an edit that goes wrong does not compile or is not proved, and is dropped.
#pragma once

#include <functional>
#include <memory>

#include "base/diagnostics/diagnostic.hpp"
#include "language/syntax/tree.hpp"

namespace kv::fixes {

using Edits = std::vector<TextEdit>;
Edits operator+(Edits first, const Edits& second);

// Visits each node before the ones inside it.
void walk(const syntax::Expr& expr, const std::function<void(const syntax::Expr&)>& visit);
bool covers(const ir::Span& outer, const ir::Span& inner);

struct Statement {
  const syntax::Stmt* syntax = nullptr;
  size_t begin = 0, end = 0;
  const Statement* parent = nullptr;
  int loop_depth = 0;  // of the loops around it
  bool in_helper = false;

  bool is(syntax::StmtKind kind) const { return syntax->kind == kind; }
};

class Outline {
 public:
  // `tree` is that of `source`, and `kernel` lies in it.
  Outline(const SourceFile& source, const syntax::File& tree, const syntax::Kernel& kernel, const ir::Kernel& compiled);
  Outline(const Outline&) = delete;
  Outline& operator=(const Outline&) = delete;

  const syntax::Kernel& kernel() const { return kernel_; }
  const ir::Kernel& compiled() const { return compiled_; }

  // Those of the kernel, then those of the file's helpers, each before the ones inside it.
  const std::vector<std::unique_ptr<Statement>>& statements() const { return statements_; }
  const Statement* innermost(const ir::Span& span) const;
  // The innermost `name[...]` that covers the span, or else the first one within it.
  const syntax::Expr* access(const ir::Span& span) const;

  // As written in the declaration of a buffer, slot or array; null if there is none.
  const std::vector<syntax::Expr>* shape(const std::string& name) const;
  bool is_constant(const std::string& name) const;
  std::string zero(const std::string& name) const;  // a literal of the symbol's element type

  std::string text(const syntax::Expr& expr) const { return tree_.text(expr); }
  std::string operand(const syntax::Expr& expr) const;  // in parentheses unless it binds tighter than a comparison
  int line(size_t offset) const { return source_.line_and_column(offset).first; }
  size_t begin(const ir::Span& span) const { return source_.offset(span.line, span.column); }
  size_t end(const ir::Span& span) const { return source_.offset(span.line, span.column + span.length); }

  Edits replace(size_t from, size_t to, const std::string& replacement) const;
  Edits insert(size_t at, const std::string& addition) const { return replace(at, at, addition); }
  // On a line of its own, if the statement has one.
  Edits before(const Statement& statement, const std::string& addition) const;
  Edits after(const Statement& statement, const std::string& addition) const;
  Edits remove(const Statement& statement) const;
  Edits add_clause(const std::string& clause) const;

 private:
  void add(const std::vector<syntax::Stmt>& list, const Statement* parent, bool in_helper);
  std::optional<std::string> indentation(size_t offset) const;
  std::string separator(size_t offset) const;

  const SourceFile& source_;
  const syntax::File& tree_;
  const syntax::Kernel& kernel_;
  const ir::Kernel& compiled_;
  std::vector<std::unique_ptr<Statement>> statements_;
};

}  // namespace kv::fixes
