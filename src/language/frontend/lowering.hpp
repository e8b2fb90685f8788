// The walk over one kernel's syntax tree. Its members hold the state, and it is spread over the files named below.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "language/frontend/errors.hpp"
#include "language/frontend/output.hpp"
#include "language/frontend/scopes.hpp"

namespace kv::frontend {

// Buffer parameters that stand for an earlier one, by name.
using Aliases = std::map<std::string, std::string>;

class Lowering {
 public:
  explicit Lowering(Workspace& workspace) : workspace_(workspace), kernel_{.target = workspace.options.target} {}

  // An object does one of these, once. Errors go to the workspace, and then there is no kernel.
  // `arguments` replace the defaults; so do the workspace's settings, for the parameters that `arguments` lacks.
  std::optional<ir::Kernel> lower(const syntax::Kernel& source, const Arguments& arguments = {},
                                  const Aliases& aliases = {});
  std::optional<program::Program> lower(const syntax::Program& source);
  void check(const syntax::Function& function);
  void check(const std::vector<syntax::Stmt>& constants);

 private:
  enum class Use { Read, Write, Signal };  // the last is that of an mbarrier

  struct DeclaredType {
    ir::Type element = ir::Type::I32;
    std::optional<ir::Fragment> fragment;
    bool is_mbarrier = false;
  };

  ir::Symbol& symbol(ir::SymbolId id) { return kernel_.symbols[id]; }

  // names.cpp: the lookups that may have to lower a constant first.
  void bind_or_break(const syntax::Name& name, std::string_view keyword, const std::function<Binding()>& make_binding);
  const Binding* find(const syntax::Name& name);
  const Binding& top_level_constant(const syntax::Stmt& declaration, const ir::Span& use);

  // expressions.cpp
  Value value(const syntax::Expr& expr);
  Value scalar(const syntax::Expr& expr);
  Value whole_value(const syntax::Expr& expr);
  std::vector<Value> scalars(std::span<const syntax::Expr> exprs);
  ir::Expr condition(const syntax::Expr& expr);
  Value name_value(const syntax::Expr& expr);
  Value stored_value(const syntax::Expr& expr);
  Value coordinate(const syntax::Expr& expr);
  Value unary(const syntax::Expr& expr);
  Value logical(const syntax::Expr& expr);
  Value select(const syntax::Expr& expr);

  // specifications.cpp
  ir::Expr specification(const syntax::Expr& expr, Context context, ir::Type type);
  int64_t constant_in(const syntax::Expr& expr, int64_t lowest, int64_t highest, std::string_view role);
  Value quantifier(const syntax::Expr& expr);
  Value old(const syntax::Expr& call);
  ir::Expr carried_into_old(ir::Expr index);
  void need_launch_value(const ir::Expr& value, const syntax::Name& name) const;
  Value specified_result(std::span<const syntax::Stmt> body, ir::Type type);
  Value with_faults_of(const std::vector<ir::Expr>& computed, Value result);

  // places.cpp
  Binding reference(const syntax::Expr& expr);
  void check_access(const Binding& storage, const syntax::Name& name, Use use);
  Location locate(const syntax::Expr& expr, Use use);
  std::vector<Location> locate_all(std::span<const syntax::Expr> exprs);
  std::vector<ir::Expr> constant_shape(const syntax::Type& type, int64_t most_elements, size_t first = 0);

  // builtins.cpp
  static std::vector<std::string> builtin_names();
  void need_code(const syntax::Expr& call) const;
  std::optional<Value> call(const syntax::Expr& expr, bool wants_value);
  Value arithmetic_call(const syntax::Expr& expr, ir::Op op);
  Value math_call(const syntax::Expr& expr, size_t function);
  Value bitcast(const syntax::Expr& expr);
  ir::Expr machine_operand(Value value);

  // atomics.cpp
  static std::vector<std::string> atomic_call_names();  // with `fence`
  std::optional<Value> atomic_call(const syntax::Expr& expr, bool wants_value);

  // collectives.cpp
  ir::Stmt warp_statement(const syntax::Name& callee, std::span<const syntax::Expr> args, ir::Mode mode);
  Value warp_call(const syntax::Expr& expr, ir::Mode mode);
  Value block_vote(const syntax::Expr& expr, ir::Mode mode);

  // tensor_cores.cpp
  DeclaredType declared_type(const syntax::Type& type);
  static std::vector<std::string> tensor_call_names();
  bool tensor_call(const syntax::Expr& expr);

  // mbarriers.cpp
  Binding allocate_mbarriers(const syntax::Stmt& stmt, const syntax::Type& type);
  ir::Place mbarrier(const syntax::Expr& expr);
  std::optional<Value> mbarrier_call(const syntax::Expr& expr, bool wants_value);

