#include "importer/compile/toolchain.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <span>

#include "base/io/files.hpp"
#include "base/io/process.hpp"
#include "importer/compile/dialect.hpp"
#include "importer/compile/messages.hpp"
#include "importer/support/places.hpp"

namespace kv::importer {
namespace {

namespace fs = std::filesystem;

constexpr const char* kClangHint =
    "install it (`apt install clang-22`, or `clang-22` from conda-forge), or name it with KVERIFY_CLANG";
constexpr const char* kToolkitHint =
    "install the CUDA Toolkit, or its headers alone with `micromamba create -p DIR -c conda-forge "
    "cuda-cudart-dev_linux-64 cuda-crt-dev_linux-64 cuda-cccl_linux-64`, and set CUDA_HOME to the folder";
constexpr std::array kTorchFolders{"ATen", "c10", "caffe2", "torch"};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_there(const fs::path& path) { return access(path.c_str(), R_OK) == 0; }

fs::path own_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

// Empty if there is none.
fs::path find_program(const std::string& name) {
  const std::string folders = variable("PATH");
  for (const std::string_view folder : split(folders, ':')) {
    if (access((fs::path(folder) / name).c_str(), X_OK) == 0) return fs::path(folder) / name;
  }
  return {};
}

// Empty if the folder holds no Toolkit.
fs::path headers_under(const fs::path& root) {
  for (const char* folder : {"include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"}) {
    if (!root.empty() && is_there(root / folder / "cuda_runtime.h")) return root / folder;
  }
  return {};
}

fs::path find_toolkit_root() {
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    const std::string root = variable(name);
    if (root.empty()) continue;
    if (!headers_under(root).empty()) return root;
    throw InputError{fmt::format("CUDA's headers are not under `{}`, which {} names", root, name), {}, kToolkitHint};
  }
  const fs::path nvcc = identity_of(find_program("nvcc"));
  // The last is where the scripts put the headers that they fetch.
  for (const fs::path& root : {nvcc.parent_path().parent_path(), fs::path("/usr/local/cuda"),
                               fs::path(variable("CONDA_PREFIX")), own_folder() / "cuda-headers"}) {
    if (!headers_under(root).empty()) return root;
  }
  throw InputError{"CUDA's headers were not found", {}, kToolkitHint};
}

// The number after the last `prefix`, or 0.
int number_after(const std::string& text, const std::string& prefix) {
  const size_t at = text.rfind(prefix);
  return at == std::string::npos ? 0 : static_cast<int>(std::strtol(text.c_str() + at + prefix.size(), nullptr, 10));
}

}  // namespace

Toolchain::Toolchain() {
  own_headers_ = own_folder() / "import-headers";
  if (!is_there(own_headers_)) own_headers_ = own_folder() / KVERIFY_INSTALLED_HEADERS;
  if (!is_there(own_header("shim.h"))) {
    throw InputError{fmt::format("kverify's own headers are not in `{}`", own_headers_), {}, "install kverify again"};
  }
  own_headers_ = identity_of(own_headers_);
  library_folders_ = {own_headers_};
  options_ = {"-isystem", own_headers_};
  find_clang();
  find_toolkit();
  find_host_compiler();
}

void Toolchain::find_clang() {
  clang_ = variable("KVERIFY_CLANG");
  if (clang_.empty()) clang_ = is_there(KVERIFY_CLANG) ? KVERIFY_CLANG : "clang-22";
  // The folders of these variables would be listed, but hold the user's own headers.
  const io::Finished run =
      io::Process({"env", "CPATH=", "CPLUS_INCLUDE_PATH=", clang_, "-x", "c++", "-fsyntax-only", "-v", "/dev/null"})
          .wait();
  if (run.status != 0 || number_after(run.err, "clang version ") != 22) {
    throw InputError{fmt::format("reading CUDA needs Clang 22, and `{}` is {}", clang_,
                                 run.status == 127 ? "not found" : "something else"),
                     {},
                     kClangHint};
  }
  clang_version_ = run.err.substr(0, run.err.find('\n'));
  bool is_listing = false;
  for (const std::string_view line : split(run.err, '\n')) {
    if (is_listing && line.starts_with(' ')) library_folders_.emplace_back(line.substr(1));
    is_listing |= line.starts_with("#include <...>");
    // GCC keeps a few headers for itself, such as omp.h.
    if (constexpr std::string_view kGcc = "Selected GCC installation: "; line.starts_with(kGcc)) {
      library_folders_.push_back(std::string(line.substr(kGcc.size())) + "/include");
      options_.insert(options_.end(), {"-idirafter", library_folders_.back()});
    }
  }
}

void Toolchain::find_toolkit() {
  const fs::path root = find_toolkit_root();
  const std::string headers = identity_of(headers_under(root));
  for (const std::string& folder : {headers, headers + "/cccl"}) {
    // Moving /usr/include forward would hide the C++ library's headers.
    if (!is_there(folder) || std::ranges::count(library_folders_, folder) > 0) continue;
    options_.insert(options_.end(), {"-isystem", folder});
    library_folders_.push_back(folder);
  }
  cuda_version_ = number_after(io::read_file(headers + "/cuda_runtime_api.h"), "#define CUDART_VERSION");
  const int major = cuda_version_ / 1000, minor = cuda_version_ % 1000 / 10;
  const std::string nvcc_says = io::Process({root / "bin/nvcc", "--version"}).wait().out;
  const auto define = [&](const char* name, int value) { options_.push_back(fmt::format("-D{}={}", name, value)); };
  define("__NVCC__", 1);
  define("__CUDACC_VER_MAJOR__", major);
  define("__CUDACC_VER_MINOR__", minor);
  define("__CUDACC_VER_BUILD__", number_after(nvcc_says, fmt::format(", V{}.{}.", major, minor)));
  define("__CUDA_API_VER_MAJOR__", major);
  define("__CUDA_API_VER_MINOR__", minor);
  define("__NVCC_DIAG_PRAGMA_SUPPORT__", 1);
  if (cuda_version_ >= 12080) define("__CUDACC_DEVICE_ATOMIC_BUILTINS__", 1);
}

