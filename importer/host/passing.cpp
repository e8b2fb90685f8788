// Where a call that is not followed may put the pointers and numbers that it is given.

#include "importer/host/executor.hpp"
#include "importer/support/symbols.hpp"

namespace kv::importer::host {
namespace {

bool is_of_torch(const FunctionName& name) {
  return llvm::is_contained({"at", "torch", "c10"}, llvm::StringRef(name.scope).split("::").first);
}

// The tensors and device vectors that these make have memory of their own.
bool allocates_anew(const FunctionName& name) {
  llvm::StringRef scope = name.scope;
  if (scope.starts_with("thrust::")) return name.base == "device_vector" || name.base == "vector_base";
  const llvm::StringRef operation = scope.consume_front("at::_ops::") ? scope : llvm::StringRef(name.base);
  return is_of_torch(name) &&
         std::ranges::any_of(std::array{"empty", "zeros", "ones", "full", "rand", "arange", "new_", "clone"},
                             [&](const char* start) { return operation.starts_with(start); });
}

bool takes_over(const llvm::Function& constructor, const FunctionName& name) {
  return !is_of_torch(name) && llvm::StringRef(Demangled(constructor.getName().str()).parameters).contains("&&");
}

bool catches_for_python(const llvm::CallBase& site) {
  const llvm::StringRef name = site.getFunction()->getName();
  return llvm::any_of(std::array{"PyInit_", "pybind11_exec_", "_ZN8pybind11", "_ZNK8pybind11", "_ZZN8pybind11"},
                      [&](const char* start) { return name.starts_with(start); });
}

// Whether a parameter is a pointer or reference to something that is not const. True if the name does not tell.
bool has_out_parameter(const llvm::Function& function) {
  const Demangled parts(function.getName().str());
  const llvm::StringRef text = parts.parameters;
  if (text.empty()) return true;
  for (size_t at = text.find_first_of("*&"); at != llvm::StringRef::npos; at = text.find_first_of("*&", at + 1)) {
    if (!text.take_front(at).ends_with("const")) return true;
  }
  return function.isVarArg();
}

// Whether it may change the very object that the argument points to, and not just what that leads to.
bool may_write(const llvm::CallBase& site, unsigned argument, const llvm::Function* callee, const FunctionName& name) {
  if (!callee || site.paramHasAttr(argument, llvm::Attribute::StructRet)) return true;
  const bool is_first = argument == (site.hasStructRetAttr() ? 1 : 0);
  if (is_of_torch(name)) {
    const bool constructs = llvm::StringRef(name.scope).contains("::" + name.base);
    return name.base == "swap" || (is_first && (constructs || name.base == "operator=" || name.base == "set_"));
  }
  return (is_first && !name.scope.empty() && !callee->getName().starts_with("_ZNK")) || has_out_parameter(*callee);
}

bool is_text(const Object& object) {
  const llvm::Type* type = object.global ? object.global->getValueType() : nullptr;
  return type && type->isArrayTy() && type->getArrayElementType()->isIntegerTy(8);
}

bool may_hold_pointers(const Object& object) {
  const llvm::Type* type = object.global ? object.global->getValueType() : object.type;
  return !llvm::isa_and_nonnull<llvm::Function>(object.global) &&
         (type ? holds_pointer(type) : object.kind != Object::Kind::ReadOnly);
}

// Whether an address fits into it as an integer, or else as bytes.
bool has_room(const llvm::Type* type, bool as_bytes) {
  return type->isIntegerTy(64) || (as_bytes && type->isArrayTy()) ||
         llvm::any_of(type->subtypes(), [&](const llvm::Type* part) { return has_room(part, as_bytes); });
}

// A callee that moves the object's pointers about, as a sort does, may put two into one buffer in any of its places.
void spread_repeated(const State& state, int holder, Values& values) {
  const auto cells = state.written.find(holder);
  if (cells == state.written.end()) return;
  std::vector<int> held;
  collect_objects({Bundle{cells->second}}, held);
  std::ranges::sort(held);
  for (size_t i = 1; i < held.size(); ++i) {
    const Object& buffer = values.object(held[i]);
    if (held[i] == held[i - 1] && (buffer.kind == Object::Kind::Device || buffer.kind == Object::Kind::Foreign))
      values.origins().draw(values.origins().every_part(values.object(holder).origin), buffer.origin);
  }
}

// What one argument leads to.
struct Given {
  std::set<int> sources;  // origins that the callee can read
  std::set<int> holders;  // origins of objects in which it can leave a pointer

