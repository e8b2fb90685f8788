// Which memory a kernel may reach: what is allocated, mapped and freed.
#include <llvm/IR/InstIterator.h>

#include "importer/host/cases.hpp"
#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

bool calls_through_pointer(const llvm::GlobalValue* named) {
  const auto* function = llvm::dyn_cast<llvm::Function>(named);
  return function != nullptr && llvm::any_of(llvm::instructions(*function), [](const llvm::Instruction& each) {
           const auto* site = llvm::dyn_cast<llvm::CallBase>(&each);
           return site != nullptr && site->isIndirectCall();
         });
}

// It keeps a deleter or a callable for later, and frees only when it fails.
bool constructs_holder(const FunctionName& name) {
  const llvm::StringRef type = llvm::StringRef(name.scope).split('<').first;
  return llvm::is_contained({"shared_ptr", "unique_ptr", "function"}, name.base) && type.ends_with("::" + name.base);
}

// Other functions of a library free only what they have allocated, unless they run the user's code.
bool may_let_go(const FunctionName& name) {
  return name.base.starts_with('~') ||
         llvm::is_contained({"reset", "operator=", "operator()", "clear", "erase", "pop_back", "resize"}, name.base);
}

bool is_device_allocator(llvm::StringRef name) {
  return llvm::is_contained({"cudaMalloc", "cudaMallocManaged", "cudaMallocAsync", "cudaMallocHost", "cudaHostAlloc",
                             "cudaMallocFromPoolAsync", "cuMemAlloc_v2", "cuMemAllocManaged", "cuMemAllocAsync",
                             "cuMemAllocHost_v2", "cuMemHostAlloc"},
                            name);
}

bool is_standard_new(llvm::StringRef name) {
  if (!name.consume_front("_Znwm") && !name.consume_front("_Znam")) return false;
  name.consume_front("St11align_val_t");
  return name.empty() || name == "RKSt9nothrow_t";
}

}  // namespace

// Gives nothing if the call may also wait for kernels, as one that is not followed may.
std::optional<Value> Executor::allocation_call(Frame& frame, llvm::CallBase& site, llvm::StringRef name,
                                               const std::vector<Value>& arguments, State& state) {
  name.consume_back("_ptsz");
  const size_t count = arguments.size();
  const auto on_heap = [&](Term bytes) {
    const Pointer made = values_.new_object(Object::Kind::Private, {frame.body.variable(site).name}, bytes);
    values_.object(made.object).is_hosts = true;
    return Value{made};
  };
  if (name == "malloc" || is_standard_new(name)) return on_heap(integer(frame, site.getArgOperand(0), false));
  if (llvm::is_contained({"calloc", "aligned_alloc", "memalign", "valloc"}, name)) return on_heap(nullptr);
  if (name == "posix_memalign" && count == 3) {
    memory_.store(state, arguments[0], 8, on_heap(nullptr));
  } else if (count >= 2 && is_device_allocator(name)) {
    allocate(arguments[0], values_.integer(arguments[1], 64), state);
  } else if (count >= 4 && (name == "cudaMallocPitch" || name == "cuMemAllocPitch_v2")) {
    const Term pitch = pitch_for(values_.integer(arguments[2], 64));
    memory_.store(state, arguments[1], 8, {Number{pitch}});
    const Term rows = algebra_.wrap(values_.integer(arguments[3], 64), ir::Type::U64);
    allocate(arguments[0], algebra_.arithmetic(ir::Op::Multiply, pitch, rows), state);
  } else if (count >= 2 && name == "cudaGetSymbolAddress") {
    memory_.store(state, arguments[0], 8, device_address(arguments[1]));
  } else if (count >= 2 && name == "cudaHostGetDevicePointer") {
    memory_.store(state, arguments[0], 8, arguments[1]);
  } else {
    if (count == 3 && name == "cudaHostRegister") map_for_kernels(arguments, state);
    if (name.starts_with(kBeginCapture)) first_captured_ = std::min(first_captured_, sightings_.size());
    if (name == "cudaGraphLaunch") doubt_captured(state);
    note_frees(name, arguments, state);
    return {};
  }
  return values_.unknown({"status"});
}

void Executor::allocate(const Value& result, Term bytes, State& state) {
  const auto* holder = result.as<Pointer>();
  const std::string held = holder ? values_.object(holder->object).variable.name : "";
  const Pointer made = values_.new_object(Object::Kind::Device, {held}, bytes);
  add_freed_flag(made.object);
  // Kernels decide what it holds.
  values_.origins().draw_numbers(values_.origins().every_part(values_.object(made.object).origin), Origins::kOwn);
  memory_.store(state, result, 8, {made});
}

