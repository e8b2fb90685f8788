#include "backend/cuda/names.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <iterator>
#include <sstream>

#include "backend/cuda/parameters.hpp"

namespace kv::cuda {
namespace {

constexpr const char* kKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield "
    "compl concept const const_cast consteval constexpr constinit continue decltype default delete do double "
    "dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace "
    "new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local "
    "throw true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while "
    "xor xor_eq ";

// The object-like macros of C's and CUDA's headers that is_macro_shaped() does not cover.
constexpr const char* kMacros =
    "BUFSIZ EOF I INFINITY MAXFLOAT NAN NDEBUG NFDBITS NULL NZERO SNAN WCONTINUED WEXITED WNOHANG WNOWAIT WSTOPPED "
    "WUNTRACED complex errno i386 imaginary linux math_errhandling noreturn stderr stdin stdout unix ";

constexpr const char* kUsedByEmittedCode =
    "abs blockDim blockIdx dim3 fabs fabsf fmax fmaxf fmin fminf gridDim max memcpy min threadIdx warpSize "
    "atomicAdd atomicAnd atomicCAS atomicExch atomicMax atomicMin atomicOr atomicXor atomicAdd_block atomicAnd_block "
    "atomicCAS_block atomicExch_block atomicMax_block atomicMin_block atomicOr_block atomicXor_block ";

// At file scope in CUDA's headers, or in what we emit, and absent from the C library.
constexpr const char* kCudaGlobals =
    "all alloca any assert at atexit ballot c10 clock64 cospi cyl_bessel_i0 cyl_bessel_i1 erfcinv erfcx erfinv fdivide "
    "fpclassify half half2 isgreater isless isnormal isunordered kv llmax llmin main norm norm3d norm4d normcdf "
    "normcdfinv nv nv_bfloat16 nv_bfloat162 nv_half nv_half2 nvcuda offsetof ptx rcbrt rhypot rnorm rnorm3d rnorm4d "
    "signbit sincospi sinpi std syncthreads_and syncthreads_count syncthreads_or timespec timeval tm torch ullmax "
    "ullmin umax umin va_arg va_copy va_end va_list va_start wmma ";

// Python's keywords, and the two more that the lexer of PyTorch's schemas has.
constexpr const char* kPythonKeywords =
    "Ellipsis False None NoneType True and as assert async await break class continue def del elif else except finally "
    "for from global if import in is lambda nonlocal not or pass raise return try while with yield ";

std::set<std::string> words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// Such as INT_MAX, M_PIf and L_tmpnam, but not A_tile. No header's macro ends in an underscore.
bool is_macro_shaped(const std::string& name) {
  const size_t underscore = name.find('_');
  if (underscore == std::string::npos || std::isupper(name[0]) == 0) return false;
  const auto is_lower = [](char letter) { return std::islower(letter) != 0; };
  return std::islower(name[underscore + 1]) == 0 ? std::none_of(name.data(), name.data() + underscore, is_lower)
                                                 : name.starts_with("L_") || name.starts_with("P_");
}

bool is_vector_type(const std::string& name) {
  static const auto elements = words("char uchar short ushort int uint long ulong longlong ulonglong float double");
  const size_t digit = name.find_first_of("1234");
  if (digit == std::string::npos || !elements.contains(name.substr(0, digit))) return false;
  const std::string alignment = name.substr(digit + 1);
  return alignment.empty() || alignment == "_16a" || alignment == "_32a";
}

// A launcher named `write` would take the place of the C library's in the whole program.
bool in_c_library(const std::string& name) {
  static void* const library = dlopen("libm.so.6", RTLD_LAZY);  // a search of it covers libc too
  return dlsym(library, name.c_str()) != nullptr;
}

// C++ reserves a leading underscore and two in a row.
std::string without_reserved_underscores(const std::string& name) {
  std::string plain;
  for (const char letter : name) {
    if (letter != '_' || !(plain.empty() || plain.ends_with('_'))) plain += letter;
  }
  return plain.empty() || std::isdigit(plain[0]) != 0 ? "v" + plain : plain;
}

}  // namespace

bool is_reserved(const std::string& name) {
  static const auto listed = [] {
    auto all = words(std::string(kKeywords) + kMacros + kUsedByEmittedCode);
    for (const ir::MathFunction& function : ir::math_functions()) {
      all.emplace(function.name);
      all.insert(std::string(function.name) + "f");
    }
    return all;
  }();
  if (name != without_reserved_underscores(name)) return true;
  if (name.ends_with('_')) return false;
  const auto continues = [&](std::string_view prefix) {
    return name.size() > prefix.size() && name.starts_with(prefix);
  };
  const bool type_name = name.ends_with("_t") && name.size() > 5;
  return listed.contains(name) || is_macro_shaped(name) || type_name || continues("cuda") || continues("CU") ||
         continues("SNAN") || continues("kverify_");
}

bool is_reserved_globally(const std::string& name) {
  static const auto listed = words(kCudaGlobals);
  const bool float_variant = name.ends_with('f') && listed.contains(name.substr(0, name.size() - 1));
  return is_reserved(name) || listed.contains(name) || float_variant || is_vector_type(name) || in_c_library(name);
}

bool is_reserved_in_python(const std::string& name) {
  static const auto listed = words(kPythonKeywords);
  return listed.contains(name);
}

Names::Names(const ir::Kernel& kernel) {
  for (const ir::SymbolId id : launcher_parameters(kernel)) bind(id, kernel.symbols[id].name);
}

std::string Names::fresh(const std::string& wanted) {
  const std::string base = without_reserved_underscores(wanted);
  const auto usable = [](const std::string& name) { return is_reserved(name) ? name + "_" : name; };
  int& copies = copies_[base];
  const int before = copies;
  std::string name;
  do {
    name = usable(++copies == 1 ? base : base + (base.ends_with('_') ? "" : "_") + std::to_string(copies));
  } while (!taken_.insert(name).second);
  in_order_.push_back({name, base, before});
  return name;
}

void Names::leave() {
  while (in_order_.size() > scope_starts_.back()) {
    taken_.erase(in_order_.back().name);
    copies_[in_order_.back().base] = in_order_.back().copies_before;
    in_order_.pop_back();
  }
  scope_starts_.pop_back();
}

}  // namespace kv::cuda
