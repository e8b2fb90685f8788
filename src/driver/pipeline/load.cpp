#include "driver/pipeline/load.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/io/files.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"
#include "checker/program/check.hpp"
#include "checker/safety/certificate.hpp"
#include "driver/pipeline/library.hpp"
#include "language/imported/imported.hpp"
#include "passes/planner/slots.hpp"
#include "passes/planner/workspace.hpp"
#include "passes/rewrite/build.hpp"
#include "prove/safety/prover.hpp"

namespace kv::pipeline {
namespace {

constexpr uint64_t kMaxCertificateBytes = uint64_t{256} << 20;

frontend::Compilation prepared(frontend::Compilation compilation) {
  for (ir::Kernel& kernel : compilation.kernels) {
    ir::validate(kernel);
    planner::plan_slots(kernel);
    ir::validate(kernel);
  }
  for (program::Program& program : compilation.programs) {
    validate(program);
    std::ranges::for_each(program.kernels, planner::plan_slots);
    planner::plan_workspace(program);
    validate(program);
  }
  return compilation;
}

frontend::Options with_library(frontend::Options options) {
  if (options.library.empty()) options.library = library_folder();
  return options;
}

frontend::Compilation refusal(std::string message, std::string hint = "") {
  return {.errors = {{std::move(message), {}, std::move(hint)}}};
}

// A certificate from before `termination` was proved claims nothing of it, and keeps that claim.
void mark_open_loops(ir::Kernel& kernel) {
  bool has_loop = false;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) { has_loop = has_loop || ir::must_end(stmt); });
  while (std::exchange(has_loop, false)) {
    const prover::Search search = prover::search(kernel, {.only = {Property::Termination}});
    rewrite::mark_unbounded(kernel.body, [&](const ir::Stmt& loop) {
      const bool is_open = std::ranges::count(search.open, loop.span, &prover::OpenObligation::span) > 0;
      has_loop = has_loop || is_open;
      return is_open;
    });
  }
}

frontend::Compilation from_certificate(const std::string& text, const frontend::Options& options) {
  frontend::Compilation compilation;
  try {
    if (program::is_certificate(text)) {
      compilation.programs.push_back(program::unproved_program(text));
    } else {
      compilation.kernels.push_back(checker::unproved_kernel(text));
    }
  } catch (const checker::Unreadable& error) {
    return refusal(std::string("this is not a readable certificate: ") + error.what());
  }
  const ir::Kernel& kernel =
      compilation.programs.empty() ? compilation.kernels.front() : compilation.programs.front().frame;
  if (options.target != ir::Target{} && options.target != kernel.target) {
    return refusal("this certificate is for " + std::string(kernel.target.name),
                   "leave out --arch, or use the kernel's source");
  }
  if (options.only && *options.only != kernel.name) return {};
  constexpr int kFirstWithTermination = 3;
  if (checker::parse_document(text).at("version") < kFirstWithTermination) {
    std::ranges::for_each(compilation.programs.empty() ? compilation.kernels : compilation.programs.front().kernels,
                          mark_open_loops);
  }
  return compilation;
}

}  // namespace

bool is_certificate(const std::filesystem::path& path) { return io::has_ending(path, ".kcert"); }

bool is_source(const std::filesystem::path& path) { return io::has_ending(path, ".kv"); }

std::string read_certificate(const std::filesystem::path& path) { return io::read_file(path, kMaxCertificateBytes); }

bool is_stale(std::string_view certificate) try {
  checker::require_current_rules(checker::parse_document(certificate));
  return false;
} catch (const checker::Stale&) {
  return true;
} catch (const checker::Unreadable&) {
  return false;
} catch (const nlohmann::json::exception&) {
  return false;
}

frontend::Compilation load(const std::string& path, std::string bytes, const frontend::Options& options) {
  if (is_certificate(path)) return from_certificate(bytes, options);
  return prepared(frontend::compile(path, std::move(bytes), with_library(options)));
}

frontend::Compilation load_file(const std::string& path, const frontend::Options& options) {
  if (imported::is_cuda(path)) {
    return refusal("only `verify` and `import` read CUDA", "translate it first, with `kverify import`");
  }
  if (!is_certificate(path)) return prepared(frontend::compile_file(resolve_library_name(path), with_library(options)));
  try {
    return from_certificate(read_certificate(path), options);
  } catch (const UsageError& error) {
    return refusal(error.what());
  }
}

}  // namespace kv::pipeline
