// Runs host functions on unknowns, with paths merged where they meet, and records each launch on the way.
#pragma once

#include <llvm/IR/Instructions.h>

#include "importer/host/memory.hpp"
#include "importer/host/sequencing.hpp"
#include "importer/host/sighting.hpp"
#include "importer/support/map_source.hpp"

namespace kv::importer::host {

// A function that leads to a launch, and may be called where the run does not follow.
struct Escape {
  llvm::Function* function = nullptr;
  std::vector<const llvm::DILocation*> calls;
  std::string reason;
};

class Executor {
 public:
  Executor(Survey& survey, Algebra& algebra, Values& values)
      : survey_(survey), layout_(survey.module().getDataLayout()), algebra_(algebra), values_(values) {}

  // With free parameters, and memory of which nothing is known.
  void run_from(llvm::Function& root);
  void expose(llvm::GlobalValue& global);
  void expect_maps(const Stub& stub, std::vector<MapSource> maps) { maps_[stub.device_name] = std::move(maps); }

  bool has_entered(const llvm::Function& function) const { return entered_.contains(&function); }
  std::vector<Escape> take_escapes() { return std::exchange(escapes_, {}); }
  const std::vector<std::pair<const Stub*, Sighting>>& sightings() const { return sightings_; }
  // The origins of what is freed by a call that is not followed, or through a pointer that is not known.
  const std::vector<int>& lost_frees() const { return lost_frees_; }

 private:
  struct Abandoned {};

  struct Edge {
    enum class Kind { Jump, Return, Throw };
    Kind kind = Kind::Jump;
    llvm::BasicBlock* from = nullptr;
    llvm::BasicBlock* to = nullptr;
    State state;
    std::vector<Value> values;  // of the phis that it leads to, or the result
  };
  using Edges = std::vector<Edge>;

  struct Frame {
    llvm::Function& function;
    const Body& body;
    bool is_caught = false;  // a caller has a handler that may lead to a launch
    llvm::DenseMap<const llvm::Value*, Value> registers{0};
    std::vector<int> locals;
  };

  // What changes from one iteration of a loop to the next: a phi, or a run of bytes.
  struct Carried {
    enum class Change { None, Offset, Swap, Any };
    llvm::PHINode* phi = nullptr;
    int index = 0;  // of the phi, or of the object
    int64_t offset = 0, size = 0;
    Change change = Change::None;
    Integer step = 0;    // of an Offset
    size_t partner = 0;  // of a Swap
    int origin = 0;
  };

  struct Question {
    std::string what;
    bool is_of_vector = false;
    int subject = 0;      // a tensor's implementation, or the source of a vector's bytes
    int64_t version = 0;  // the epoch, or the offset of those bytes
    Term index = nullptr;
    auto operator<=>(const Question&) const = default;
  };

  // control.cpp
  Edges run_function(llvm::Function& function, State state, const std::vector<Value>& arguments, bool is_caught);
  Edges run_region(Frame& frame, const llvm::Loop* loop, Edge entry);
  Edges run_block(Frame& frame, Edge entry);
  Edges branches(Frame& frame, llvm::Instruction& terminator, const State& state);
  Edge jump(Frame& frame, llvm::BasicBlock& from, llvm::BasicBlock& to, State state);
  std::optional<State> narrowed(State state, Term condition);
  Edge merged(Edges edges);
  void settle(const State& state);
  bool is_tired() const;

  // loops.cpp
  Edges run_loop(Frame& frame, const llvm::Loop& loop, const Edge& entry);
  std::optional<Edge> take_back_edge(Edges& edges, const llvm::Loop& loop);
  std::optional<Edges> unrolled(Frame& frame, const llvm::Loop& loop, Edge entry);
  Edges generalised(Frame& frame, const llvm::Loop& loop, const Edge& entry);
  Edge any_iteration(Frame& frame, const llvm::Loop& loop, const Edge& entry, const std::vector<Carried>& carried);
  bool widen(std::vector<Carried>& carried, const Edge& start, const Edge& end, int older_objects);
  Value carried_value(const Carried& carried, const Edge& edge);
  void bound_counter(Frame& frame, const llvm::Loop& loop, llvm::PHINode& phi, const Value& first, const Value& now,
                     State& state);

  // instructions.cpp
  Value value_of(Frame& frame, llvm::Value* value);
  Term integer(Frame& frame, llvm::Value* value);
  Term integer(Frame& frame, llvm::Value* value, bool is_signed);
  int64_t size_of(llvm::Type* type) const;
  Value execute(Frame& frame, llvm::Instruction& instruction, State& state);
  Value unknown_result(Frame& frame, llvm::Instruction& instruction);
  Value exchange(Frame& frame, llvm::Instruction& instruction, State& state);
  Value aggregate_operation(Frame& frame, llvm::Instruction& instruction);
  Value element_address(Frame& frame, llvm::GetElementPtrInst& instruction);
  Value advanced(const Value& address, Term bytes);
  Term binary(Frame& frame, llvm::BinaryOperator& instruction);
  Term conversion(Frame& frame, llvm::CastInst& instruction);
  Term comparison(Frame& frame, llvm::ICmpInst& instruction);
  Term pointers_compared(llvm::CmpInst::Predicate predicate, const Value& a, const Value& b);
  Term ordered(llvm::CmpInst::Predicate predicate, Term a, Term b);

  // floats.cpp
  std::optional<Value> float_operation(Frame& frame, llvm::Instruction& instruction, State& state);
  std::optional<Value> folded(Frame& frame, llvm::Instruction& instruction);
  std::optional<Quotient> quotient(const Value& value);
  Term rounded(const Quotient& value, llvm::Instruction& conversion, State& state);