  void add(const Object& object, bool is_written, Origins& origins, bool copies_bytes = false) {
    if (object.kind != Object::Kind::Private && object.kind != Object::Kind::ReadOnly) sources.insert(object.origin);
    const llvm::Type* type = object.global ? object.global->getValueType() : object.type;
    if (!may_hold_pointers(object) && !(type && has_room(type, copies_bytes))) return;
    sources.insert(origins.contents(object.origin));
    if (is_written && object.kind != Object::Kind::ReadOnly) holders.insert(object.origin);
  }
};

}  // namespace

// What one argument leads to may end up in the result, or in what another leads to.
void Executor::pass_pointers(llvm::CallBase& site, llvm::Function* callee, const std::vector<Value>& arguments,
                             const Bytes& result, const State& state) {
  const FunctionName name = callee ? survey_.name(*callee) : FunctionName{};
  if (allocates_anew(name) && !takes_over(*callee, name)) return;
  Origins& origins = values_.origins();
  const llvm::StringRef symbol = callee ? callee->getName() : "";
  const bool copies_bytes = symbol.starts_with("cudaMemcpy") || symbol.starts_with("cuMemcpy") ||
                            symbol.ends_with("sprintf") || symbol.ends_with("snprintf") || symbol.ends_with("sscanf") ||
                            symbol.contains("strto");
  std::vector<Given> given(arguments.size() + 1);
  for (unsigned i = 0; i < arguments.size(); ++i) {
    const llvm::Type* type = site.getArgOperand(i)->getType();
    std::vector<int> direct;
    if (type->isPointerTy()) {
      values_.for_each_pointer(arguments[i], [&](Term, const Pointer& pointer) { direct.push_back(pointer.object); });
    } else {
      collect_objects(arguments[i], direct);
      values_.collect_addressed(arguments[i], direct);
      // An integer may be an address.
      if (type->isIntegerTy(64) || holds_pointer(type)) values_.draw(values_.pointer_origin(result), arguments[i]);
    }
    // A tensor that PyTorch returns can only be a view of the first argument.
    if (direct.empty() || (i > 1 && site.hasStructRetAttr() && is_of_torch(name))) continue;
    const bool is_written = !site.onlyReadsMemory() && may_write(site, i, callee, name);
    for (const int id : direct) {
      memory_.walk(state, {id}, [&](int each) {
        given[i].add(values_.object(each), is_written || each != id, origins, copies_bytes);
        if ((is_written || each != id) && !is_of_torch(name)) spread_repeated(state, each, values_);
      });
    }
  }

  if (!site.returnDoesNotAlias()) given.back().holders.insert(values_.whole_origin(result));

  if (!site.doesNotThrow() && !is_of_torch(name)) {  // its errors hold only text
    for (const Given& from : given) {
      for (const int source : from.sources) origins.draw(origins.thrown(), source);
    }
  }
  // What a library does before it gives up is taken to leave no pointer behind.
  if (site.doesNotReturn() && symbol != "pthread_exit" && !(callee && survey_.is_own(*callee))) return;
  if ((symbol == "__cxa_begin_catch" || symbol == "__cxa_get_exception_ptr") && !catches_for_python(site))
    given[0].sources.insert(origins.thrown());

  if (symbol == "pthread_getspecific" || symbol == "tss_get")
    origins.draw(values_.pointer_origin(result), origins.under_keys());
  if (symbol.starts_with("pthread_") && symbol.contains("join")) given[0].sources.insert(origins.under_keys());
  if (symbol == "pthread_create" || symbol == "pthread_exit") {
    for (const int source : given[arguments.size() - 1].sources) origins.draw(origins.under_keys(), source);
  }
  if (symbol == "pthread_setspecific" || symbol == "tss_set") values_.draw(origins.under_keys(), arguments.back());
  // The file's own code may also use its variables, and cut several pointers from one allocation.
  const bool mixes_all = callee && survey_.hands_out_pointers(*callee);
  if (mixes_all) {
    given.back().sources.insert(origins.fresh());
    for (llvm::GlobalValue* named : all_references_of(*callee)) {
      if (!named->isDeclaration()) given.back().add(values_.object(values_.global(*named).object), true, origins);
    }
    for (const int source : given.back().sources) origins.draw(origins.thrown(), source);
  }
  // The standard library's streams and PyTorch would tie together all that they are ever given.
  const bool writes_aliases = !name.scope.starts_with("std") && !is_of_torch(name);
  for (const Given& to : given) {
    for (const Given& from : given) {
      if (&from == &to && !mixes_all) continue;
      for (const int holder : to.holders) {
        for (const int source : from.sources) {
          origins.draw(origins.every_depth(holder), source);
          if (writes_aliases && &to != &given.back()) origins.draw(origins.written_through(holder), source);
        }
      }
    }
  }
}

// A number of the file's own stays so on its way through a container, a copy or an exception.
void Executor::pass_numbers(llvm::CallBase& site, llvm::Function* callee, const std::vector<Value>& arguments,
                            const Bytes& result, const State& state) {
  const FunctionName name = callee ? survey_.name(*callee) : FunctionName{};
  const bool is_own = callee && survey_.is_own(*callee);
  if (!is_own && (is_of_torch(name) || reads_text(name))) return;
  Origins& origins = values_.origins();
  const int given = origins.fresh();
  const llvm::StringRef symbol = callee ? callee->getName() : "";
  if (is_own || symbol == "__cxa_begin_catch" || symbol == "__cxa_get_exception_ptr")
    origins.draw_numbers(given, Origins::kOwn);
  origins.draw_numbers(origins.every_depth(values_.whole_origin(result)), given);
  for (unsigned i = 0; i < arguments.size(); ++i) {
    std::vector<int> objects;
    if (site.getArgOperand(i)->getType()->isPointerTy()) {
      values_.for_each_pointer(arguments[i], [&](Term, const Pointer& pointer) { objects.push_back(pointer.object); });
    } else if (!callee || !callee->isDeclaration()) {  // another file is free to make anything of a mere number
      values_.draw_numbers(given, arguments[i]);
    }
    const bool is_written = !objects.empty() && !site.onlyReadsMemory() && may_write(site, i, callee, name);
    memory_.walk(state, objects, [&](int id) {
      const Object& object = values_.object(id);
      if (object.kind == Object::Kind::ReadOnly) {
        if (object.bytes && !is_text(object)) origins.draw_numbers(given, Origins::kOwn);
        return;
      }
      origins.draw_numbers(given, origins.contents(object.origin));
      if (is_written || !llvm::is_contained(objects, id))
        origins.draw_numbers(origins.every_depth(object.origin), given);
    });
  }
}

}  // namespace kv::importer::host
