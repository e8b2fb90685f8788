#include "importer/cli/import.hpp"

#include <fmt/format.h>
#include <llvm/IR/Module.h>

#include "importer/cli/declared.hpp"
#include "importer/host/launches.hpp"
#include "importer/host/linkage.hpp"
#include "importer/instances/instances.hpp"
#include "importer/lift/lift.hpp"
#include "importer/prepare/alignments.hpp"
#include "importer/prepare/escapes.hpp"
#include "importer/prepare/prepare.hpp"

namespace kv::importer {
namespace {

Diagnostic obstacle_for(const ir::Kernel& kernel, const Unsupported& reason) {
  const ir::Span span = reason.span.line > 0 ? reason.span : kernel.span;
  return {.kind = Diagnostic::Kind::Unknown,
          .code = Cause::Import,
          .message = fmt::format("`{}` cannot be translated: line {} has {}", kernel.name, span.line, reason.construct),
          .labels = {{span, ""}},
          .help = reason.help.empty() ? "docs/import.md lists what kverify understands of CUDA" : reason.help};
}

lifted::Kernel import_kernel(const Instance& instance, HostUses uses, const lifted::Request& request,
                             const Alignments* alignments, Places& places) {
  lifted::Kernel kernel = instance.kernel;
  try {
    if (instance.obstacle) throw Unsupported(*instance.obstacle);
    add_passed_variables(uses, *instance.function);
    kernel.launches = std::move(uses.launches);
    kernel.unread_launches = std::move(uses.unread);
    if (request.checks(Property::Launch) || request.checks(Property::Bounds)) kernel.terms = std::move(uses.terms);
    if (uses.may_run_beside_others && request.checks(Property::Race))
      kernel.terms.insert("no work on another stream touches its buffers while it runs");
    lift(*instance.function, request, alignments, places, kernel);
    refuse_other_routes(uses, kernel);
  } catch (const Unsupported& reason) {
    kernel = instance.kernel;
    kernel.obstacle = obstacle_for(kernel.kernel, reason);
  }
  return kernel;
}

template <class Test>
bool is_given(const lifted::Kernel& kernel, const Test& test) {
  return std::ranges::any_of(kernel.launches, [&](const lifted::Launch& launch) {
    return std::ranges::any_of(launch.pointers, [&](const auto& entry) { return test(entry.second); });
  });
}

void state_terms_of_allocations(std::vector<lifted::Kernel>& kernels, const llvm::Module& host, Places& places) {
  std::optional<bool> has_other_files;  // it takes a search of CUDA's headers
  for (lifted::Kernel& kernel : kernels) {
    if (is_given(kernel, [](const lifted::HostPointer& pointer) { return pointer.is_lost; }))
      kernel.terms.insert("a pointer that is not followed from its allocation to the launch has the stated extents");
    if (!is_given(kernel, [](const lifted::HostPointer& pointer) { return pointer.bytes.has_value(); })) continue;
    if (!has_other_files) has_other_files = host::calls_other_files(host, places.library_folders());
    if (*has_other_files) kernel.terms.insert("no other file frees the memory that it is launched with");
  }
}

void import_kernels(const lifted::Request& request, Compiler& compiler, Places& places, lifted::File& file) {
  llvm::LLVMContext context;
  const Instances found = find_instances(request, compiler, places, context);
  file.settings_used = found.settings_used;
  std::map<std::string, HostUses> uses;
  std::vector<lifted::Kernel> declared;
  if (found.host) declared = declared_kernels(*found.host, request, places);
  if (request.wants_launches && !found.kernels.empty()) {
    uses = find_launches(*found.host, places,
                         {&*found.device, [&](llvm::Function& kernel) { return stores_of(kernel, places); },
                          [&](llvm::Function& kernel) { return tensor_maps_of(kernel, places); }});
  }
  const auto alignments = request.checks(Property::Alignment) ? std::make_unique<Alignments>(*found.device) : nullptr;
  for (const Instance& instance : found.kernels) {
    const std::string mangled = instance.function == nullptr ? "" : instance.function->getName().str();
    file.kernels.push_back(import_kernel(instance, uses[mangled], request, alignments.get(), places));
  }
  if (found.host && request.checks(Property::Bounds)) state_terms_of_allocations(file.kernels, *found.host, places);
  std::ranges::move(declared, std::back_inserter(file.kernels));
}

}  // namespace

lifted::File import_file(const lifted::Request& request) {
  lifted::File file{.sources = {{request.path, ""}}};
  try {
    const Toolchain toolchain;
    Places places(request.path, toolchain.library_folders(request.include_folders), request.edited);
    Compiler compiler(request, toolchain, places);
    try {
      import_kernels(request, compiler, places, file);
    } catch (const CompileErrors& failure) {
      file.errors = failure.errors;
    }
    file.included = compiler.included();
    // A contract in a header that no kernel takes is an error too, so its text must be among the sources.
    for (const std::string& header : file.included) {
      const UserFile* read = compiler.files().find(header);
      if (read != nullptr && read->bytes.find("kverify:") != std::string::npos) places.span(read->path, 1, "");
    }
    file.sources = places.sources();
  } catch (const InputError& error) {
    return {.sources = {{request.path, ""}}, .errors = {error}};
  } catch (const UsageError& error) {
    return {.sources = {{request.path, ""}}, .errors = {{error.what(), {}, ""}}};
  }
  for (lifted::Kernel& kernel : file.kernels) {
    for (const SourceFile& source : file.sources) kernel.kernel.files.push_back(source.name());
  }
  return file;
}

}  // namespace kv::importer
