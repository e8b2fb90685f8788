#include "importer/instances/instances.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>

#include "base/diagnostics/utf8.hpp"
#include "importer/instances/bit_fields.hpp"
#include "importer/instances/constants.hpp"
#include "importer/instances/disputes.hpp"
#include "importer/instances/elision.hpp"
#include "importer/instances/forms.hpp"
#include "importer/instances/host_calls.hpp"
#include "importer/instances/modules.hpp"
#include "importer/instances/mutables.hpp"
#include "importer/instances/scopes.hpp"

namespace kv::importer {
namespace {

int first_line_of(const Form& form, const std::vector<Form>& all) {
  const Tokens& tokens = form.file->tokens;
  int name = tokens.first_from(form.line, 1);
  for (int i = name; tokens.at(i).line == form.line && tokens[name] != form.name.name; ++i) {
    if (tokens[i] == form.name.name) name = i;
  }
  const int first = std::min(tokens.at(tokens.start_of_statement(name)).line, form.line);
  // Macros that write kernels may follow each other with nothing between them.
  const auto is_in_the_way = [&](const Form& other) {
    return other.file == form.file && first <= other.line && other.line < form.line;
  };
  return first < 1 || std::ranges::any_of(all, is_in_the_way) ? form.line : first;
}

// The second `k` becomes `k_2`, unless the file has a kernel of that name.
void number_overloads(std::vector<Instance>& instances) {
  std::set<std::string> written;
  for (const Instance& instance : instances) written.insert(instance.kernel.kernel.name);
  std::map<std::string, int> counts;
  for (Instance& instance : instances) {
    ir::Kernel& kernel = instance.kernel.kernel;
    std::string title = kernel.name;
    for (const ir::Setting& setting : kernel.settings) title.append(",").append(setting.value);
    int& count = counts[title];
    if (++count == 1) continue;
    while (written.contains(fmt::format("{}_{}", kernel.name, count))) ++count;
    kernel.name += fmt::format("_{}", count);
  }
}

bool is_in_function(const Message& message, UserFiles& files, Places& places) {
  const UserFile* file = files.find(message.path);
  if (file == nullptr) return false;
  const int end =
      file->tokens.first_from(message.line, places.saved_column(message.path, message.line, message.column));
  Scopes scopes(file->tokens);
  for (int i = 0; i < end; ++i) scopes.pass(i);
  return scopes.is_in_function();
}

void refuse_all(Instances& found, const Unsupported& reason) {
  for (Instance& instance : found.kernels) {
    if (!instance.obstacle) instance.obstacle = reason;
  }
}

// Clang warns where it has folded an overflow away, and where nvcc may choose another order than it did. A warning in
// no function is about a constant, which any kernel may use.
void heed(const Message& warning, const lifted::Request& request, Instances& found, UserFiles& files, Places& places) {
  if (warning.text.ends_with("[-Wpacked-non-pod]")) {
    return refuse_all(found,
                      {"a member of a `packed` struct that nvcc packs on the device only",
                       places.span(warning.path, warning.line, warning.column), "declare the member `packed` too"});
  }
  const bool is_overflow = warning.text.ends_with("[-Winteger-overflow]");
  if (is_overflow ? !request.checks(Property::Overflow) : !warning.text.ends_with("[-Wunsequenced]")) return;
  const auto holds_it = [&](const llvm::Function& function) { return is_within(warning, function); };
  const bool is_global = llvm::none_of(*found.device, holds_it) && !is_in_function(warning, files, places);
  if (is_global && !is_overflow) return;
  // Such a function is the host's, and may decide any launch.
  const bool is_hosts = !is_overflow && found.host && llvm::none_of(*found.device, holds_it);
  for (Instance& instance : found.kernels) {
    if (instance.obstacle) continue;
    if (!is_global && !(is_hosts && request.wants_launches) &&
        llvm::none_of(llvm::make_pointee_range(reachable_from(*instance.function)), holds_it))
      continue;
    instance.obstacle = {
        is_overflow ? "constant arithmetic that overflows" : "side effects whose order C++ leaves open",
        places.span(warning.path, warning.line, warning.column),
        is_overflow ? "compute it in a wider or an unsigned type" : "give each its own statement"};
  }
}

// Gives each kernel the first reason that a function within its reach has. Null stands for none.
void refuse_reaching(Instances& found, llvm::function_ref<const Unsupported*(const llvm::Function&)> reason_in) {
  for (Instance& instance : found.kernels) {
    if (instance.obstacle) continue;
    for (const llvm::Function* function : reachable_from(*instance.function)) {
      if (const Unsupported* reason = reason_in(*function)) {
        instance.obstacle = *reason;
        break;
      }
    }
  }
}

// The host's functions may decide any launch.
void refuse_disputed_code(llvm::Module& module, Instances& found, UserFiles& files, Places& places) {
  for (llvm::Function& function : module) {
    std::optional<Unsupported> dispute = disputed_object(function, files, places);
    if (!dispute) dispute = disputed_promotion(function, places);
    if (!dispute) continue;
    const Unsupported& reason = *dispute;
    if (&module == found.device.get()) {
      refuse_reaching(found, [&](const llvm::Function& each) { return &each == &function ? &reason : nullptr; });
    } else {
      refuse_all(found, reason);
    }
  }
}

void refuse_dropped_calls(Instances& found, UserFiles& files, Places& places) {
  const std::map<const llvm::Function*, Unsupported> dropped = dropped_calls(*found.device, files, places);
  if (dropped.empty()) return;
  refuse_reaching(found,
                  [&](const llvm::Function& each) { return dropped.contains(&each) ? &dropped.at(&each) : nullptr; });
}

void refuse_crowded_bit_fields(Instances& found, Places& places) {
  const llvm::DIDerivedType* field = crowded_bit_field(*found.device, places);
  if (field == nullptr) return;
  const std::string name = field->getName().str();
  const Unsupported reason{fmt::format("the bit-field `{}`, whose neighbours nvcc may write along with it", name),
                           places.span(field->getFile(), static_cast<int>(field->getLine()), name),
                           "give the run of bit-fields a word of its own, or make them ordinary members"};
  refuse_reaching(found,
                  [&](const llvm::Function& each) { return may_write_bit_field(each, places) ? &reason : nullptr; });
}

}  // namespace

Instances find_instances(const lifted::Request& request, Compiler& compiler, Places& places,
                         llvm::LLVMContext& context) {
  const Constants constants(compiler, request.definitions);
  // Only through these names can the host have instances that the device lacks.
  Bitcode bitcode = compiler.compile(request.wants_launches || compiler.files().mention({"__CUDA_ARCH", "NV_IS_"}));
  Instances found{.device = read_module(bitcode.device, context)};
  if (!bitcode.host.empty()) found.host = read_module(bitcode.host, context);

  Forms forms(request, compiler, places, *found.device, found.host.get());
  if (forms.has_probes()) {
    bitcode = compiler.compile(false);
    found.device = read_module(bitcode.device, context);
  }
  const std::vector<Form> all = forms.resolve(*found.device);
  unfix_mutable_variables(*found.device, compiler.files());
  if (found.host) unfix_overwritten_variables(*found.device, *found.host);
  for (const Form& form : all) {
    Instance instance{.function = form.function, .obstacle = form.obstacle};
    lifted::Kernel& result = instance.kernel;
    result.kernel.name = form.name.name;
    result.kernel.target = request.target;
    result.kernel.span = places.span(form.file->path, form.line, form.name.name);
    result.first_line = first_line_of(form, all);
    result.constants = constants.values(*found.device, *form.file, result.first_line, form.line);
    for (const TemplateArgument& argument : form.name.arguments) {
      if (argument.parameter.empty() || argument.shown.empty()) continue;
      result.kernel.settings.push_back({argument.parameter, valid_utf8(argument.shown)});
      result.constants.erase(argument.parameter);
    }
    if (form.function != nullptr) result.most_threads = most_threads(*form.function);
    found.kernels.push_back(std::move(instance));
  }
  number_overloads(found.kernels);

  // A name with a number counts only if no kernel is written so.
  const bool is_written = std::ranges::any_of(all, [&](const Form& form) { return form.name.name == request.kernel; });
  std::vector<Instance> numbered = std::exchange(found.kernels, {});
  for (size_t i = 0; i < all.size(); ++i) {
    if (request.kernel && request.kernel != (is_written ? all[i].name.name : numbered[i].kernel.kernel.name)) continue;
    found.settings_used.insert(all[i].settings_used.begin(), all[i].settings_used.end());
    found.kernels.push_back(std::move(numbered[i]));
  }
  for (const Message& warning : bitcode.warnings) heed(warning, request, found, compiler.files(), places);
  if (const auto dispute = disputed_text(compiler, request.wants_launches, places)) refuse_all(found, *dispute);
  if (request.checks(Property::Race)) refuse_crowded_bit_fields(found, places);
  const auto relaxes = [](const std::string& each) { return each.starts_with("__CUDACC_RELAXED_CONSTEXPR__"); };
  if (std::ranges::none_of(request.definitions, relaxes)) refuse_dropped_calls(found, compiler.files(), places);
  refuse_disputed_code(*found.device, found, compiler.files(), places);
  if (found.host && request.wants_launches) refuse_disputed_code(*found.host, found, compiler.files(), places);
  return found;
}

}  // namespace kv::importer
