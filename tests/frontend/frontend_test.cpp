#include "frontend/frontend.hpp"

#include <filesystem>

#include "checker/ir/validate.hpp"
#include "support/catch.hpp"

namespace kv::frontend {

TEST_CASE("every corpus file compiles to valid IR") {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/corpus")) {
    if (entry.path().extension() != ".kv") continue;
    INFO(entry.path());
    const Compilation compiled = compile_file(entry.path(), {});
    for (const InputError& error : compiled.errors) FAIL_CHECK(error.span.line << ": " << error.message);
    CHECK(compiled.kernels.size() == 1);
    for (const ir::Kernel& kernel : compiled.kernels) CHECK_NOTHROW(ir::validate(kernel));
    ++files;
  }
  CHECK(files >= 89);
}

}  // namespace kv::frontend
