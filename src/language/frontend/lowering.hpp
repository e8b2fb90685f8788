// Lowers one kernel: resolves names, checks types and inlines helpers, in one walk over the syntax tree.
// The class is spread over the files named in its sections.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "language/frontend/build.hpp"
#include "language/frontend/workspace.hpp"

namespace kv::frontend {

// Abandons the statement or clause being lowered. It has no message if it only follows from an earlier one.
struct Failure {
  InputError error;
  bool of_configuration = false;  // other arguments or another target could avoid it, so dead code may hold it
};

[[noreturn]] void fail(const ir::Span& span, std::string message, std::string hint = "");
[[noreturn]] void fail_configuration(const ir::Span& span, std::string message, std::string hint = "");
[[noreturn]] void fail_named(const syntax::Expr& argument);

std::optional<ir::Type> find_scalar_type(std::string_view name);

struct Value {
  ir::Expr expr;  // of an array, only the type counts
  // Built from literals, so that its context decides the type. Until then it is Exact or F64.
  bool flexible = false;
  bool temporary = false;  // a whole local that nothing else names, so that a `let` may take it over
  std::optional<ir::Place> array;
  std::vector<int64_t> shape;
  std::optional<ir::Type> written;  // of a specification's integer: the type that it would have in code, if any

  ir::Type type() const { return expr.type; }
};

struct Binding {
  enum class Kind {
    Value,    // value
    Storage,  // the part of `symbol` that `indices` leads to
    Type,     // type
    Broken,   // its declaration has an error
  };
  Kind kind = Kind::Broken;
  Value value;
  ir::SymbolId symbol = -1;
  std::vector<ir::Expr> indices;
  ir::Type type = ir::Type::I32;
  std::string_view read_only;  // why it cannot be written; empty if it can
  std::string_view keyword;    // how it was declared
  ir::Span span;
  bool at_launch = false;  // it was declared inside `old`
};

// Compile-time parameters by name: each a Value or a Type.
using Arguments = std::map<std::string, Binding>;

// Sets a variable until the end of the C++ scope.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

class Lowering {
 public:
  explicit Lowering(Workspace& workspace) : workspace_(workspace) {}

  // An object does one of these, once. Errors go to the workspace, and then there is no kernel.
  // `arguments` replace the defaults; so do the workspace's settings, for the parameters that `arguments` lacks.
  std::optional<ir::Kernel> lower(const syntax::Kernel& source, const Arguments& arguments = {});
  std::optional<program::Program> lower(const syntax::Program& source);
  void check(const syntax::Function& function);
  void check(const std::vector<syntax::Stmt>& constants);

 private:
  using Stmts = std::vector<ir::Stmt>;

  // All but Code are specifications, which compute in exact integers.
  enum class Context { Code, Assertion, Geometry, Precondition, Postcondition };
  enum class Use { Read, Write };

  struct View {
    ir::SymbolId slot;
    syntax::Name name;
  };

  // Becomes the innermost scope for as long as it lives.
  struct Scope {
    Scope(Lowering& owner, Scope* outer)
        : parent(outer), current(owner.scope_, this), views(owner.views_, owner.views_) {}
    explicit Scope(Lowering& owner) : Scope(owner, owner.scope_) {}
    Scope* parent;
    std::map<std::string, Binding> names;
    Override<Scope*> current;
    Override<std::vector<View>> views;
  };

  // The helper being inlined, or the kernel.
  struct Frame {
    const syntax::Function* function = nullptr;
    std::optional<ir::Place> result;
    ir::Span call;
    int loops = 0;
  };

  struct DeclaredType {
    ir::Type element = ir::Type::I32;
    std::optional<ir::Fragment> fragment;
  };

