// Decides in which forms each kernel is verified, and has Clang instantiate those that the device code lacks.
#pragma once

#include "importer/compile/compiler.hpp"
#include "importer/instances/definitions.hpp"
#include "importer/instances/names.hpp"
#include "importer/support/unsupported.hpp"

namespace llvm {
class Module;
}

namespace kv::importer {

struct Form {
  const UserFile* file = nullptr;
  int line = 0;  // of its name
  KernelName name;
  llvm::Function* function = nullptr;  // or else there is an obstacle
  std::optional<Unsupported> obstacle;
  std::vector<std::string> settings_used;
};

class Forms {
 public:
  // `host` may be null.
  Forms(const lifted::Request& request, Compiler& compiler, Places& places, llvm::Module& device, llvm::Module* host);

  // Whether the device side must be compiled again.
  bool has_probes() const;
  // In the order of the text.
  std::vector<Form> resolve(llvm::Module& device);

 private:
  struct Planned {
    Form form;
    const Definition* definition = nullptr;
    std::string mangled;  // if the device code has it already
    int probe = -1;
  };

  std::optional<Form> form_of(llvm::Function& function);
  void add_functions(llvm::Module& module, bool is_host);
  void find_all_definitions();
  const Definition* definition_of(const Form& form) const;
  void plan_definition(const Definition& definition);
  int instantiate(const Definition& definition, const std::vector<TemplateArgument>& launched);
  Form obstructed(const Planned& planned);
  bool lacks_contract(const Form& form) const;

  const lifted::Request& request_;
  Compiler& compiler_;
  Places& places_;
  std::vector<Definition> definitions_;
  std::vector<Planned> planned_;
  std::set<std::string> signatures_;
};

}  // namespace kv::importer
