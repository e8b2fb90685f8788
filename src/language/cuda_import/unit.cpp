#include "language/cuda_import/unit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/diagnostics/utf8.hpp"
#include "embedded_headers.hpp"
#include "language/cuda_import/conditionals.hpp"
#include "language/syntax/decode.hpp"

namespace kv::cuda_import {
namespace {

// These folders exist only in the parser's memory.
constexpr std::string_view kBuiltinFolder = "/kverify-builtin/";
constexpr const char* kPreludePath = "/kverify-builtin/prelude.cuh";
constexpr const char* kVectorMathPath = "/kverify-builtin/last/helper_math.h";

// The prelude stands for these, even if -I leads to the toolkit's own.
constexpr std::array kReplacedHeaders = {"cuda.h",
                                         "cuda_runtime.h",
                                         "cuda_runtime_api.h",
                                         "cuda_fp16.h",
                                         "cuda_bf16.h",
                                         "cooperative_groups.h",
                                         "curand_kernel.h",
                                         "device_functions.h",
                                         "device_launch_parameters.h",
                                         "math_constants.h",
                                         "vector_functions.h",
                                         "vector_types.h",
                                         "assert.h",
                                         "float.h",
                                         "math.h",
                                         "stdint.h",
                                         "stdio.h",
                                         "stdlib.h",
                                         "string.h"};

Position expansion_of(CXSourceLocation location) {
  Position position;
  clang().getExpansionLocation(location, &position.file, nullptr, nullptr, &position.offset);
  return position;
}

// In a macro's argument this is where the argument is written.
Position written_at(CXSourceLocation location) {
  Position position;
  clang().getFileLocation(location, &position.file, nullptr, nullptr, &position.offset);
  return position;
}

// In a macro's body this is in the definition.
Position spelt_at(CXSourceLocation location) {
  Position position;
  clang().getSpellingLocation(location, &position.file, nullptr, nullptr, &position.offset);
  return position;
}

Position spelt_at(const Node& node) { return spelt_at(clang().getRangeStart(clang().getCursorExtent(node.raw))); }

Position end_of(const Node& node) { return expansion_of(clang().getRangeEnd(clang().getCursorExtent(node.raw))); }
std::string file_name(CXFile file) { return file == nullptr ? "" : take(clang().getFileName(file)); }

// Comments in old encodings are common in CUDA files, and are no reason to refuse one.
std::string displayable(std::string_view bytes) {
  std::string text = valid_utf8(bytes);
  syntax::decode(text, 0);
  return text;
}

std::vector<std::string> compiler_arguments(const ir::Target& target, const Options& options, bool vector_math) {
  std::vector<std::string> words = {"-xcuda",
                                    "--cuda-device-only",
                                    fmt::format("--cuda-gpu-arch={}", target.name),
                                    fmt::format("--cuda-path={}", kBuiltinFolder),
                                    "-nocudainc",
                                    "-nocudalib",
                                    "-nostdinc",
                                    "-std=c++17",
                                    "-fno-builtin",
                                    "-ferror-limit=0",
                                    "-Wno-everything",
                                    fmt::format("-I{}first", kBuiltinFolder),
                                    fmt::format("-idirafter{}last", kBuiltinFolder),
                                    "-include",
                                    kPreludePath};
  if (vector_math) words.insert(words.end(), {"-include", kVectorMathPath});
  if (options.checks(Property::Assert)) words.emplace_back("-D__KV_CHECKS_ASSERT");
  for (const std::string& folder : options.include_folders) words.insert(words.end(), {"-I", folder});
  for (const std::string& definition : options.definitions) words.insert(words.end(), {"-D", definition});
  return words;
}

// Such a header is taken to configure nothing in the user's code.
bool is_system_header(const std::string& name, bool has_angles) {
  constexpr std::array kFolders = {"sys/", "cuda/", "cub/", "thrust/", "cooperative_groups/", "nvtx3/", "GL/"};
  constexpr std::string_view kStems =
      " complex ctype dlfcn errno fcntl fenv getopt inttypes limits malloc memory omp pthread signal stdarg stdbool "
      "stddef strings time unistd windows cuComplex cublas cublasLt cublas_v2 cuda_fp8 cuda_gl_interop cuda_pipeline "
      "cuda_profiler_api cudnn cufft curand cusolverDn cusparse device_atomic_functions device_types driver_types "
      "math_functions mma nvToolsExt sm_20_atomic_functions sm_20_intrinsics sm_30_intrinsics cutil cutil_inline "
      "helper_cuda helper_functions helper_string helper_timer ";
  if (has_angles && name.find_first_of("./") == std::string::npos) return true;
  if (std::ranges::any_of(kFolders, [&](const char* folder) { return name.starts_with(folder); })) return true;
  return name.ends_with(".h") && kStems.find(" " + name.substr(0, name.size() - 2) + " ") != std::string_view::npos;
}

}  // namespace

Unit::Unit(const std::string& path, const std::string& bytes, const ir::Target& target, const Options& options,
           const Additions& additions)
    : path_(path.starts_with('-') ? "./" + path : path),
      size_(bytes.size()),
      index_(clang().createIndex(0, 0), clang().disposeIndex),
      unit_(nullptr, clang().disposeTranslationUnit),
      sources_{{path, displayable(bytes)}} {
  std::vector<std::pair<std::string, std::string>> texts = {
      {path_, bytes + "\n\n" + additions.appendix},
      {kPreludePath, kPrelude},
      {kVectorMathPath, kVectorMath},
      {fmt::format("{}last/cutil_math.h", kBuiltinFolder), fmt::format("#include \"{}\"\n", kVectorMathPath)}};
  for (const char* header : kReplacedHeaders) texts.emplace_back(fmt::format("{}first/{}", kBuiltinFolder, header), "");
  std::vector<CXUnsavedFile> files;
  files.reserve(texts.size());
  for (const auto& [name, text] : texts) files.push_back({name.c_str(), text.data(), text.size()});
  const std::vector<std::string> words = compiler_arguments(target, options, additions.vector_math);
  std::vector<const char*> arguments(words.size());
  std::ranges::transform(words, arguments.begin(), &std::string::c_str);

  CXTranslationUnit parsed = nullptr;
  clang().parseTranslationUnit2(index_.get(), path_.c_str(), arguments.data(), static_cast<int>(arguments.size()),
                                files.data(), files.size(),
                                CXTranslationUnit_KeepGoing | CXTranslationUnit_DetailedPreprocessingRecord, &parsed);
  if (parsed == nullptr) throw UsageError(fmt::format("libclang cannot parse `{}` for {}", path, target.name));
  unit_.reset(parsed);
  main_ = clang().getFile(parsed, path_.c_str());
  source_indices_[main_] = 0;
  for (const std::string& macro : options.definitions) option_macros_.insert(macro.substr(0, macro.find('=')));
  collect_declarations({clang().getTranslationUnitCursor(parsed)});
  collect_errors();
  for (const Doubt& doubt : find_doubts(*this)) add_doubt(doubt);
  if (!errors_.empty()) find_spoilt_names();
}

void Unit::collect_declarations(const Node& scope) {
  for (const Node& node : scope.children()) {
    if (is_builtin(node)) continue;
    if (node.is(CXCursor_Namespace) || node.is(CXCursor_LinkageSpec)) {
      collect_declarations(node);
    } else {
      declarations_.push_back(node);
    }
  }
}

void Unit::collect_errors() {
  for (unsigned i = 0; i < clang().getNumDiagnostics(unit_.get()); ++i) {
    const std::unique_ptr<void, void (*)(CXDiagnostic)> diagnostic(clang().getDiagnostic(unit_.get(), i),
                                                                   clang().disposeDiagnostic);
    if (clang().getDiagnosticSeverity(diagnostic.get()) < CXDiagnostic_Error) continue;
    const Error error{expansion_of(clang().getDiagnosticLocation(diagnostic.get())),
                      displayable(take(clang().getDiagnosticSpelling(diagnostic.get()))),
                      take(clang().getDiagnosticCategoryText(diagnostic.get())) == "User-Defined Issue"};
    if (error.at.file == nullptr) throw UsageError("the compiler refuses its options: " + error.message);
    if (error.at.file == main_ && error.at.offset > size_ + 1) continue;
    const std::string header = error.message.substr(1, error.message.rfind('\'') - 1);
    const bool has_angles = contents(error.at.file).substr(error.at.offset).starts_with('<');
    if (error.message.ends_with("file not found") && !is_system_header(header, has_angles)) {
      missing_headers_.push_back({header, error.at});
      notes_.push_back({.kind = Diagnostic::Kind::Note,
                        .code = Cause::Import,
                        .message = error.message + ", so it is taken to be empty",
                        .labels = {{span(error.at, 1), ""}},
                        .help = "if it holds device code or macros, name its folder with -I"});
    }
    errors_.push_back(error);
  }
}

std::vector<std::string> Unit::predefined_macros() const {
  std::vector<std::string> names;
  for (const Node& node : Node{clang().getTranslationUnitCursor(unit_.get())}.children()) {
    if (node.is(CXCursor_MacroDefinition) && is_builtin(node)) names.push_back(node.name());
  }
  return names;
}

bool Unit::lacks_vector_math() const {
  return std::ranges::any_of(errors_, [](const Error& error) {
    return error.message.starts_with("invalid operands to binary") ||
           error.message.starts_with("no viable overloaded") ||
           error.message.starts_with("no matching function for call to 'make_");
  });
}

Position Unit::start_of(const Node& node) {
  return expansion_of(clang().getRangeStart(clang().getCursorExtent(node.raw)));
}
Position Unit::position(const Node& node) { return expansion_of(clang().getCursorLocation(node.raw)); }
Position Unit::spelling_of(const Node& node) { return spelt_at(clang().getCursorLocation(node.raw)); }
Position Unit::writing_of(const Node& node) { return written_at(clang().getCursorLocation(node.raw)); }

std::vector<CXFile> Unit::files() const {
  std::vector<CXFile> found = {main_};
  for (const Node& node : declarations_) {
    CXFile file = node.is(CXCursor_InclusionDirective) ? clang().getIncludedFile(node.raw) : nullptr;
    if (!is_builtin(file) && std::ranges::count(found, file) == 0) found.push_back(file);
  }
  return found;
}

std::vector<std::string> Unit::header_paths() const {
  std::vector<std::string> paths;
  for (CXFile file : files()) {
    if (file != main_) paths.push_back(file_name(file));
  }
  return paths;
}

bool Unit::is_builtin(CXFile file) { return file == nullptr || file_name(file).starts_with(kBuiltinFolder); }

bool Unit::is_builtin(const Node& node) const {
  CXFile file = position(node).file;
  return file != main_ && is_builtin(file);
}

bool Unit::is_in_main_file(const Node& node) const { return position(node).file == main_; }

bool Unit::contains(const Node& node, const Position& position) const {
  const Position start = start_of(node);
  return start.file == position.file && start.offset <= position.offset && position.offset <= end_of(node).offset;
}

std::string_view Unit::contents(CXFile file) const {
  size_t size = 0;
  const char* const bytes = clang().getFileContents(unit_.get(), file, &size);
  return {bytes, size};
}

int Unit::source_index(CXFile file) {
  const auto [entry, is_new] = source_indices_.try_emplace(file, -1);
  if (is_new && !is_builtin(file)) {
    entry->second = static_cast<int>(sources_.size());
    sources_.push_back({std::filesystem::path(file_name(file)).lexically_normal(), displayable(contents(file))});
  }
  return entry->second;
}

ir::Span Unit::span(const Position& begin, unsigned length) {
  const int file = source_index(begin.file);
  if (file < 0 || (file == 0 && begin.offset > size_)) return {};
  unsigned line = 0, column = 0;
  clang().getFileLocation(clang().getLocationForOffset(unit_.get(), begin.file, begin.offset), nullptr, &line, &column,
                          nullptr);
  const std::string_view text = contents(begin.file);
  std::string_view before = text.substr(begin.offset - (column - 1), column - 1);
  if (line == 1 && before.starts_with("\xEF\xBB\xBF")) before.remove_prefix(3);
  std::string_view covered = text.substr(begin.offset, length);
  covered = covered.substr(0, covered.find_first_of("\r\n"));
  return {file, static_cast<int>(line), code_points(before) + 1, std::max(code_points(covered), 1)};
}

ir::Span Unit::span(const Node& node) {
  const CXSourceRange extent = clang().getCursorExtent(node.raw);
  const Position begin = written_at(clang().getRangeStart(extent)), end = written_at(clang().getRangeEnd(extent));
  return span(begin, end.file == begin.file && end.offset > begin.offset ? end.offset - begin.offset : 1);
}

ir::Span Unit::name_span(const Node& node) {
  return span(written_at(clang().getCursorLocation(node.raw)), node.name().size());
}

std::vector<Token> Unit::tokens(const Position& begin, unsigned end) const {
  if (begin.file == nullptr) return {};
  const auto at = [&](size_t offset) { return clang().getLocationForOffset(unit_.get(), begin.file, offset); };
  CXToken* raw = nullptr;
  unsigned count = 0;
  const size_t last = std::min<size_t>(end, contents(begin.file).size());
  clang().tokenize(unit_.get(), clang().getRange(at(begin.offset), at(last)), &raw, &count);
  std::vector<Token> found;
  for (unsigned i = 0; i < count; ++i) {
    if (clang().getTokenKind(raw[i]) == CXToken_Comment) continue;
    found.push_back({take(clang().getTokenSpelling(unit_.get(), raw[i])),
                     expansion_of(clang().getTokenLocation(unit_.get(), raw[i]))});
  }
  clang().disposeTokens(unit_.get(), raw, count);
  return found;
}

std::vector<Token> Unit::tokens(const Node& node) const { return tokens(start_of(node), end_of(node).offset); }

// Without those that `#if` leaves out, unless they may be the host's code.
std::vector<Token> Unit::live_tokens(CXFile file) const {
  std::vector<Token> found = tokens({file, 0}, file == main_ ? size_ : UINT32_MAX);
  // A condition can differ on the host only through these words.
  std::set<std::string> suspects;
  if (std::ranges::count(found, "__CUDA_ARCH__", &Token::text) > 0) suspects = {"__CUDA_ARCH__", "else", "elif"};
  for (size_t i = 1; i < found.size() && !suspects.empty(); ++i) {
    if (found[i - 1].text == "define") suspects.insert(found[i].text);
  }
  const std::string_view text = contents(file);
  for (const auto& range : skipped_ranges(file)) {
    const auto is_skipped = [&](const Token& token) {
      return range.first <= token.at.offset && token.at.offset < range.second;
    };
    const size_t line_end = text.find('\n', range.first);
    const bool is_continued = text.substr(range.first, line_end - range.first).find('\\') != std::string_view::npos;
    const auto may_differ = [&](const Token& token) {
      return is_skipped(token) && (token.at.offset < line_end || is_continued || token.text == "elif") &&
             suspects.contains(token.text);
    };
    if (suspects.empty() || std::ranges::none_of(found, may_differ)) std::erase_if(found, is_skipped);
  }
  return found;
}

std::vector<std::pair<unsigned, unsigned>> Unit::skipped_ranges(CXFile file) const {
  CXSourceRangeList* const skipped = clang().getSkippedRanges(unit_.get(), file);
  std::vector<std::pair<unsigned, unsigned>> ranges(skipped->count);
  for (unsigned i = 0; i < skipped->count; ++i) {
    ranges[i] = {expansion_of(clang().getRangeStart(skipped->ranges[i])).offset,
                 expansion_of(clang().getRangeEnd(skipped->ranges[i])).offset};
  }
  clang().disposeSourceRangeList(skipped);
  return ranges;
}

// libclang does not name most attributes, and a macro may have written this one.
bool Unit::has_attribute(const Node& declaration, const std::string& name) const {
  return std::ranges::any_of(declaration.children(), [&](const Node& child) {
    if (!child.is(CXCursor_UnexposedAttr)) return false;
    const Position start = spelt_at(child);
    const auto is_it = [&](const Token& token) { return token.text == name || token.text == "__" + name + "__"; };
    return std::ranges::any_of(tokens(start, start.offset + sizeof "__gnu__ :: "), is_it);
  });
}

std::vector<bool> Unit::header_parts(const Node& statement) const {
  constexpr unsigned kLongestHeader = 1 << 14;
  const Position keyword = spelt_at(statement);
  for (unsigned length = 256; length <= kLongestHeader; length *= 8) {
    std::vector<bool> parts = {false};
    int depth = 0;
    for (const Token& token : tokens(keyword, keyword.offset + length)) {
      if ((token.text == ")" || token.text == "}") && --depth == 0) return parts;
      if (depth == 1 && token.text == ";") {
        parts.push_back(false);
      } else if (depth > 0) {
        parts.back() = true;
      }
      if (token.text == "(" || token.text == "{") ++depth;
    }
  }
  return {};
}

int Unit::identify(const Node& node) {
  const unsigned hash = clang().hashCursor(node.raw);
  const auto [first, last] = identities_.equal_range(hash);
  const auto found = std::find_if(first, last, [&](const auto& entry) { return entry.second.first == node; });
  if (found != last) return found->second.second;
  const auto identity = static_cast<int>(identities_.size());
  identities_.emplace(hash, std::pair(node, identity));
  return identity;
}

}  // namespace kv::cuda_import
