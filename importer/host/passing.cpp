// Where a call that is not followed may put the pointers that it is given.
#include <llvm/Demangle/Demangle.h>

#include "importer/host/executor.hpp"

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

// Whether a parameter is a pointer or reference to something that is not const. True if the name does not tell.
bool has_out_parameter(const llvm::Function& function) {
  llvm::ItaniumPartialDemangler demangler;
  const std::string name = function.getName().str();
  if (demangler.partialDemangle(name.c_str())) return true;
  const std::unique_ptr<char, decltype(&std::free)> list(demangler.getFunctionParameters(nullptr, nullptr), std::free);
  const llvm::StringRef text = list ? list.get() : "*";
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

bool may_hold_pointers(const Object& object) {
  const llvm::Type* type = object.global ? object.global->getValueType() : object.type;
  return object.kind != Object::Kind::Device && !llvm::isa_and_nonnull<llvm::Function>(object.global) &&
         (type ? holds_pointer(type) : object.kind != Object::Kind::ReadOnly);
}

// What one argument leads to.
struct Given {
  std::set<int> sources;  // origins that the callee can read
  std::set<int> holders;  // origins of objects in which it can leave a pointer

  void add(const Object& object, bool is_written, Origins& origins) {
    if (object.kind != Object::Kind::Private && object.kind != Object::Kind::ReadOnly) sources.insert(object.origin);
    if (!may_hold_pointers(object)) return;
    sources.insert(origins.contents(object.origin));
    if (is_written && object.kind != Object::Kind::ReadOnly) holders.insert(object.origin);
  }
};

}  // namespace

// What one argument leads to may end up in the result, or in what another leads to.
void Executor::pass_pointers(llvm::CallBase& site, llvm::Function* callee, const std::vector<Value>& arguments,
                             const Bytes& result, const State& state) {
  const FunctionName name = callee ? survey_.name(*callee) : FunctionName{};
  if (allocates_anew(name)) return;
  Origins& origins = values_.origins();
  std::vector<Given> given(arguments.size() + 1);
  for (unsigned i = 0; i < arguments.size(); ++i) {
    const llvm::Type* type = site.getArgOperand(i)->getType();
    std::vector<int> direct;
    if (type->isPointerTy()) {
      values_.for_each_pointer(arguments[i], [&](Term, const Pointer& pointer) { direct.push_back(pointer.object); });
    } else {
      collect_objects(arguments[i], direct);
      // An integer may be an address.
      if (type->isIntegerTy(64) || holds_pointer(type)) values_.draw(values_.pointer_origin(result), arguments[i]);
    }
    // A tensor that PyTorch returns can only be a view of the first argument.
    if (direct.empty() || (i > 1 && site.hasStructRetAttr() && is_of_torch(name))) continue;
    const bool is_written = !site.onlyReadsMemory() && may_write(site, i, callee, name);
    for (const int id : direct) {
      memory_.walk(state, {id},
                   [&](int each) { given[i].add(values_.object(each), is_written || each != id, origins); });
    }
  }
  if (!site.returnDoesNotAlias()) given.back().holders.insert(values_.whole_origin(result));

  const llvm::StringRef symbol = callee ? callee->getName() : "";
  if (symbol == "__cxa_throw") {
    for (const int source : given[0].sources) origins.draw(origins.thrown(), source);
    return;
  }
  if (symbol == "__cxa_begin_catch" || symbol == "__cxa_get_exception_ptr") given[0].sources.insert(origins.thrown());

  // The file's own code may also use its variables, and cut several pointers from one allocation.
  const bool mixes_all = callee && survey_.hands_out_pointers(*callee);
  if (mixes_all) {
    given.back().sources.insert(origins.fresh());
    for (llvm::GlobalValue* named : all_references_of(*callee)) {
      if (!named->isDeclaration()) given.back().add(values_.object(values_.global(*named).object), true, origins);
    }
  }
  for (const Given& to : given) {
    for (const Given& from : given) {
      if (&from == &to && !mixes_all) continue;
      for (const int holder : to.holders) {
        for (const int source : from.sources) origins.draw(origins.every_depth(holder), source);
      }
    }
  }
}

}  // namespace kv::importer::host
