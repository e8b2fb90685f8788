// Translates one kernel by running it symbolically: calls are inlined, and constants and pointers are worked out.
//
// A pass starts from hopeful guesses, such as that a variable never changes. An access that contradicts one corrects
// it, and passes repeat until one corrects nothing. Only that pass's text counts.
#pragma once

#include <deque>
#include <functional>

#include "language/cuda_import/instances.hpp"
#include "language/cuda_import/values.hpp"

namespace kv::cuda_import {

class Translator {
 public:
  // Throws InputError.
  Translator(Unit& unit, const Instance& instance, const std::map<std::string, std::string>& constants,
             const ir::Target& target, const Options& options);

  // Sets the text and the caveats. Throws Unsupported or InputError.
  void translate(Kernel& kernel);

 private:
  using Lines = std::vector<std::string>;
  using Action = std::function<void()>;
  enum class Use { Discard, Read, Locate };

  // A function, loop or switch that statements can leave. The kernel language can leave only a loop, so the others
  // set a flag and skip the rest.
  struct Exit {
    enum class Kind { Kernel, Function, Loop, Switch };
    Kind kind;
    int depth = 0, loops = 0;
    int jumps = 0;
    std::string flag;
    bool tested = false;
    bool has_break = false;
    std::optional<SetCells> set;  // at every jump
    Action before_continue;
    Node condition;
  };

  struct Frame {
    Node function;
    std::string path;  // the calls that lead here
    std::map<int, Value> variables;
    std::optional<Value> self;
    bool is_builtin = false;
    bool copies_captures = false;
    CType result_type;
    Object* result_object = nullptr;
    std::optional<Value> result;
  };

  // Makes a node the place of what is written, unless the node is in the prelude.
  class At {
   public:
    At(Translator& translator, const Node& node);
    At(const At&) = delete;
    At& operator=(const At&) = delete;
    ~At();

   private:
    Translator& translator_;
    ir::Span outer_;
  };

  // writing.cpp
  [[noreturn]] void refuse(std::string construct) const;
  [[noreturn]] void refuse_size(const std::string& limit);
  std::string fresh(const std::string& stem);
  std::string lasting_name(const std::string& stem);
  void emit(const std::string& line);
  void append(const Lines& lines);
  Lines capture(const Action& action);
  Lines nested(const Action& action);
  void block(const std::string& head, const Lines& body, const Lines& otherwise = {});
  Scalar located(Scalar number) const;
  Scalar bind(const Scalar& number, const std::string& stem);
  Scalar pin(const Scalar& number, const std::string& stem = "t");
  Value pin(Value value, const std::string& stem = "t");
  Value bind(Value value, const std::string& stem);
  void discard(const Value& value);
  std::vector<Value> in_order(const std::vector<std::function<Value()>>& steps);
  template <class T>
  void learn(T& fact, const T& value) {
    if (fact != value) repeat_ = true;
    fact = value;
  }

  // kernel.cpp
  void run_pass();
  Value parameter(const CType& type, const std::string& name);
  Value launch_variable(const std::string& name, const CType& type);
  std::vector<std::string> launch_clause(const std::vector<int64_t>& option, const std::vector<Words>& stated) const;
  std::vector<std::string> drafted_clause(const std::string& index, const std::string& extent) const;
  void keep_tails_of_outputs();
  std::string cell_count(const Object& object, const Extents& extents) const;
  std::string buffer_declaration(const Object& buffer, Caveats& caveats) const;
  Lines slot_declarations(Caveats& caveats) const;
  void assemble_text(Kernel& kernel);

  // objects.cpp
  Object& object_for(const Node& node, std::string_view role);
  Object& memory(const std::string& key, Object::Space space, const std::string& name, const CType& type);
  Value declare(Object& object, const CType& type, const std::string& name, const Value& initial);
  void declare_part(Object& object, Part& part, const Value& initial);
  void declare_pointer(Object& object, const std::string& name, const Address& initial);
  Value declare_variable(const Node& variable, const Value& initial);
  void end_variables(size_t first);
  Value function_place(const Node& function);
  Value temporary(const Node& node, const Value& value);
  Value look_up(const Node& declaration);
  Value static_variable(const Node& declaration);
  Value zero(const CType& type);
  Node member_initializer(const Node& field) const;
  void fill_with_garbage(const Part& part, const std::vector<int64_t>& shape);
  Value default_constructed(const CType& type);
  Value default_value(const CType& type, bool zeroed);
  Value initial_value(const CType& type, const Node& initializer);
  void take_initializers(const CType& type, std::deque<Node>& items, std::vector<Value>& leaves);
  void take_initializer(const CType& type, std::deque<Node>& items, std::vector<Value>& leaves);
  Scalar arbitrary(ir::Type type);

