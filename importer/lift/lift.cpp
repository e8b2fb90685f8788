#include "importer/lift/lift.hpp"

#include <llvm/Support/thread.h>

#include "importer/lift/lifter.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

constexpr int kMostPasses = 100;
// The walk over the blocks goes as deep as the kernel is long.
constexpr unsigned kStackBytes = 1U << 27;

void lift_until_settled(llvm::Function& kernel, const lifted::Request& request, const Alignments* alignments,
                        Places& places, lifted::Kernel& result) {
  const Prepared prepared(kernel, alignments, places);
  const Structure structure = find_structure(prepared.function(), places);
  Facts facts;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    facts.have_changed = false;
    lifted::Kernel attempt = result;
    try {
      Lifter(prepared, structure, request, places, facts, attempt).run();
    } catch (const Unsupported&) {
      if (!facts.have_changed) throw;
    }
    if (facts.have_changed) continue;
    result = std::move(attempt);
    return;
  }
  throw Unsupported{"pointers that depend on each other too deeply"};
}

}  // namespace

void lift(llvm::Function& kernel, const lifted::Request& request, const Alignments* alignments, Places& places,
          lifted::Kernel& result) {
  std::exception_ptr failure;
  llvm::thread(std::optional(kStackBytes), [&] {
    try {
      lift_until_settled(kernel, request, alignments, places, result);
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kv::importer