// The device decides how far it pads each row, beyond aligning it.
Term Executor::pitch_for(Term width) {
  constexpr int kLeastAlignment = 32, kMostPadding = 1 << 10;
  const Term unit = algebra_.number(kLeastAlignment);
  const Term padding =
      algebra_.terms().unknown("padding", ir::Type::I32, true, Range{0, kMostPadding}, lifted::Basis::Given);
  const Term rounded = algebra_.add(algebra_.wrap(width, ir::Type::U64), algebra_.number(kLeastAlignment - 1));
  return algebra_.arithmetic(ir::Op::Multiply,
                             algebra_.add(algebra_.arithmetic(ir::Op::Divide, rounded, unit), padding), unit);
}

void Executor::note_frees(llvm::StringRef name, const std::vector<Value>& arguments, State& state) {
  if (frees_all(name)) {
    for (int id = 0; id < values_.object_count(); ++id) {
      if (values_.object(id).is_parameter) add_freed_flag(id);
      release(state, id, algebra_.truth(true));
      if (const int limit = values_.object(id).shared_limit; limit != 0)
        memory_.store(state, {Pointer{limit, algebra_.number(0)}}, 4, {Number{algebra_.number(0)}});
    }
    return;
  }
  const bool unmaps =
      llvm::is_contained({"cudaHostUnregister", "free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm"}, name);
  if (arguments.empty() || (!unmaps && !frees(name))) return;
  values_.for_each_pointer(arguments[0], [&](Term condition, const Pointer& freed) {
    if (!unmaps && freed.object != Pointer::kNull && values_.object(freed.object).kind == Object::Kind::Foreign) {
      add_freed_flag(freed.object);
      values_.origins().draw(note_lost_free(state), values_.object(freed.object).origin);
    }
    release(state, freed.object, condition);
  });
}

// It starts as zeros, and only the run itself writes it.
int Executor::hidden_object(int owner, const std::string& role) {
  const int made = values_.new_object(Object::Kind::Private, {values_.object(owner).variable.name + role}).object;
  values_.object(made).owner = owner;
  values_.object(made).starts_as_zeros = true;
  return made;
}

void Executor::add_freed_flag(int object) {
  Object& owner = values_.object(object);
  if (owner.freed_flag == 0) owner.freed_flag = hidden_object(object, "_is_freed");
}

// Gives the origin of what it frees. Only when all has run is it known which allocations that may be.
int Executor::note_lost_free(State& state) {
  for (int id = 0; id < values_.object_count(); ++id) {
    if (values_.object(id).kind != Object::Kind::Device) continue;
    memory_.store(state, {Pointer{values_.object(id).freed_flag, algebra_.number(1)}}, 1, {Number{algebra_.number(1)}});
  }
  return lost_frees_.emplace_back(values_.origins().fresh());
}

bool Executor::may_free(llvm::Function* callee, const std::vector<Value>& arguments) {
  if (!survey_.leads_to_free(callee) && !survey_.may_free_through_pointer()) return false;
  if (callee == nullptr) return true;
  const FunctionName& name = survey_.name(*callee);
  const Globals named = all_references_of(*callee);
  const bool is_to_free = name.base == "DeviceFree" || name.base.ends_with("free");  // as CUB's and Thrust's are
  if (survey_.is_own(*callee) || (!callee->isDeclaration() && (may_let_go(name) || is_to_free)))
    return survey_.leads_to_free(callee) || llvm::any_of(named, calls_through_pointer);
  if (constructs_holder(name)) return false;
  const auto is_users_free = [&](llvm::GlobalValue* each) {
    auto* function = llvm::dyn_cast<llvm::Function>(each);
    if (function == nullptr) return false;
    if (survey_.is_own(*function)) return survey_.leads_to_free(function);
    // As a container does when it drops an owner.
    return survey_.may_free_through_pointer() && may_let_go(survey_.name(*function)) &&
           llvm::any_of(all_references_of(*function), calls_through_pointer);
  };
  return llvm::any_of(named, is_users_free) || llvm::any_of(arguments, [&](const Value& argument) {
           const auto* pointer = argument.as<Pointer>();
           return pointer != nullptr && survey_.leads_to_free(values_.object(pointer->object).global);
         });
}

