// One pass over a prepared kernel. specs/import.md says what each translation means.
#pragma once

#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

#include "importer/lift/objects.hpp"
#include "importer/lift/structure.hpp"
#include "importer/lift/writer.hpp"
#include "importer/prepare/layout.hpp"
#include "importer/prepare/lifetimes.hpp"
#include "importer/prepare/prepare.hpp"
#include "importer/support/primitives.hpp"

namespace kv::importer {

// An object and an exact offset in bytes: `constant` plus each index times its scale.
struct Address {
  struct Term {
    ir::Expr index;  // i64
    int64_t scale = 1;
    int64_t extent = 0;  // if it is a subscript that the access comes straight from, that of its dimension
    std::string array;
    bool is_settled = false;  // it chose the array that a window is on, so arithmetic after it changes nothing
  };
  // An array inside the object that the pointer may not leave.
  struct Window {
    ir::Expr start;  // i64, in bytes
    int64_t bytes = 0, element = 1;
    std::string name;
    bool is_subscripted = false;  // nothing but subscripts has moved the pointer since
  };
  std::set<ObjectId> targets;
  ir::Expr selector;  // i32: which of several it is
  std::vector<Term> terms;
  int64_t constant = 0;
  bool wraps = false;  // it has been a 32-bit integer, so the offset counts modulo 2^32
  std::optional<Window> window;
  std::vector<Window> outer_windows;    // that it was in before a cast led to another array
  std::optional<Window> member_window;  // the innermost that is a member, and so bounds a tile of several rows too
  Forms forms = {.generic = true};
  Stretch member;                       // of a struct in shared memory: the array that it comes from, or empty
  std::optional<int64_t> absorbed = 0;  // the constants that have gone into its terms, if they are known

  int64_t stride() const;
  Forms known_forms() const { return targets == std::set{kNull} ? Forms{} : forms; }
};

// A value is its bytes in a row, in whatever pieces they came. They change type only when something computes with them.
// A piece's expressions cannot fault, and keep their meaning as long as the value does.
struct Piece {
  ir::Expr number;  // for an address, only its type counts
  std::optional<Address> address;
  std::optional<ir::Expr> is_set;  // if it may be a local's lack of a value
  size_t local = 0;                // that local
  ObjectId buffer = kNull;         // the one that it was loaded from

  int64_t bytes() const { return ir::bytes(number.type); }
};
using Value = std::vector<Piece>;

class Lifter {
 public:
  Lifter(const Prepared& prepared, const Structure& structure, const lifted::Request& request, Places& places,
         Facts& facts, lifted::Kernel& result);

  // The result counts only if no fact has changed. Throws Unsupported.
  void run();

 private:
  using Expr = ir::Expr;
  using Type = ir::Type;
  using Cells = std::map<ObjectId, std::set<int64_t>>;

  struct Access {
    ObjectId object = kNull;
    Address address;
    int64_t bytes = 0, alignment = 1;
  };

  // lifter.cpp
  [[noreturn]] void refuse(std::string construct) const;
  void locate(const llvm::Instruction& instruction);
  void instruction(const llvm::Instruction& each);
  Value result_of(const llvm::Instruction& each);
  Value call(const llvm::CallInst& site);
  Value primitive(Primitive which, const llvm::CallInst& site);
  int64_t known(const llvm::CallInst& site, unsigned position);
  void demand(Expr condition, const std::string& name, const std::string& remark = "");
  void remark(Property property, std::string message);

  // symbols.cpp
  void add_arguments();
  ir::SymbolId add_origin(ir::Symbol symbol, lifted::Origin origin);
  ObjectId object_of(const llvm::GlobalVariable& variable);
  ObjectId object_of(const llvm::AllocaInst& local);
  ir::SymbolId symbol_of(ObjectId id);
  ir::SymbolId flags_of(ObjectId id);
  Expr extra_argument(lifted::Origin::Kind kind, ObjectId id);
  Expr unset_value(size_t local, Type type);
  int64_t static_shared_bytes();
  void size_dynamic_shared();
  int64_t certain_alignment(const Object& variable);
  void check_declared_alignments(const ir::Kernel& kernel);

  // control.cpp
  void steps(const std::vector<Step>& list);
  void choice(const Step& step);
  void edge(const llvm::BasicBlock& from, const llvm::BasicBlock& to);
  ir::SymbolId flag(const llvm::BasicBlock* target);