  // names.cpp: scopes, symbols and errors.
  bool attempt(const std::function<void()>& step);
  [[nodiscard]] Override<int> descend(const ir::Span& span);
  void charge(int64_t nodes, const ir::Span& span);
  void charge_copy(const ir::Expr& expr, const ir::Span& span);
  void bind(const syntax::Name& name, std::string_view keyword, Binding binding);
  void bind_or_break(const syntax::Name& name, std::string_view keyword, const std::function<Binding()>& make_binding);
  const Binding* find_local(const std::string& name) const;
  std::optional<Item> find_item(const syntax::Name& name) const;
  const Binding* find(const syntax::Name& name);
  const Binding& top_level_constant(const syntax::Stmt& declaration, const ir::Span& use);
  [[noreturn]] void fail_unknown(const syntax::Name& name, std::vector<std::string> builtins) const;
  std::optional<ir::Type> find_type(const syntax::Name& name);
  ir::Type scalar_type(const syntax::Name& name);
  void describe(const syntax::Name& name, const Binding& binding);
  void describe(const syntax::Name& name, const syntax::Function& function);
  std::string type_text(const Binding& storage) const;
  std::string type_text(const Value& value) const;
  ir::SymbolId add_symbol(ir::Symbol symbol);
  ir::Symbol& symbol(ir::SymbolId id) { return kernel_.symbols[id]; }
  void need_target(int version, std::string_view feature, const ir::Span& span) const;

  // typing.cpp: the rules for scalars.
  bool exact() const { return context_ != Context::Code; }
  ir::Expr adapt(ir::Expr flexible, ir::Type type);
  ir::Expr coerce(Value value, ir::Type type);
  ir::Expr settle(Value value);
  ir::Expr integer(Value value, std::string_view role);
  ir::Expr lift(ir::Expr expr) const;
  Value lifted(ir::Expr expr) const;
  Value declared_as(Value value, ir::Type type);
  ir::Type computed_type(ir::Type type) const;
  void unify(std::span<Value> values, const syntax::Expr& whole);
  Value combine(ir::Op op, std::vector<Value> operands, const ir::Span& span);
  Value binary(const syntax::Expr& expr, Value left, Value right);
  Value cast(Value value, ir::Type type, const ir::Span& span);

  // expressions.cpp
  Value value(const syntax::Expr& expr);
  Value scalar(const syntax::Expr& expr);
  std::vector<Value> scalars(std::span<const syntax::Expr> exprs);
  ir::Expr condition(const syntax::Expr& expr);
  ir::Expr specification(const syntax::Expr& expr, Context context, ir::Type type);
  int64_t constant_in(const syntax::Expr& expr, int64_t lowest, int64_t highest, std::string_view role);
  Value name_value(const syntax::Expr& expr);
  Value stored_value(const syntax::Expr& expr);
  Value coordinate(const syntax::Expr& expr);
  ir::Expr block_extent(int axis, const ir::Span& span);
  Value unary(const syntax::Expr& expr);
  Value logical(const syntax::Expr& expr);
  Value select(const syntax::Expr& expr);
  Value quantifier(const syntax::Expr& expr);

  // places.cpp: storage, and the statements that hold values in order.
  Binding reference(const syntax::Expr& expr);
  ir::Place place(const syntax::Expr& expr, Use use);
  void check_access(const Binding& storage, const syntax::Name& name, Use use);
  std::vector<int64_t> shape_of(const ir::Place& place, const syntax::Expr& expr);
  std::vector<ir::Expr> constant_shape(const syntax::Type& type, int64_t most_elements);
  ir::Expr read(const ir::Place& place);
  Value local_value(ir::SymbolId id, const ir::Span& span);
  ir::Place declare(ir::Symbol local, ir::Expr fill, const ir::Span& span);
  ir::Place hold(Value value, const syntax::Name& name, const ir::Span& span);
  void store(ir::Place target, const std::vector<int64_t>& shape, Value value, const ir::Span& span);
  ir::Expr frozen(ir::Expr expr, const std::string& name);
  Stmts collect(const std::function<void()>& step);
  void emit(ir::Stmt stmt);
  void protect(Value& value, size_t position);
  void protect(std::vector<ir::Expr>& exprs, size_t position);
  bool disturbed(const ir::Expr& expr, size_t position) const;
  bool reads_memory(const ir::Expr& expr) const;

  // builtins.cpp
  static std::vector<std::string> builtin_names();
  static void need_arity(const syntax::Expr& call, size_t count);
  void need_code(const syntax::Expr& call) const;
  std::optional<Value> call(const syntax::Expr& expr, bool wants_value);
  Value arithmetic_call(const syntax::Expr& expr, ir::Op op);
  Value math_call(const syntax::Expr& expr, size_t function);
  Value bitcast(const syntax::Expr& expr);
  ir::Expr machine_operand(Value value);
  std::optional<Value> atomic(const syntax::Expr& expr, ir::Mode mode, bool wants_value);