void Executor::note_unfollowed_frees(llvm::Function* callee, const std::vector<Value>& arguments, State& state) {
  if (!may_free(callee, arguments)) return;
  const Globals named = callee ? all_references_of(*callee) : Globals{};
  std::vector<int> given;
  const int freed = note_lost_free(state);
  for (const Value& argument : arguments) {
    collect_objects(argument, given);
    values_.draw(freed, argument);
  }
  const bool is_own = callee && survey_.is_own(*callee);
  for (llvm::GlobalValue* each : named) {
    if (is_own && llvm::isa<llvm::GlobalVariable>(each)) given.push_back(values_.global(*each).object);
    for (int id = 0; frees_all(each->getName()) && id < values_.object_count(); ++id) {
      if (values_.object(id).kind == Object::Kind::Device) given.push_back(id);
    }
  }
  Origins& origins = values_.origins();
  memory_.walk(state, given, [&](int id) {
    origins.draw(freed, values_.object(id).origin);
    origins.draw(freed, origins.contents(values_.object(id).origin));
  });
}

void Executor::release(State& state, int object, Term condition) {
  const Value flag{Pointer{values_.object(object).freed_flag, algebra_.number(0)}};
  if (flag.as<Pointer>()->object == 0) return;
  memory_.store(state, flag, 1, values_.choice(condition, {Number{algebra_.number(1)}}, memory_.load(state, flag, 1)));
}

// A launch that was captured runs again, with the memory that is left.
void Executor::doubt_captured(const State& state) {
  for (size_t i = first_captured_; i < sightings_.size(); ++i) {
    for (auto& entry : sightings_[i].second.pointers) {
      PassedPointer& then = entry.second;
      for (const int id : choices_of(then.object)) {
        const PassedPointer now = passed_pointer(state, {Pointer{id, algebra_.number(0)}});
        then.lost_frees = std::max(then.lost_frees, now.lost_frees);
        if (!now.freed->equals(0)) then.most_bytes = 0;
      }
    }
  }
}

// An object counts as mapped only as far as every registration of it reaches from its start.
void Executor::map_for_kernels(const std::vector<Value>& arguments, State& state) {
  constexpr int kReadOnly = 8;  // cudaHostRegisterReadOnly
  const Term length = values_.integer(arguments[1], 64), flags = values_.integer(arguments[2], 32);
  values_.for_each_pointer(arguments[0], [&](Term condition, const Pointer& each) {
    if (each.object == Pointer::kNull) return;
    Object& object = values_.object(each.object);
    const Integer least = std::clamp<Integer>(algebra_.range(length).low, 0, INT64_MAX);
    int64_t bytes =
        object.bytes && unwrapped(object.bytes->plain, 64) == unwrapped(length->plain, 64) ? INT64_MAX : least.get_si();
    if (!each.offset->equals(0) || !flags->is_constant() || (flags->value & kReadOnly) != 0) bytes = 0;
    object.mapped_bytes = object.freed_flag == 0 ? bytes : std::min(object.mapped_bytes, bytes);
    add_freed_flag(each.object);
    const Value flag{Pointer{object.freed_flag, algebra_.number(0)}};
    memory_.store(state, flag, 1,
                  values_.choice(condition, {Number{algebra_.number(0)}}, memory_.load(state, flag, 1)));
  });
}

// The host's own address of a variable of the device leads a kernel nowhere, so this is another object.
Value Executor::device_address(const Value& symbol) {
  if (const auto* chosen = symbol.as<Choice>()) {
    const Value then = device_address(*chosen->then);
    return values_.choice(chosen->condition, then, device_address(*chosen->otherwise));
  }
  const Pointer shadow = values_.pointer(symbol);
  Object& variable = values_.object(shadow.object);
  const auto* declared = llvm::dyn_cast_or_null<llvm::GlobalVariable>(variable.global);
  if (declared == nullptr || has_own_value(*declared) || variable.mapped_bytes > 0) return symbol;
  if (variable.on_device == 0) {
    variable.on_device = values_.new_object(Object::Kind::Global, variable.variable).object;
    if (!maps_.empty() && variable.map_copy == 0)
      variable.map_copy = values_.new_object(Object::Kind::Private, variable.variable).object;
    Object& twin = values_.object(variable.on_device);
    twin.global = variable.global;
    twin.origin = variable.origin;
    twin.map_copy = variable.map_copy;
    twin.mapped_bytes = INT64_MAX;
  }
  return {Pointer{variable.on_device, shadow.offset}};
}

}  // namespace kv::importer::host