  // merges.cpp
  using Assignments = std::vector<std::pair<ir::SymbolId, Expr>>;
  ir::SymbolId merge_variable(const llvm::Value& owner, size_t leaf, std::string_view role, Type type);
  Assignments merge(const llvm::Value& owner, const Value& value);
  void merge_address(const llvm::Value& owner, size_t leaf, const Address& address, Assignments& assignments);
  void assign_together(Assignments assignments);
  Value merged(const llvm::Value& owner);
  Value select(const llvm::SelectInst& choice);

  // values.cpp
  Type type_of(const llvm::Type* type, bool is_signed = true) const;
  std::vector<Type> piece_types(llvm::Type* type) const;
  Value value(const llvm::Value* source);
  Value constant(const llvm::Constant& source);
  Value slice(const Value& whole, int64_t byte, int64_t bytes);
  Value with_part(const Value& whole, int64_t byte, const Value& part);
  Piece checked(Piece piece);
  Expr bits(const Value& value, Type type);  // without a check that it is set
  Expr number(const Value& value, Type type);
  Expr number(const llvm::Value* source, Type type) { return number(value(source), type); }
  Expr number(const llvm::Value* source);  // an integer keeps the sign that it has
  Expr arbitrary(Type type);
  Value arbitrary(llvm::Type* type);

  // arithmetic.cpp
  Value binary(const llvm::Operator& operation);
  Expr integer_operation(unsigned opcode, bool may_wrap, Expr a, Expr b);
  Expr comparison(const llvm::CmpInst& test);
  Expr float_comparison(llvm::CmpInst::Predicate predicate, const Expr& a, const Expr& b);
  Value conversion(const llvm::Operator& operation);
  Expr intrinsic(const llvm::CallInst& site);

  // addresses.cpp
  static Value pointer(Address address, Type type = Type::U64);
  Address address(const Value& value);
  Address address(const llvm::Value* source) { return address(value(source)); }
  Address unchecked_address(const Value& value);
  Address step(const llvm::GEPOperator& operation);
  Expr offset(const Address& address, int64_t unit = 1);
  Address unwrapped(Address address);
  Expr by_target(const Address& address, const std::function<Expr(ObjectId)>& value_for);
  Expr is_in_space(const Address& address, int64_t space);
  void demand_space(Address address, int64_t space);
  Expr is_in_form(const Address& address, bool is_converted);
  Expr is_inside(const Address& address);
  Expr as_number(const Address& address);
  std::optional<Value> address_arithmetic(const llvm::Operator& operation);
  Expr address_comparison(llvm::CmpInst::Predicate predicate, const Address& a, const Address& b);
  Expr kept_form(ObjectId holder, const Address& address);
  Address from_kept_form(ObjectId holder, Expr kept);

  // cells.cpp
  void for_each_target(const Address& address, const std::function<void(ObjectId)>& use);
  Value from_each_target(const llvm::Instruction& owner, const Address& address,
                         const std::function<Value(ObjectId)>& use);
  void note_write(ObjectId id);
  std::vector<Expr> indices(const Access& access);
  std::optional<std::vector<Expr>> subscripts(const Access& access);
  void check_alignment(const Address& address, int64_t bytes);
  Expr flat_index(const Access& access);
  void check_window(const Address::Window& window, const Expr& byte);
  void check_bounds(const std::string& array, int64_t extent, Expr index);
  std::vector<Expr> advanced(std::vector<Expr> indices, int64_t cells) const;

  // accesses.cpp
  int64_t vector_width(const Access& access);
  void need_alignment(ObjectId id, const Address& address, int64_t bytes);
  void note_access(const Access& access, llvm::Type* type);
  void note_atomic(const Access& access);
  void note_exclusive(Object& object);
  void check_plain_access(const Address& address);
  Value load(const llvm::LoadInst& load);
  Value with_pointers(const Access& access, const Value& loaded);
  Value load(const Access& access, llvm::Type* type);
  void store(const llvm::StoreInst& store);
  void store(const Access& access, llvm::Type* type, const Value& value);
  Value without_pointers(const Access& access, const Value& stored);
  void forget(const llvm::CallInst& mark);
  ir::SymbolId array_of(const Value& value, Type type);
  Value elements_of(ir::SymbolId array);