  // engines.cpp
  ir::Place tile(const syntax::Expr& expr, Use use);
  ir::Stmt bulk_copy(const syntax::Expr& expr);
  ir::Stmt warpgroup_product(const syntax::Expr& expr);

  // pipelines.cpp
  static std::vector<std::string> pipeline_call_names();
  std::optional<Value> pipeline_call(const syntax::Expr& expr, bool wants_value);
  ir::Expr operand(const syntax::Expr& expr, ir::Type type);
  ir::Stmt set_registers(const syntax::Expr& expr);
  Value cluster_rank(const syntax::Expr& expr);
  void pipeline_clauses(const syntax::Clause* cluster, const syntax::Clause* target);

  // helpers.cpp
  std::optional<Value> inline_call(const syntax::Expr& call, const syntax::Function& function);
  Binding argument(const syntax::Expr& expr, const syntax::Parameter& parameter);
  void isolate(const syntax::Expr& expr, Binding& argument, size_t position, bool aliased);
  void bind_parameters(const syntax::Expr& call, const syntax::Function& function, std::vector<Binding> arguments);
  void bind_array(const syntax::Parameter& parameter, Binding argument, const ir::Span& span);
  void match_extent(const syntax::Expr& wanted, const Binding& storage, size_t dimension, const ir::Span& span);
  std::optional<Value> inline_body(const syntax::Function& function, const ir::Span& span);
  void return_statement(const syntax::Stmt& stmt);

  // statements.cpp
  void statements(const std::vector<syntax::Stmt>& body);
  Stmts block(const std::vector<syntax::Stmt>& body);
  void statement(const syntax::Stmt& stmt);
  Binding constant_binding(const syntax::Stmt& stmt);
  Binding variable(const syntax::Stmt& stmt);
  void assignment(const syntax::Stmt& stmt);
  void conditional(const syntax::Stmt& stmt);
  void for_loop(const syntax::Stmt& stmt);
  void while_loop(const syntax::Stmt& stmt);
  void finish_loop(const syntax::Stmt& stmt, ir::Stmt loop);

  // slots.cpp
  std::vector<ir::Expr> slot_shape(const syntax::Type& type);
  Binding allocate(const syntax::Stmt& stmt);
  Binding whole_slot(const syntax::Expr& expr, std::string_view keyword);
  Binding materialize(const syntax::Stmt& stmt);
  void free_slot(const syntax::Stmt& stmt);
  void cooperative_load(const syntax::Stmt& stmt);
  void copy_async(const syntax::Stmt& stmt);

  // programs.cpp: here kernel_ is the program's frame.
  using Instances = std::vector<std::tuple<const syntax::Kernel*, Arguments, Aliases>>;  // as Program::kernels
  void temporary(const syntax::Name& name, const syntax::Type& type, program::Program& result);
  size_t instance(const syntax::ProgramStep& step, const syntax::Kernel& source, const Aliases& aliases,
                  program::Program& result, Instances& instances);
  void launch(const syntax::ProgramStep& step, program::Program& result, Instances& instances);
  ir::SymbolId launched_buffer(const syntax::Expr& expr, const ir::Kernel& callee, const ir::Symbol& parameter);
  ir::Expr launched_value(const syntax::Expr& expr, ir::Type type);

  // aliases.cpp
  Aliases aliases_of(const program::Launch& launch, const ir::Kernel& callee) const;
  std::vector<ir::Clause> merge_parameters(const Aliases& aliases);

  // contract.cpp
  void parameters(const syntax::Signature& signature, const Arguments& arguments);
  Binding generic(const syntax::Generic& parameter, const Arguments& arguments);
  Binding setting(const syntax::Generic& parameter, const std::string& text, bool is_type);
  Binding launch_argument(const syntax::Parameter& parameter);
  void declare_sizes(const syntax::Expr& expr, std::vector<std::string>& bound);
  void allow_zero(const syntax::Clause& clause);
  void buffer_shape(const syntax::Parameter& parameter);
  void clauses(const syntax::Signature& signature);
  void precondition(const syntax::Expr& expr);

  Workspace& workspace_;
  ir::Kernel kernel_;
  Budget budget_{workspace_.nodes};
  CallStack calls_;
  Errors errors_{workspace_, budget_, calls_};
  Describer describer_{workspace_, kernel_};
  Scopes scopes_{workspace_, describer_, calls_};
  Typing types_;
  Ranges ranges_{kernel_};
  Output out_{kernel_, budget_, types_, ranges_};
  std::map<const syntax::Stmt*, std::optional<Binding>> constants_;  // empty while being evaluated
  ir::Span last_mbarriers_;                   // the declaration whose barrier may serve the next one too
  std::map<ir::SymbolId, ir::Expr> carried_;  // into the outermost `old`: what each stand-in is for
};

}  // namespace kv::frontend
