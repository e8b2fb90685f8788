// A function that is called where the run does not follow is run on unknowns. These link them to what it is given.
#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

// Such code hands functions to Python, whose calls come from outside.
bool binds_functions(const llvm::Function* function) {
  const llvm::StringRef name = function != nullptr ? function->getName() : "";
  return name.contains("8pybind11") || name.contains("8nanobind") || name.contains("5torch7Library") ||
         name.starts_with("_ZN3c10") || name.starts_with("_ZZN3c10");
}

}  // namespace

// All the arguments for a `...` share the last.
int Executor::parameter_origin(const llvm::Function& function, size_t position) {
  int& origin = parameter_origins_[{&function, std::min(position, function.arg_size())}];
  if (origin == 0) origin = values_.origins().fresh();
  return origin;
}

void Executor::give_arguments(const llvm::Function& function, const llvm::CallBase& site,
                              const std::vector<Value>& arguments) {
  Origins& origins = values_.origins();
  for (unsigned i = 0; i < arguments.size(); ++i) {
    const int parameter = parameter_origin(function, i);
    llvm::Type* type = site.getArgOperand(i)->getType();
    if (!type->isPointerTy() || i >= function.arg_size()) {
      values_.draw(origins.every_part(parameter), arguments[i], size_of(type));
      continue;
    }
    values_.for_each_pointer(arguments[i], [&](Term, const Pointer& pointer) {
      if (pointer.object == Pointer::kNull) return;
      const int source = values_.object(pointer.object).origin;
      if (pointer.offset->equals(0) && !function.getArg(i)->getName().contains(".coerce")) {
        origins.equate(origins.part(parameter, 0), source);
      } else {
        origins.draw(origins.every_part(parameter), source);
      }
    });
  }
}

void Executor::give_anything(const llvm::Function& function, int source) {
  for (size_t i = 0; i <= function.arg_size(); ++i) {
    values_.origins().draw(values_.origins().every_part(parameter_origin(function, i)), source);
  }
}

void Executor::note_unfollowed_call(const llvm::CallBase& site, const llvm::Function* callee,
                                    const std::vector<Value>& arguments, const State& state) {
  if (callee && survey_.leads_to_launch(callee)) give_arguments(*callee, site, arguments);
  if (binds_functions(callee) || std::ranges::any_of(active_, binds_functions)) return;
  if (!callee && !site.isInlineAsm()) {
    for (const llvm::Function* launcher : survey_.launchers_with_address()) {
      if (launcher->getFunctionType() == site.getFunctionType()) give_arguments(*launcher, site, arguments);
    }
  }
  give_to_callbacks(site, arguments, state);
}

// The callee may call a function that it is given, with anything else that it is given.
void Executor::give_to_callbacks(const llvm::CallBase& site, const std::vector<Value>& arguments, const State& state) {
  std::vector<int> objects, sources;
  std::vector<const llvm::Function*> callbacks;
  for (unsigned i = 0; i < arguments.size(); ++i) {
    collect_objects(arguments[i], objects);
    if (!site.getArgOperand(i)->getType()->isPointerTy()) continue;
    values_.for_each_pointer(arguments[i], [&](Term, const Pointer& pointer) { objects.push_back(pointer.object); });
  }
  memory_.walk(state, std::move(objects), [&](int id) {
    const auto* function = llvm::dyn_cast_or_null<llvm::Function>(values_.object(id).global);
    if (function && survey_.leads_to_launch(function)) callbacks.push_back(function);
    if (values_.object(id).kind != Object::Kind::ReadOnly) sources.push_back(values_.object(id).origin);
  });
  for (const llvm::Function* callback : callbacks) {
    for (const int source : sources) {
      give_anything(*callback, source);
      give_anything(*callback, values_.origins().contents(source));
    }
    for (size_t i = 0; i < callback->arg_size(); ++i) {
      const int parameter = values_.origins().every_part(parameter_origin(*callback, i));
      for (const Value& argument : arguments) values_.draw_numbers(parameter, argument);
    }
  }
}

// It may have given one pointer, and any number, to all that it calls and to all its variables.
void Executor::note_abandoned(llvm::Function& root) {
  Origins& origins = values_.origins();
  const int anything = origins.fresh();
  origins.draw(anything, origins.contents(anything));
  origins.draw_numbers(anything, Origins::kOwn);
  Globals named = references_of(root);
  for (size_t i = 0; i < named.size(); ++i) {
    const auto* function = llvm::dyn_cast<llvm::Function>(named[i]);
    if (!function) named.set_union(references_of(*named[i]));
    if (function && survey_.leads_to_launch(function)) give_anything(*function, anything);
  }
  for (llvm::GlobalValue* global : all_references_of(root)) {
    if (!llvm::isa<llvm::GlobalVariable>(global)) continue;
    const Object& variable = values_.object(values_.global(*global).object);
    if (variable.kind != Object::Kind::ReadOnly) origins.draw(origins.every_depth(variable.origin), anything);
  }
}

}  // namespace kv::importer::host