  // calls.cpp
  Edges call(Frame& frame, llvm::CallBase& site, State state);
  Edges call_target(Frame& frame, llvm::CallBase& site, llvm::Function* callee, State state, bool is_caught);
  void write_answer(const Value& address, int64_t bytes, State& state);
  const Unsequenced& unsequenced(llvm::Instruction& operation);
  void forget_unsequenced(Frame& frame, llvm::Instruction& operation, State& state);
  bool should_follow(llvm::Function& callee, const llvm::CallBase& site, const State& state,
                     const std::vector<Value>& arguments);
  Value opaque_call(Frame& frame, llvm::CallBase& site, llvm::Function* callee, const std::vector<Value>& arguments,
                    State& state);

  Variable result_name(Frame& frame, llvm::CallBase& site, llvm::Function* callee, const std::vector<Value>& arguments);

  // callers.cpp
  int parameter_origin(const llvm::Function& function, size_t position);
  void give_arguments(const llvm::Function& function, const llvm::CallBase& site, const std::vector<Value>& arguments);
  void give_anything(const llvm::Function& function, int source);
  void note_unfollowed_call(const llvm::CallBase& site, const llvm::Function* callee,
                            const std::vector<Value>& arguments, const State& state);
  void give_to_callbacks(const llvm::CallBase& site, const std::vector<Value>& arguments, const State& state);
  void note_abandoned(llvm::Function& root);

  // passing.cpp
  void pass_numbers(llvm::CallBase& site, llvm::Function* callee, const std::vector<Value>& arguments,
                    const Bytes& result, const State& state);
  void pass_pointers(llvm::CallBase& site, llvm::Function* callee, const std::vector<Value>& arguments,
                     const Bytes& result, const State& state);

  // library.cpp
  std::optional<Value> known_call(Frame& frame, llvm::CallBase& site, llvm::Function& callee,
                                  const std::vector<Value>& arguments, State& state);
  std::optional<Value> intrinsic(Frame& frame, llvm::CallBase& site, const std::vector<Value>& arguments, State& state);

  // queries.cpp
  Value answer(const Question& question, const std::string& owner);
  std::optional<Value> query(Frame& frame, llvm::CallBase& site, llvm::Function& callee,
                             const std::vector<Value>& arguments, State& state);

  // runtime.cpp
  std::optional<Value> runtime_call(llvm::CallBase& site, llvm::StringRef name, const std::vector<Value>& arguments,
                                    State& state);
  void set_attribute(const std::vector<Value>& arguments, State& state);
  std::vector<Value> extents_in(llvm::CallBase& site, const std::vector<Value>& arguments, size_t first, size_t end);
  void launch(const Value& kernel, const std::vector<Value>& configuration, const Value& arguments, State& state,
              bool is_cooperative = false);
  std::optional<Value> cluster_in(const Value& configuration, const State& state);
  void read_argument(Sighting& sighting, const State& state, const Value& address, llvm::Type* type,
                     lifted::ArgumentPosition position);
  void add_float_bits(const Value& value, unsigned bits, std::set<Term>& found);
  PassedPointer passed_pointer(const State& state, const Value& value);

  // allocations.cpp
  std::optional<Value> allocation_call(Frame& frame, llvm::CallBase& site, llvm::StringRef name,
                                       const std::vector<Value>& arguments, State& state);
  void allocate(const Value& result, Term bytes, State& state);
  Term pitch_for(Term width);
  void note_frees(llvm::StringRef name, const std::vector<Value>& arguments, State& state);
  int hidden_object(int owner, const std::string& role);
  void add_freed_flag(int object);
  int note_lost_free(State& state);
  bool may_free(llvm::Function* callee, const std::vector<Value>& arguments);
  void note_unfollowed_frees(llvm::Function* callee, const std::vector<Value>& arguments, State& state);
  void release(State& state, int object, Term condition);
  void doubt_captured(const State& state);
  void map_for_kernels(const std::vector<Value>& arguments, State& state);
  Value device_address(const Value& symbol);

  // tensor_maps.cpp
  bool makes_maps(llvm::Function& function);
  std::optional<Value> tensor_map_call(llvm::CallBase& site, llvm::StringRef name, const std::vector<Value>& arguments,
                                       State& state);
  Value encode_map(const std::vector<Value>& arguments, State& state);
  bool copy_maps(const Value& to, const Value& from, const Value& bytes, State& state);
  void read_maps(Sighting& sighting, const std::vector<MapSource>& maps, const Value& arguments, const State& state);
  void read_map(Sighting& sighting, int number, const Value& map, const State& state);

  Survey& survey_;
  const llvm::DataLayout& layout_;
  Algebra& algebra_;
  Values& values_;
  Memory memory_{algebra_, values_};
  const Pointer error_number_ = values_.new_object(Object::Kind::Global, {"errno"});

  std::vector<const llvm::Function*> active_;
  std::vector<const llvm::DILocation*> calls_;
  int steps_ = 0, first_step_of_root_ = 0;
  std::set<const llvm::Loop*> long_loops_;
  std::set<const llvm::Function*> entered_;
  std::map<Question, Value> answers_;
  std::map<std::pair<const llvm::Function*, size_t>, int> parameter_origins_;
  std::map<std::string, std::vector<MapSource>> maps_;  // by kernel
  std::map<const llvm::Function*, bool> making_maps_;
  std::set<lifted::ArgumentPosition> map_pointers_;  // of the launch that is being read

  std::vector<int> lost_frees_;
  size_t first_captured_ = SIZE_MAX;  // among the sightings
  std::map<const llvm::Instruction*, Unsequenced> unsequenced_;
  std::vector<Escape> escapes_;
  std::vector<std::pair<const Stub*, Sighting>> sightings_;
};

}  // namespace kv::importer::host