  // collectives.cpp
  ir::Stmt warp_statement(const syntax::Name& callee, std::span<const syntax::Expr> args, ir::Mode mode);
  Value warp_call(const syntax::Expr& expr, ir::Mode mode);
  Value block_vote(const syntax::Expr& expr, ir::Mode mode);
  Value result_of(ir::Stmt stmt, const std::string& name, ir::Type type);

  // tensor_cores.cpp
  DeclaredType declared_type(const syntax::Type& type);
  ir::Fragment fragment_at(const ir::Place& place, const syntax::Expr& expr);
  std::vector<ir::Place> places(std::span<const syntax::Expr> exprs);
  void tile_call(const syntax::Expr& expr, bool loads);
  void load_matrix(const syntax::Expr& expr, ir::Mode mode);
  void mma(const syntax::Expr& expr);

  // helpers.cpp
  std::optional<Value> inline_call(const syntax::Expr& call, const syntax::Function& function);
  Binding argument(const syntax::Expr& expr, const syntax::Parameter& parameter);
  void isolate(const syntax::Expr& expr, Binding& argument, size_t position, bool aliased);
  void bind_parameters(const syntax::Expr& call, const syntax::Function& function, std::vector<Binding> arguments);
  void bind_array(const syntax::Parameter& parameter, Binding argument, const ir::Span& span);
  void match_extent(const syntax::Expr& wanted, const Binding& storage, size_t dimension, const ir::Span& span);
  std::optional<Value> inline_body(const syntax::Function& function, const ir::Span& span);
  Value specified_result(std::span<const syntax::Stmt> body, ir::Type type);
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
  Binding allocate(const syntax::Stmt& stmt);
  Binding whole_slot(const syntax::Expr& expr, std::string_view keyword);
  Binding materialize(const syntax::Stmt& stmt);
  void free_slot(const syntax::Stmt& stmt);
  void cooperative_load(const syntax::Stmt& stmt);
  ir::Expr extent_of(ir::SymbolId memory, size_t dimension, const ir::Span& span);
  void copy_async(const syntax::Stmt& stmt);

  // programs.cpp: here kernel_ is the program's frame.
  using Instances = std::vector<std::pair<const syntax::Kernel*, Arguments>>;  // as Program::kernels
  void temporary(const syntax::Name& name, const syntax::Type& type, program::Program& result);
  size_t instance(const syntax::ProgramStep& step, const syntax::Kernel& source, program::Program& result,
                  Instances& instances);
  void launch(const syntax::ProgramStep& step, program::Program& result, Instances& instances);
  ir::SymbolId launched_buffer(const syntax::Expr& expr, const ir::Kernel& callee, const ir::Symbol& parameter);
  ir::Expr launched_value(const syntax::Expr& expr, ir::Type type);

  // contract.cpp
  void parameters(const syntax::Signature& signature, const Arguments& arguments);
  Binding generic(const syntax::Generic& parameter, const Arguments& arguments);
  Binding setting(const syntax::Generic& parameter, const std::string& text, bool is_type);
  Binding launch_argument(const syntax::Parameter& parameter);
  void declare_sizes(const syntax::Expr& expr, std::vector<std::string>& bound);
  void buffer_shape(const syntax::Parameter& parameter);
  void clauses(const syntax::Signature& signature);
  void precondition(const syntax::Expr& expr);

  Workspace& workspace_;
  ir::Kernel kernel_;
  Stmts* out_ = &kernel_.body;
  Scope* scope_ = nullptr;
  Context context_ = Context::Code;
  Frame frame_;
  std::vector<const syntax::Function*> calls_;
  std::vector<View> views_;
  std::map<const syntax::Stmt*, std::optional<Binding>> constants_;  // empty while being evaluated
  bool dead_ = false;                                                // the code can never run
  bool at_launch_ = false;                                           // inside `old`
  bool failed_ = false;
  int failures_ = 0;  // with those that dead code keeps quiet
  int depth_ = 0, slots_ = 0;
  int64_t nodes_ = 0;
};

inline Binding value_binding(Value value) { return {.kind = Binding::Kind::Value, .value = std::move(value)}; }
inline Binding type_binding(ir::Type type) { return {.kind = Binding::Kind::Type, .type = type}; }
inline Binding storage_binding(ir::SymbolId symbol, std::string_view read_only = {}) {
  return {.kind = Binding::Kind::Storage, .symbol = symbol, .read_only = read_only};
}

std::string constant_text(const Value& value);
std::string counted(size_t count, std::string_view one, std::string_view many);

}  // namespace kv::frontend
