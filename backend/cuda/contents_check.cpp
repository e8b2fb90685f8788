#include "backend/cuda/contents_check.hpp"

#include <fmt/core.h>

#include "backend/cuda/emit.hpp"
#include "backend/cuda/launcher.hpp"

namespace kv::cuda {
namespace {

constexpr const char* kAssertFailText = R"(
#include <assert.h>
#ifdef NDEBUG  // the check stays, although assert() and this declaration are gone
extern "C" __host__ __device__ void __assert_fail(const char*, const char*, unsigned int, const char*) noexcept;
#endif

)";

// The host function's parameters, and the arguments that it passes to the launcher of the checking kernel.
struct CheckParameters {
  explicit CheckParameters(const ir::Kernel& kernel) : names(kernel), declared(launcher_declarations(kernel, names)) {
    size_t buffers = 0;
    for (const ir::SymbolId id : launcher_parameters(kernel)) {
      passed.push_back(names[id]);
      if (kernel.symbols[id].space == ir::Space::Buffer) ++buffers;
    }
    flag = passed.at(buffers - 1);
    declared.erase(declared.begin() + static_cast<ptrdiff_t>(buffers - 1));
    stream = names.fresh("stream");
    declared.push_back("cudaStream_t " + stream);
    passed.push_back(stream);
  }

  Names names;
  std::vector<std::string> declared, passed;
  std::string flag, stream;
};

void write_check_comment(Writer& out, const std::string& launcher) {
  out.line();
  out.comment(check_symbol(launcher) + "() enqueues a test of each `requires` about contents. Call it just before");
  out.comment(launcher + "(), with the same arguments and stream. If a clause is broken, an assertion on the device");
  out.comment("quotes it, nothing later in the stream runs, and CUDA gives cudaErrorAssert from then on.");
}

// A failure ends the context, so the flag never needs resetting, and streams can share it.
void write_stop(Writer& out, const ContentsCheck& check, const std::string& launcher) {
  out.line("static __device__ int kverify_flag;\n");
  out.open("static __global__ void kverify_stop(const int* flag)");
  for (size_t i = 0; i < check.failures.size(); ++i) {
    out.line(fmt::format("if (*flag == {}) __assert_fail({}, \"kverify\", 0, \"{}\");", i + 1,
                         string_literal(check.failures[i]), launcher));
  }
  out.close();
  out.line();
}

void write_check_body(Writer& out, CheckParameters& parameters, const std::string& inner) {
  const std::string status = parameters.names.fresh("status"), config = parameters.names.fresh("config");
  const std::string give_up = fmt::format("if ({0} != 0) return {0};", status);
  out.line(fmt::format("int* {} = nullptr;", parameters.flag));
  out.line(fmt::format("int {} = cudaGetSymbolAddress(reinterpret_cast<void**>(&{}), kverify_flag);", status,
                       parameters.flag));
  out.line(give_up);
  out.line(wrapped_call(fmt::format("{} = ::{}::{}", status, code_namespace(inner), inner), parameters.passed, ";"));
  out.line(give_up);
  out.line(fmt::format("cudaLaunchConfig_t {} = {{}};", config));
  out.line(fmt::format("{0}.gridDim = {0}.blockDim = dim3(1, 1, 1);", config));
  out.line(fmt::format("{}.stream = {};", config, parameters.stream));
  out.line(fmt::format("return cudaLaunchKernelEx(&{}, kverify_stop, static_cast<const int*>({}));", config,
                       parameters.flag));
}

}  // namespace

std::string check_symbol(const std::string& launcher) { return launcher + "_check"; }

std::string check_source(const ContentsCheck& check, const std::string& launcher) {
  const std::string symbol = check_symbol(launcher), inner = launcher + "_contents";
  const bool has_clauses = !check.failures.empty();
  CheckParameters parameters(check.kernel.kernel());
  Writer out;
  out.line();
  if (has_clauses) out.line(source(check.kernel, {.symbol = inner, .exported = false}));
  out.line("#ifndef __CUDACC_RTC__");
  if (has_clauses) out.verbatim(kAssertFailText);
  out.line("namespace " + code_namespace(launcher) + " {");
  write_check_comment(out, launcher);
  out.line();
  if (has_clauses) write_stop(out, check, launcher);
  out.open(wrapped_call("extern \"C\" int " + symbol, parameters.declared, ""));
  has_clauses ? write_check_body(out, parameters, inner) : out.line("return 0;");
  out.close();
  out.line();
  out.open("extern \"C\" const char* " + symbol + "_error(int status)");
  out.line(has_clauses ? fmt::format("return ::{}::{}_error(status);", code_namespace(inner), inner)
                       : "return cudaGetErrorString(cudaError_t(status));");
  out.close();
  out.line("\n}  // namespace " + code_namespace(launcher) + "\n#endif");
  return out.text();
}

std::string check_header(const ContentsCheck& check, const std::string& launcher) {
  const std::string symbol = check_symbol(launcher);
  Writer out;
  write_check_comment(out, launcher);
  out.line("#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
  out.line(wrapped_call("int " + symbol, CheckParameters(check.kernel.kernel()).declared, ";"));
  out.line("const char* " + symbol + "_error(int status);");
  out.line("\n#ifdef __cplusplus\n}\n#endif");
  return out.text();
}

}  // namespace kv::cuda
