#include "importer/instances/forms.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/FileSystem.h>

#include "importer/instances/modules.hpp"

namespace kv::importer {
namespace {

std::string cuda_spelling(const std::string& setting) {
  static const std::map<std::string, std::string> kTypes = {
      {"i8", "signed char"}, {"u8", "unsigned char"}, {"i16", "short"},  {"u16", "unsigned short"},
      {"i32", "int"},        {"u32", "unsigned"},     {"i64", "long"},   {"u64", "unsigned long"},
      {"f16", "__half"},     {"f32", "float"},        {"f64", "double"}, {"bf16", "__nv_bfloat16"}};
  const auto found = kTypes.find(setting);
  return found == kTypes.end() ? setting : found->second;
}

bool has_contract(const Definition& definition) {
  const Tokens& tokens = definition.file->tokens;
  return std::ranges::any_of(tokens.comments(), [&](const Comment& comment) {
    const int line = tokens.at(comment.next).line;
    return llvm::StringRef(comment.text).ltrim().starts_with("kverify:") && line >= definition.first_line &&
           line <= definition.name_line;
  });
}

}  // namespace

Forms::Forms(const lifted::Request& request, Compiler& compiler, Places& places, llvm::Module& device,
             llvm::Module* host)
    : request_(request), compiler_(compiler), places_(places) {
  add_functions(device, false);
  if (host != nullptr) add_functions(*host, true);
  find_all_definitions();
  for (Planned& planned : planned_) planned.definition = definition_of(planned.form);
  for (const Definition& definition : definitions_) plan_definition(definition);
  for (Planned& planned : planned_) {
    const KernelName& name = planned.form.name;
    if (planned.mangled.empty() && !name.arguments.empty()) planned.probe = compiler_.probe("auto", name.address);
  }
}

std::optional<Form> Forms::form_of(llvm::Function& function) {
  const llvm::DISubprogram* described = function.getSubprogram();
  if (described == nullptr) {
    throw InputError{
        fmt::format("the kernel `{}` has no debug information", function.getName().str()), {}, "take `nodebug` off it"};
  }
  const std::string path = path_of(*described->getFile());
  if (!llvm::sys::fs::exists(path)) {
    throw InputError{
        fmt::format("the kernel `{}` is said to be in `{}`, which does not exist", described->getName().str(), path),
        {},
        "take out the directive that renames the file"};
  }
  if (places_.is_library(path)) return std::nullopt;
  compiler_.files().add(path);
  return Form{
      .file = compiler_.files().find(path), .line = static_cast<int>(described->getLine()), .name = name_of(function)};
}

void Forms::add_functions(llvm::Module& module, bool is_host) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || !(is_host ? is_stub(function) : is_kernel(function))) continue;
    const std::optional<Form> form = form_of(function);
    if (!form || (!signatures_.insert(form->name.signature).second && is_host)) continue;
    planned_.push_back({.form = *form, .mangled = is_host ? "" : function.getName().str()});
  }
}

// The preprocessor runs only if the text as it is written leaves a doubt.
void Forms::find_all_definitions() {
  const auto names_keyword = [](const std::string& option) { return option.find("global") != std::string::npos; };
  bool is_in_doubt = !request_.settings.empty() || std::ranges::any_of(request_.definitions, names_keyword);
  std::set<const UserFile*> read = {&compiler_.files().all().front()};
  for (const std::string& header : compiler_.included()) read.insert(compiler_.files().find(header));
  for (const UserFile& file : compiler_.files().all()) {
    if (!read.contains(&file)) continue;
    is_in_doubt |= has_kernel_macro(file);
    std::ranges::move(find_written_definitions(file), std::back_inserter(definitions_));
  }
  std::set<const Definition*> seen;
  for (const Planned& planned : planned_) seen.insert(definition_of(planned.form));
  for (const Definition& definition : definitions_) {
    const bool may_be_unused = definition.is_template && definition.file != &compiler_.files().all().front();
    is_in_doubt |= !seen.contains(&definition) && !may_be_unused;
  }
  if (is_in_doubt) definitions_ = find_definitions(compiler_.preprocess(), compiler_.files());
}

// For a specialisation, that of its template.
const Definition* Forms::definition_of(const Form& form) const {
  const Definition* best = nullptr;
  const auto rank = [&](const Definition& each) {
    const auto has_names = [&] {
      return std::ranges::equal(each.parameters, form.name.arguments, {}, {}, &TemplateArgument::parameter);
    };
    return std::tuple(each.scope == form.name.scope, each.name_line == form.line, each.first_line,
                      each.parameters.size() == form.name.arguments.size(), has_names());
  };
  for (const Definition& each : definitions_) {
    if (each.file != form.file || each.name != form.name.name || each.first_line > form.line) continue;
    if ((each.is_template || each.is_specialisation) == form.name.arguments.empty()) continue;
    if (best == nullptr || rank(each) > rank(*best)) best = &each;
  }
  if (best == nullptr || !best->is_specialisation) return best;
  const auto primary = std::ranges::find_if(definitions_, [&](const Definition& each) {
    return each.is_template && each.name == best->name && each.scope == best->scope;
  });
  return primary == definitions_.end() ? best : &*primary;
}

