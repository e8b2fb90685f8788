// What can be told of the host module without running it.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Module.h>

#include <map>
#include <set>

#include "importer/host/names.hpp"
#include "importer/support/llvm_ir.hpp"
#include "importer/support/places.hpp"

namespace kv::importer::host {

// A function whose scalars are promoted, and whose loops hand out values only through phis.
struct Body {
  explicit Body(llvm::Function& function);

  llvm::LoopInfo loops;
  llvm::DenseMap<const llvm::BasicBlock*, int> order;      // reverse post-order
  llvm::DenseMap<const llvm::Value*, Variable> variables;  // that a value is stored in, or an alloca holds
  std::map<std::string, Variable> by_alloca_name;
  bool is_reducible = true;

  Variable variable(const llvm::Value& value) const;
};

struct Stub {
  std::string device_name;
  std::vector<llvm::Type*> parameters;  // null for a class that the host passes by address
};

using Globals = llvm::SetVector<llvm::GlobalValue*>;
Globals references_of(llvm::GlobalValue& global);
Globals all_references_of(llvm::GlobalValue& global);  // with itself, and theirs in turn

bool has_own_value(const llvm::GlobalVariable& variable);

inline constexpr llvm::StringRef kBeginCapture = "cudaStreamBeginCapture";
bool frees_all(llvm::StringRef name);
bool frees(llvm::StringRef name);  // device memory

class Survey {
 public:
  Survey(llvm::Module& module, Places& places);

  llvm::Module& module() const { return module_; }
  // Whether other files are taken to use it. In a file that has `main`, they are not.
  bool is_visible(const llvm::GlobalValue& global) const { return !global.hasLocalLinkage() && !has_main_; }
  const Stub* stub(const llvm::Value* function) const;
  // A stub, or a function or variable that names one, directly or not.
  bool leads_to_launch(const llvm::Value* global) const { return leading_.contains(global); }
  // Whether it, or something that it names, uses one of those other than by calling it.
  bool takes_addresses(const llvm::Function& function) const { return taking_.contains(&function); }
  const std::vector<const llvm::Function*>& launchers_with_address() const { return launchers_with_address_; }
  bool leads_to_free(const llvm::Value* global) const { return freeing_.contains(global); }
  bool may_free_through_pointer() const { return may_free_through_pointer_; }
  bool is_read_only(llvm::GlobalVariable& variable) const;

  // Variables that only direct calls can change, since neither their address nor that of a writer is handed out.
  bool is_sheltered(llvm::GlobalVariable& variable) const { return writers_.contains(&variable); }
  std::vector<llvm::GlobalVariable*> sheltered_written_by(const llvm::Function& function) const;

  const Body& body(llvm::Function& function);
  const FunctionName& name(const llvm::Function& function);
  bool is_cheap(llvm::Function& function);
  bool is_own(const llvm::Function& function);  // defined in no library
  // Whether it is one of those, and may give its caller a pointer by any route.
  bool hands_out_pointers(llvm::Function& function);
  // The functions that launch nothing, are called out of sight, and may leave pointers in a variable that a launcher
  // uses.
  std::vector<llvm::Function*> pointer_setters();

  struct Handler {
    bool may_launch = false, may_return = false;
  };
  Handler handler(const llvm::BasicBlock& landing_pad);

 private:
  void find_sheltered();
  bool may_hold_address(const llvm::Type* type) const;
  void find_indirect_callers();
  int weight(llvm::Function& function);

  llvm::Module& module_;
  Places& places_;
  bool has_main_ = false;
  bool makes_pointers_ = false;  // from integers
  std::map<const llvm::Value*, Stub> stubs_;
  std::set<const llvm::Value*> leading_, taking_, freeing_;
  bool may_free_through_pointer_ = false;
  std::vector<const llvm::Function*> launchers_with_address_;
  llvm::MapVector<llvm::GlobalVariable*, std::set<const llvm::Value*>> writers_;  // and their callers
  std::map<const llvm::Function*, Body> bodies_;
  std::map<const llvm::Function*, FunctionName> names_;
  std::map<const llvm::Function*, int> weights_;
  std::map<const llvm::Function*, bool> handing_out_;
  std::map<const llvm::BasicBlock*, Handler> handlers_;
};

}  // namespace kv::importer::host