// Clang calls itself GCC 4.2, and the system's headers rely on that. The user's files get the macros that nvcc has.
void Toolchain::find_host_compiler() {
  const io::Finished run = io::Process({"gcc", "-dM", "-E", "-x", "c++", "/dev/null"}).wait();
  const std::string macros =
      run.status == 0 ? run.out : io::Process({clang_, "-dM", "-E", "-x", "c++", "/dev/null"}).wait().out;
  for (const std::string_view line : split(macros, '\n')) {
    const std::string_view definition = line.substr(line.find(' ') + 1);
    const std::string_view name = definition.substr(0, definition.find(' '));
    if (is_of_host_compiler(name))
      options_.push_back(fmt::format("-D__kverify_{}={}", name, definition.substr(name.size() + 1)));
  }
}

std::vector<std::string> Toolchain::library_folders(const std::vector<std::string>& include_folders) const {
  std::vector<std::string> folders = library_folders_;
  for (const fs::path folder : include_folders) {
    if (is_there(folder / "crt/host_runtime.h")) folders.push_back(folder);
    for (const fs::path mark :
         {"cub/version.cuh", "thrust/version.h", "cuda/std/version", "nv/target", "pybind11/pybind11.h"}) {
      if (is_there(folder / mark)) folders.push_back(folder / *mark.begin());
    }
    // As it is installed. Its own source tree keeps these apart.
    if (!is_there(folder / "torch/extension.h") || !is_there(folder / "ATen/ATen.h")) continue;
    for (const char* part : kTorchFolders) folders.push_back(folder / part);
  }
  return folders;
}

std::vector<std::string> Toolchain::command(Side side, const lifted::Request& request,
                                            const std::string& standard) const {
  const int arch = request.target.version * 10;
  // From sm_90 on, the variant `a` has every instruction of the GPU.
  const bool is_specific = request.target.version >= 90;
  std::vector<std::string> words = {clang_, "-x", "cuda", "-std=" + standard};
  const auto add = [&](std::initializer_list<std::string> more) { words.insert(words.end(), more); };
  add({side == Side::Device ? "--cuda-device-only" : "--cuda-host-only",
       fmt::format("--cuda-gpu-arch={}{}", request.target.name, is_specific ? "a" : ""), "--cuda-feature=+ptx88"});
  // Clang's own search for a Toolkit would only tell it a version, which decides how `<<<` is compiled.
  add({"-nocudainc", "-nocudalib", "--cuda-path=/dev/null", "-Xclang", "-target-sdk-version=12.9"});
  add({"-O0", "-Xclang", "-disable-O0-optnone", "-Xclang", "-disable-llvm-passes", "-ffp-contract=off"});
  add({"-g", "-fdebug-compilation-dir=.", "-fno-discard-value-names"});
  add({"-fintegrated-cc1", "-fno-crash-diagnostics", "-fno-caret-diagnostics", "-fno-color-diagnostics",
       "-fno-spell-checking", "-fmacro-backtrace-limit=0", "-ftemplate-backtrace-limit=0"});
  add({"-Wno-everything", "-Winteger-overflow", "-Wunsequenced", "-Wpacked-non-pod", "-Werror=deprecated-pragma"});
  add({fmt::format("-D__CUDA_ARCH_LIST__={}", arch)});
  if (side == Side::Device) add({"-fstandalone-debug", "-DCUDA_DOUBLE_MATH_FUNCTIONS"});
  if (side == Side::Device) add({"-U__BIGGEST_ALIGNMENT__", "-D__BIGGEST_ALIGNMENT__=16"});
  if (side == Side::Device && request.checks(Property::Overflow)) add({"-ftrapv"});  // see prepare/overflows.cpp
  // With its pass never run, this sanitizer only makes Clang name the type of each access, as it does when optimising.
  if (side == Side::Device) add({"-Xclang", "-fsanitize=type", "-Xclang", "-new-struct-path-tbaa"});
  if (side == Side::Device && is_specific && cuda_version_ >= 12090) {
    add({fmt::format("-D__CUDA_ARCH_SPECIFIC__={}", arch), fmt::format("-D__CUDA_ARCH_FAMILY_SPECIFIC__={}", arch)});
  }
  // A library may ask which compiler this is.
  const std::vector<std::string> libraries = library_folders(request.include_folders);
  for (const fs::path folder : std::span(libraries).subspan(library_folders_.size()))
    add({"--system-header-prefix=" + folder.filename().string() + "/"});
  words.insert(words.end(), options_.begin(), options_.end());
  for (const std::string& definition : request.definitions) add({"-D", definition});
  return words;
}

}  // namespace kv::importer
