#pragma once

#include <string>

#include "checker/ir/ir.hpp"

namespace kv::importer {

// Ends the import of one kernel, which is then unknown: "line 3 has <construct>".
struct Unsupported {
  std::string construct;  // "a call through a function pointer"
  ir::Span span;          // line 0 stands for the kernel's own
  std::string help = "";
};

}  // namespace kv::importer
