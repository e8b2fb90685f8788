#include "driver/batch/compile_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <deque>
#include <map>
#include <utility>

#include "base/diagnostics/input_error.hpp"
#include "base/io/files.hpp"
#include "driver/batch/paths.hpp"

namespace kv::batch {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxOptionsFileBytes = uint64_t{1} << 20;
constexpr size_t kMaxOptionsFiles = 64;

enum class FlagRole {
  Include,
  SystemInclude,
  LastInclude,
  Define,
  Undefine,
  OptionsFile,
  HostOptions,
  Standard,
  Language,
  Gpu,
  GenerateCode,
  Relocatable,
  Skipped,  // its value may look like a flag
};

struct ValuedFlag {
  std::string_view name;
  FlagRole role;
  bool joins = false;  // the value may follow with nothing between
};

constexpr auto kValuedFlags = std::to_array<ValuedFlag>({
    {"-I", FlagRole::Include, true},
    {"--include-path", FlagRole::Include},
    {"--include-directory", FlagRole::Include},
    {"-isystem", FlagRole::SystemInclude, true},
    {"--system-include", FlagRole::SystemInclude},
    {"-idirafter", FlagRole::LastInclude, true},
    {"--include-directory-after", FlagRole::LastInclude},
    {"-D", FlagRole::Define, true},
    {"--define-macro", FlagRole::Define},
    {"-U", FlagRole::Undefine, true},
    {"--undefine-macro", FlagRole::Undefine},
    {"@", FlagRole::OptionsFile, true},
    {"-optf", FlagRole::OptionsFile},
    {"--options-file", FlagRole::OptionsFile},
    {"-Xcompiler", FlagRole::HostOptions},
    {"--compiler-options", FlagRole::HostOptions},
    {"-Wp,", FlagRole::HostOptions, true},
    {"-std", FlagRole::Standard},
    {"--std", FlagRole::Standard},
    {"-x", FlagRole::Language, true},
    {"--x", FlagRole::Language},
    {"-arch", FlagRole::Gpu},
    {"--gpu-architecture", FlagRole::Gpu},
    {"--cuda-gpu-arch", FlagRole::Gpu},
    {"--offload-arch", FlagRole::Gpu},
    {"-gencode", FlagRole::GenerateCode},
    {"--generate-code", FlagRole::GenerateCode},
    {"-rdc", FlagRole::Relocatable},
    {"--relocatable-device-code", FlagRole::Relocatable},
    {"-o", FlagRole::Skipped},
    {"-Xarch_host", FlagRole::Skipped},
    {"-Xcudafe", FlagRole::Skipped},
    {"-Xlinker", FlagRole::Skipped},
    {"--linker-options", FlagRole::Skipped},
    {"-Xnvlink", FlagRole::Skipped},
    {"--nvlink-options", FlagRole::Skipped},
    {"-Xptxas", FlagRole::Skipped},
    {"--ptxas-options", FlagRole::Skipped},
});

// The starts of flags that change what the code means, and that the importer cannot take. A shell would have expanded
// the last two.
constexpr auto kRefusedFlags = std::to_array<std::string_view>({"-include",
                                                                "--include=",
                                                                "--pre-include",
                                                                "-imacros",
                                                                "--imacros",
                                                                "-iquote",
                                                                "-iprefix",
                                                                "-iwithprefix",
                                                                "--include-prefix",
                                                                "--include-with-prefix",
                                                                "-isystem-after",
                                                                "-cxx-isystem",
                                                                "-ivfsoverlay",
                                                                "-I-",
                                                                "--config",
                                                                "-undef",
                                                                "-trigraphs",
                                                                "-ftrigraphs",
                                                                "-m32",
                                                                "-funsigned-char",
                                                                "-fno-signed-char",
                                                                "-fshort-enums",
                                                                "-fshort-wchar",
                                                                "-fpack-struct",
                                                                "--no-align-double",
                                                                "$",
                                                                "`"});

// The macros that nvcc defines for its switches.
const std::map<std::string_view, std::string_view> kSwitchMacros = {
    {"-G", "__CUDACC_DEBUG__"},
    {"--device-debug", "__CUDACC_DEBUG__"},
    {"-dc", "__CUDACC_RDC__"},
    {"--device-c", "__CUDACC_RDC__"},
    {"-expt-relaxed-constexpr", "__CUDACC_RELAXED_CONSTEXPR__"},
    {"--expt-relaxed-constexpr", "__CUDACC_RELAXED_CONSTEXPR__"},
    {"-extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
    {"--extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
    {"-expt-extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
    {"--expt-extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
};

// nvcc splits at the commas that are neither escaped nor between double quotes.
std::vector<std::string> split_at_commas(std::string_view list) {
  std::vector<std::string> items(1);
  bool is_quoted = false;
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == '"') is_quoted = !is_quoted;
    if (list[at] == ',' && !is_quoted) {
      items.emplace_back();
    } else {
      if (list.substr(at).starts_with("\\,")) ++at;
      items.back() += list[at];
    }
  }
  std::erase(items, "");
  return items;
}

std::string macro_name(const std::string& definition) { return definition.substr(0, definition.find_first_of("=(")); }

bool may_be_predefined(const std::string& macro) {
  if (macro.starts_with("__")) return !macro.starts_with("__CUDA_NO_");
  return macro == "linux" || macro == "unix" || macro == "_GNU_SOURCE" || macro == "_LP64";
}

// The importer brings its own CUDA headers.
bool is_toolkit_folder(const fs::path& folder) {
  std::error_code ignored;
  const fs::path top = folder.filename() == "cccl" ? folder.parent_path() : folder;
  return fs::exists(top / "cuda_runtime.h", ignored) && fs::exists(top / "crt" / "host_config.h", ignored);
}

class CommandReader {
 public:
  CommandReader(const std::vector<std::string>& words, fs::path directory) : directory_(std::move(directory)) {
    // A launcher such as ccache may come first.
    for (const std::string& word : words) {
      if (word.starts_with('-')) break;
      is_nvcc_ = is_nvcc_ || fs::path(word).stem() == "nvcc";
    }
    push(words, is_nvcc_);
  }

  CompileCommand read(bool takes_targets) && {
    CompileFlags flags;
    try {
      while (!words_.empty()) take_flag(pop());
      flags = {.include_folders = folders(), .definitions = definitions()};
    } catch (const UsageError& error) {
      command_.builds.push_back({.refusal = error.what()});
      return std::move(command_);
    }
    for (const std::string& gpu : takes_targets ? gpus_ : std::set<std::string>()) {
      flags.target = ir::find_target(gpu);
      if (!flags.target) {
        command_.notes.insert(
            fmt::format("it is compiled for `{}`, which is no target of kverify, and is verified for {} in its place",
                        gpu, ir::Target{}.name));
      }
      command_.builds.push_back(flags);
    }
    if (command_.builds.empty()) command_.builds.push_back(flags);
    return std::move(command_);
  }

 private:
  struct Word {
    std::string text;
    bool is_for_nvcc = false;  // and not for its host compiler, or for Clang
  };
  struct MacroFlag {
    int turn = 0;
    bool defines = false;
    std::string text;
  };

  void push(const std::vector<std::string>& words, bool is_for_nvcc) {
    for (size_t index = words.size(); index-- > 0;) {
      // These only pass the next word on.
      const std::string& word = words[index];
      if (word != "-Xclang" && word != "-Xpreprocessor") words_.push_front({word, is_for_nvcc});
    }
  }

  Word pop() {
    Word word = std::move(words_.front());
    words_.pop_front();
    return word;
  }

  void take_flag(const Word& word) {
    const std::string& text = word.text;
    const auto starts_it = [&](std::string_view start) { return text.starts_with(start); };
    if (text == "--include" || std::ranges::any_of(kRefusedFlags, starts_it)) refuse(text);
    if (word.is_for_nvcc && kSwitchMacros.contains(text)) define_for_switch(text);
    for (const ValuedFlag& flag : kValuedFlags) {
      if (!text.starts_with(flag.name)) continue;
      std::string value = text.substr(flag.name.size());
      if (value.empty()) {
        if (words_.empty())
          throw UsageError(fmt::format("its compile command ends with `{}`, which needs a value", text));
        value = pop().text;
      } else if (value.starts_with('=')) {
        value.erase(0, 1);
      } else if (!flag.joins) {
        continue;
      }
      return take_value(flag.role, value, word.is_for_nvcc);
    }
  }

  void take_value(FlagRole role, const std::string& value, bool is_for_nvcc) {
    std::vector<std::string> items = {value}, words;
    if (is_for_nvcc || role == FlagRole::HostOptions || role == FlagRole::Gpu || role == FlagRole::GenerateCode) {
      items = split_at_commas(value);
    }
    for (const std::string& item : items) {
      switch (role) {
        case FlagRole::Include:
        case FlagRole::SystemInclude:
        case FlagRole::LastInclude:
          folders_[{role, is_for_nvcc}].push_back(for_display(path_of(item, is_for_nvcc)));
          break;
        case FlagRole::Define:
        case FlagRole::Undefine: {
          // nvcc passes on the host's options first, then its own -U, then its own -D.
          const bool defines = role == FlagRole::Define;
          macros_.push_back({is_for_nvcc ? 1 + static_cast<int>(defines) : 0, defines, item});
          break;
        }
        case FlagRole::OptionsFile:
          std::ranges::move(read_options(path_of(item, is_for_nvcc), is_for_nvcc), std::back_inserter(words));
          break;
        case FlagRole::HostOptions: std::ranges::move(host_words(item), std::back_inserter(words)); break;
        case FlagRole::Standard:
          if (!item.ends_with("++17"))
            command_.notes.insert("it is compiled as " + item +
                                  ", and is read as gnu++17, or as gnu++20 if that fails");
          break;
        case FlagRole::Language: command_.forces_cuda = item == "cu" || item == "cuda"; break;
        case FlagRole::Gpu: add_gpu(item); break;
        case FlagRole::GenerateCode:
          if (item.starts_with("arch=")) add_gpu(item.substr(item.find('=') + 1));
          break;
        case FlagRole::Relocatable:
          if (item == "true") define_for_switch("-dc");
          break;
        case FlagRole::Skipped: break;
      }
    }
    push(words, is_for_nvcc && role == FlagRole::OptionsFile);
  }

  // nvcc runs its tools through a shell, which takes off quotes and splits at spaces.
  std::vector<std::string> host_words(const std::string& item) const {
    if (!is_nvcc_) return {item};
    const bool is_quoted = item.size() > 1 && item.starts_with('"') && item.ends_with('"');
    return split_words(is_quoted ? item.substr(1, item.size() - 2) : item);
  }

  fs::path path_of(std::string item, bool is_for_nvcc) const {
    if (is_for_nvcc) std::erase(item, '"');
    return directory_ / item;
  }

  std::vector<std::string> read_options(const fs::path& path, bool is_for_nvcc) {
    if (command_.files_read.size() == kMaxOptionsFiles) {
      throw UsageError(fmt::format("its compile command reads more than {} files of options", kMaxOptionsFiles));
    }
    command_.files_read.push_back(path);
    std::string text = io::read_file(path, kMaxOptionsFileBytes);
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    return split_words(text, !is_for_nvcc);
  }

  void define_for_switch(const std::string& flag) { macros_.push_back({0, true, std::string(kSwitchMacros.at(flag))}); }

  void add_gpu(const std::string& name) {
    std::string gpu = name.starts_with("compute_") ? "sm" + name.substr(name.find('_')) : name;
    if (gpu.starts_with("sm_") && (gpu.ends_with('a') || gpu.ends_with('f'))) {
      gpu.pop_back();
      command_.notes.insert(fmt::format("it is compiled for `{}`, and is read without that GPU's own macros", name));
    }
    gpus_.insert(gpu);
  }

  // In the order of the search. A folder that is also named as the system's counts only as that.
  std::vector<std::string> folders() {
    std::vector<std::string> all;
    for (const auto& [kind, list] : folders_) {
      for (const fs::path& folder : list) {
        const auto is_system = [&](const auto& other) {
          return other.first.first == FlagRole::SystemInclude && std::ranges::count(other.second, folder) > 0;
        };
        const bool comes_later = kind.first == FlagRole::Include && std::ranges::any_of(folders_, is_system);
        if (!comes_later && !is_toolkit_folder(folder)) all.push_back(folder);
      }
    }
    return all;
  }

  std::vector<std::string> definitions() {
    std::ranges::stable_sort(macros_, {}, &MacroFlag::turn);
    std::map<std::string, std::string> by_name;
    for (const MacroFlag& macro : macros_) {
      if (macro.defines) {
        by_name[macro_name(macro.text)] = macro.text;
      } else {
        if (may_be_predefined(macro.text)) refuse("-U" + macro.text);
        by_name.erase(macro.text);
      }
    }
    std::vector<std::string> all;
    all.reserve(by_name.size());
    for (const auto& [name, definition] : by_name) all.push_back(definition);
    return all;
  }

  [[noreturn]] static void refuse(const std::string& flag) {
    throw UsageError(
        fmt::format("it is compiled with `{}`, which may change its meaning and which kverify cannot apply", flag));
  }

  fs::path directory_;
  bool is_nvcc_ = false;
  std::deque<Word> words_;
  std::map<std::pair<FlagRole, bool>, std::vector<fs::path>> folders_;  // the host compiler's before nvcc's own
  std::vector<MacroFlag> macros_;
  std::set<std::string> gpus_;
  CompileCommand command_;
};

}  // namespace

std::string CompileFlags::text() const {
  std::string words;
  for (const std::string& folder : include_folders) words += " -I" + folder;
  for (const std::string& definition : definitions) words += " -D" + definition;
  if (target) words += " --arch " + std::string(target->name);
  return words.empty() ? "no flags" : words.substr(1);
}

std::vector<std::string> split_words(std::string_view line, bool has_single_quotes) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const char byte = line[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(byte)) != 0) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    const bool escapes = byte == '\\' && at + 1 < line.size() &&
                         (quote == 0 || (quote == '"' && line.find_first_of("\"\\$`", at + 1) == at + 1));
    if (escapes) {
      words.back() += line[++at];
    } else if (quote != 0 && byte == quote) {
      quote = 0;
    } else if (quote == 0 && (byte == '"' || (byte == '\'' && has_single_quotes))) {
      quote = byte;
    } else {
      words.back() += byte;
    }
  }
  if (quote != 0) throw UsageError("a quote in a compile command is not closed");
  return words;
}

CompileCommand read_command(const std::vector<std::string>& words, const fs::path& directory, bool takes_targets) {
  return CommandReader(words, directory).read(takes_targets);
}

}  // namespace kv::batch