// The arguments are those of --set, then those of the launch, then the defaults. -1 if that leaves a gap.
int Forms::instantiate(const Definition& definition, const std::vector<TemplateArgument>& launched) {
  std::vector<std::string> arguments;
  bool has_gap = false;
  for (size_t i = 0; i < definition.parameters.size(); ++i) {
    const auto setting = request_.settings.find(definition.parameters[i]);
    const bool is_set = setting != request_.settings.end();
    if (is_set && has_gap) return -1;
    const std::string value = is_set ? cuda_spelling(setting->second) : i < launched.size() ? launched[i].source : "";
    if (is_set && value == "__half") compiler_.include("cuda_fp16.h");
    if (is_set && value == "__nv_bfloat16") compiler_.include("cuda_bf16.h");
    // A parameter with no name is there to enable the template, and follows from the others.
    has_gap |= value.empty() || (definition.parameters[i].empty() && i + 1 == definition.parameters.size());
    if (!has_gap) arguments.push_back(value);
  }
  return compiler_.probe("auto",
                         fmt::format("&{}{}<{}>", definition.scope, definition.name, fmt::join(arguments, ", ")));
}

void Forms::plan_definition(const Definition& definition) {
  Planned fresh{.form = {.file = definition.file, .line = definition.name_line}, .definition = &definition};
  fresh.form.name.name =
      definition.name.empty() ? fmt::format("kernel_at_line_{}", definition.name_line) : definition.name;
  for (const std::string& parameter : definition.parameters) {
    if (request_.settings.contains(parameter)) fresh.form.settings_used.push_back(parameter);
  }
  const bool is_set = !fresh.form.settings_used.empty();
  bool has_form = false;
  for (Planned& planned : planned_) {
    if (planned.definition != &definition) continue;
    has_form = true;
    if (!is_set) continue;
    const int probe = instantiate(definition, planned.form.name.arguments);
    planned = fresh;
    planned.probe = probe;
  }
  if (has_form) return;
  if (definition.is_template) {
    // A header serves other files too.
    if (!is_set && definition.file != &compiler_.files().all().front()) return;
    if (is_set || definition.has_defaults) fresh.probe = instantiate(definition, {});
  } else {
    const auto is_near = [&](const Planned& each) {
      return each.form.file == definition.file && each.form.line >= definition.first_line &&
             each.form.line <= definition.name_line;
    };
    if (std::ranges::any_of(planned_, is_near)) return;
  }
  planned_.push_back(fresh);
}

bool Forms::has_probes() const {
  return std::ranges::any_of(planned_, [](const Planned& planned) { return planned.probe >= 0; });
}

Form Forms::obstructed(const Planned& planned) {
  Form form = planned.form;
  const ir::Span span = places_.span(form.file->path, form.line, form.name.name);
  if (!form.name.signature.empty()) {
    form.obstacle = {"a kernel that only the host's side of the file has", span,
                     "define and instantiate it where __CUDA_ARCH__ is defined too"};
  } else if (!planned.definition->is_template) {
    form.obstacle = {"a kernel for which Clang gives no code", span};
  } else {
    std::vector<std::string> names = planned.definition->parameters;
    std::erase(names, "");
    form.obstacle = {form.settings_used.empty() ? "a template with unknown arguments"
                                                : "a template that the values of --set do not instantiate",
                     span, fmt::format("give them all: --set {}=...", fmt::join(names, "=... --set "))};
    if (planned.probe >= 0 && !form.settings_used.empty()) {
      form.obstacle->help += fmt::format(" (Clang says: {})", compiler_.failure_of(planned.probe));
    }
  }
  return form;
}

// Whether it is an explicit specialisation with no contract, of a template that has one.
bool Forms::lacks_contract(const Form& form) const {
  const auto is_its_own = [&](const Definition& each) {
    return each.is_specialisation && each.file == form.file && each.first_line <= form.line &&
           form.line <= each.name_line && !has_contract(each);
  };
  const auto is_its_template = [&](const Definition& each) {
    return each.is_template && each.name == form.name.name && has_contract(each);
  };
  return std::ranges::any_of(definitions_, is_its_own) && std::ranges::any_of(definitions_, is_its_template);
}

std::vector<Form> Forms::resolve(llvm::Module& device) {
  std::vector<Form> forms;
  std::set<std::pair<const void*, std::string>> seen;
  for (const Planned& planned : planned_) {
    llvm::Function* function = planned.mangled.empty() ? nullptr : device.getFunction(planned.mangled);
    llvm::GlobalVariable* probe = device.getNamedGlobal(Compiler::probe_name(planned.probe));
    if (probe != nullptr) function = llvm::dyn_cast<llvm::Function>(probe->getInitializer()->stripPointerCasts());
    std::optional<Form> form;
    if (function != nullptr && !function->isDeclaration() && is_kernel(*function)) form = form_of(*function);
    if (!form) {
      if (seen.emplace(planned.definition, planned.form.name.signature).second) forms.push_back(obstructed(planned));
      continue;
    }
    if (!seen.emplace(function, "").second) continue;
    form->function = function;
    form->settings_used = planned.form.settings_used;
    if (lacks_contract(*form)) {
      form->obstacle = {"an explicit specialisation with no contract, of a template that has one",
                        places_.span(form->file->path, form->line, form->name.name),
                        "give it a `// kverify:` comment of its own"};
    }
    // Clang gives the names of the template's first declaration, and a contract has those of its definition.
    std::vector<TemplateArgument>& arguments = form->name.arguments;
    if (planned.definition != nullptr && planned.definition->parameters.size() == arguments.size()) {
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (!planned.definition->parameters[i].empty()) arguments[i].parameter = planned.definition->parameters[i];
      }
    }
    forms.push_back(std::move(*form));
  }
  std::ranges::stable_sort(forms, {}, [](const Form& form) {
    std::vector<int> position = form.file->position;
    position.push_back(form.line);
    return position;
  });
  return forms;
}

}  // namespace kv::importer
