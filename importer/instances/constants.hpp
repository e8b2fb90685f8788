// The integer macros and constants that contract comments name. Clang evaluates each where its comment stands.
#pragma once

#include "importer/compile/compiler.hpp"

namespace llvm {
class Module;
}

namespace kv::importer {

class Constants {
 public:
  // Adds the probes to the compiler's next run.
  Constants(Compiler& compiler, const std::vector<std::string>& definitions);

  // Of the comments that stand before a token on these lines.
  std::map<std::string, std::string> values(const llvm::Module& device, const UserFile& file, int first_line,
                                            int last_line) const;

 private:
  struct Use {
    const UserFile* file = nullptr;
    int line = 0;
    std::string name;
    int probe = 0;
  };

  std::vector<Use> uses_;
};

}  // namespace kv::importer