  // locals.cpp
  bool may_be_over(ObjectId id);
  ir::SymbolId life_of(ObjectId id);
  void refuse_earlier_life(ObjectId id);
  void refuse_outliving(ObjectId holder, ObjectId id);
  void note_local_alignment(const Access& access);
  std::optional<int64_t> common_step(ObjectId to, ObjectId from);
  std::set<std::optional<int64_t>> distances(ObjectId to, ObjectId from, const std::string& subject);
  void demand_apart(const llvm::CallInst& site);
  void demand_distinct(const llvm::CallInst& site);

  // atomics.cpp
  void fence(const llvm::FenceInst& fence);
  Value atomic(const llvm::Instruction& operation);

  // collectives.cpp
  Value collective(Primitive which, const llvm::CallInst& site);
  void converge();
  void copy_async(const llvm::CallInst& site);

  // tensor_cores.cpp
  Value tensor_core_operation(Primitive which, const llvm::CallInst& site);
  Value load_matrix(const llvm::CallInst& site);
  Value mma(const llvm::CallInst& site);
  ir::SymbolId fragment(ir::Fragment::Role role, int64_t m, Type type, ir::Mode layout, const llvm::Value* registers);
  Value registers_of(ir::SymbolId held);
  ir::Place tile_corner(ObjectId id, const Address& corner, Type type);
  void assume_rows_apart(const Expr& pitch, int64_t length);
  Value tile_operation(Primitive which, const llvm::CallInst& site);

  // parts.cpp
  std::optional<Stretch> confinement(ObjectId id, const Address& address, int64_t bytes);
  ObjectId data_part(ObjectId id, const Address& address);
  ir::Place mbarrier(const llvm::Value* operand);
  void check_dynamic_bytes(ObjectId whole, const Expr& end);
  bool has_holes(ObjectId id);
  void avoid_mbarriers(ObjectId id, const Expr& first, const Expr& bytes);
  void demand_bounds(const Expr& condition, const std::string& array, std::string fault);
  void describe_slot(ObjectId id, ir::Symbol& slot, lifted::Origin& origin);

  // pipelines.cpp
  Value pipeline_operation(Primitive which, const llvm::CallInst& site);
  void start_pipeline();
  void need_hopper(const std::string& construct, bool has_warpgroups = false);
  Expr placeholder(lifted::Origin::Kind kind, const lifted::ArgumentPosition& position, const std::string& name);
  Address operand_address(const llvm::Value* operand);
  Value arrive(const llvm::CallInst& site);
  void set_registers(const llvm::CallInst& site);

  // engines.cpp
  ir::Place engine_place(ObjectId id, const Address& address);
  void bulk_copy(const llvm::CallInst& site, bool has_map);
  ObjectId tensor_of(size_t map);
  ir::Place tile_operand(const llvm::Value* start, Type type, int64_t rows, bool is_transposed, uint64_t descriptor);
  ir::Place registers_operand(const llvm::Value* first, Type type, int64_t bytes, const Expr& reads, bool is_sum);
  void wgmma(const llvm::CallInst& site);
  void demand_set(ObjectId id, const ir::Place& registers, Expr reads);
  ir::SymbolId product_flags_of(ObjectId id);
  Expr is_set_by_product(ObjectId id, const Expr& index);

  const Prepared& prepared_;
  const Structure& structure_;
  const lifted::Request& request_;
  const llvm::DataLayout& layout_;
  Places& places_;
  Facts& facts_;
  lifted::Kernel& result_;

  Writer out_;
  Writer::Statements prologue_;
  const llvm::Instruction* current_ = nullptr;
  std::string name_;  // for what the current instruction gives
  std::vector<Value> arguments_;
  std::map<const llvm::Value*, Value> values_;
  std::map<ObjectId, ir::SymbolId> symbols_, set_flags_, product_flags_, lives_;
  std::map<std::pair<lifted::Origin::Kind, lifted::ArgumentPosition>, ir::SymbolId> placeholders_;
  std::map<ObjectId, Lifetime> lifetimes_;
  std::optional<llvm::DominatorTree> dominators_;  // made when first needed
  std::map<std::pair<lifted::Origin::Kind, ObjectId>, ir::SymbolId> extra_arguments_;
  std::map<std::pair<std::string, Type>, ir::SymbolId> unset_slots_;
  std::map<std::tuple<const llvm::Value*, size_t, std::string_view>, ir::SymbolId> merge_variables_;
  std::map<const llvm::BasicBlock*, ir::SymbolId> flags_;
  std::map<ObjectId, size_t> local_numbers_;
  Cells set_cells_;  // of local arrays: those that certainly have a value here
};

}  // namespace kv::importer
