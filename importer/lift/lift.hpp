// From Clang's unoptimised device code to the core IR.
#pragma once

#include "importer/support/places.hpp"
#include "language/lifted/lifted.hpp"

namespace llvm {
class Function;
}

namespace kv::importer {

class Alignments;

// `result` has its name, settings, target, span and launches, and gets its symbols, body, origins, requirements and
// remarks. The function and its callees stay as they are. Throws Unsupported.
void lift(llvm::Function& kernel, const lifted::Request& request, const Alignments* alignments, Places& places,
          lifted::Kernel& result);

}  // namespace kv::importer