  // memory.cpp
  Value read(const Value& value);
  Value load_leaf(const Address& address, const Leaf& leaf);
  Value load(const Value& place);
  void store(const Value& place, const Value& value);
  Part* part_at(Object& object, const Address& address, int64_t bytes);
  void merge(Object& object);
  void choose_cell(Part& part, ir::Type type);
  std::string cell_text(Part& part, const Address& address, int64_t width = 1);
  void require_aligned(const Address& address, int64_t bytes);
  void use_byte_cells(const Address& address);
  bool is_vector_access(const Value& place, const std::vector<Leaf>& leaves);
  void for_each_base(const Address& address, const std::function<void(Object&, const Address&)>& access);
  Scalar load_number(const Address& address, ir::Type type);
  Scalar load_from(Object& object, const Address& address, ir::Type type);
  void store_number(const Address& address, const Scalar& number);
  void store_to(Object& object, const Address& address, const Scalar& number);
  Part& pointer_part(const Address& address);
  Address load_pointer(Part& part);
  void store_pointer(Part& part, const Address& address);
  void admit(Part& part, const Address& address);
  static Scalar selector_of(const Address& address);
  Scalar is_null(const Address& address);
  void require_set(Part& part, const Scalar& index);
  void note_set(Part& part, const Scalar& index);
  Scalar atomic(const std::string& function, const Value& pointer, const std::vector<Scalar>& operands);

  // expressions.cpp
  Value evaluate(const Node& node, Use use = Use::Read);
  Value evaluate_kind(const Node& node, Use use);
  Scalar number(const Node& node);
  Scalar number_of(const Value& value) const;
  Scalar truth(const Value& value);
  Value constant(const Node& node);
  Value converted(const Value& value, const CType& type);
  Value implicit_cast(const Node& node, Use use);
  Value explicit_cast(const Node& node, Use use);
  void note_reinterpreted(const Value& from, const CType& to);
  const Value& self() const;
  Value as_base(const Value& place, const CType& base) const;
  Value member(const Node& node);
  Value subscript(const Node& node);
  Value unary_operation(const Node& node, Use use);
  Value binary_operation(const Node& node, Use use);
  Value arithmetic(const std::string& op, const Value& a, const Value& b);
  Value short_circuit(const std::string& op, const Node& left, const Node& right);
  Value assign(const Value& place, Value value, Use use);
  Value update(const Node& target, const std::string& op, const std::function<Value()>& operand, Use use,
               bool gives_old);
  Value conditional(const Node& node, Use use);

  // calls.cpp
  Value call(const Node& node, Use use);
  Value argument(const Node& node, const Node& callee, size_t index);
  Value referent(const Node& initializer);
  Value construct(const Node& node, const Node& constructor);
  Value closure(const Node& node);
  void note_captured(const Node& variable);
  Node pointed_function(const Node& pointer);
  Value inline_call(const Node& node, const Node& callee, const std::optional<Value>& self, std::vector<Value> values);
  void initialise_members(const Node& constructor, const CType& type);
  Value load_constructed(const Value& place);
  Value intrinsic(const Node& node, const std::string& meaning);
  void state_condition(const Node& condition, const std::string& meaning);
  void add_precondition(const Scalar& condition);

  // collectives.cpp
  static bool is_collective(const std::string& meaning);
  Value collective(const std::string& meaning, const std::vector<Value>& values, const CType& type);
  std::vector<std::string> team_arguments(const Scalar& width, const Scalar& mask);
  bool has_whole_warps();

  // statements.cpp; each gives whether control can reach its end
  bool statement(const Node& node);
  bool statements(const std::vector<Node>& list, size_t first = 0);
  void declaration(const Node& node);
  bool if_statement(const Node& node);
  bool switch_statement(const Node& node);
  void return_statement(const Node& node);
  void break_or_continue(bool breaks);
  Exit& enter(Exit::Kind kind);
  void jump(Exit& exit);
  void leave(const Lines& body, bool falls);

  // loops.cpp
  bool for_statement(const Node& node);
  bool counted_loop(const Node& counter, const Node& condition, const Node& step, const Node& body);
  void range_loop(const Node& node);
  bool open_loop(const Node& condition, const Node& step, const Node& body, bool tests_first);
  bool loop(const std::function<std::string(Exit&)>& head_and_body, const Scalar* counter, int64_t step);
  bool is_loop_counter(const Node& target) const;

  Unit& unit_;
  const Instance& instance_;
  const ir::Target& target_;
  const Options& options_;
  Contract contract_;
  std::vector<std::string> grid_, block_;  // empty if nobody stated them

  // Kept from pass to pass.
  std::map<std::string, Object> objects_;
  std::vector<Object*> memories_;
  std::set<std::string> lasting_names_;
  std::map<std::string, std::string> parameter_names_;
  std::map<std::string, Integer> fixed_;  // parameters that a precondition gives one value
  std::string arbitrary_name_;

  bool repeat_ = false;
  Lines lines_, prologue_, preconditions_;
  std::vector<std::pair<std::string, const Object*>> parameters_;  // a scalar's text, or a buffer
  std::set<std::string> names_;
  std::map<std::string, int> copies_;  // how many names of each stem have been tried
  std::map<int, Value> statics_;
  std::deque<Frame> frames_;
  std::deque<Exit> exits_;
  std::vector<Object*> variables_in_scope_;
  std::optional<int> hint_start_;  // the last serial before the `__assume` or `__requires` that is being read
  SetCells set_;
  ir::Span here_;
  int depth_ = 0, loops_ = 0, serial_ = 0, nesting_ = 0, calls_ = 0;
  int64_t work_ = 0;
  bool in_condition_ = false, has_returned_ = false, has_fence_ = false;
};

SetCells intersection(const SetCells& a, const SetCells& b);

}  // namespace kv::cuda_import
