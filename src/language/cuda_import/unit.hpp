// A parsed CUDA file: its places, its tokens, and which of its declarations the compiler's errors have spoilt.
#pragma once

#include <compare>
#include <map>
#include <memory>
#include <unordered_map>

#include "language/cuda_import/clang.hpp"
#include "language/cuda_import/translation.hpp"

namespace kv::cuda_import {

struct Position {
  CXFile file = nullptr;
  unsigned offset = 0;
  auto operator<=>(const Position&) const = default;
};

struct Token {
  std::string text;
  Position at;
};

// One that is not CUDA's or the system's.
struct MissingHeader {
  std::string name;
  Position at;
};

struct Doubt;

// What a second parse adds to the file.
struct Additions {
  std::string appendix;  // declarations after the file's end, whose errors do not count
  bool vector_math = false;
};

class Unit {
 public:
  // Throws UsageError.
  Unit(const std::string& path, const std::string& bytes, const ir::Target& target, const Options& options,
       const Additions& additions);

  // The declarations and macros of the user's files and of the appendix, with namespaces opened.
  const std::vector<Node>& declarations() const { return declarations_; }
  const Sources& sources() const { return sources_; }
  const std::vector<Diagnostic>& notes() const { return notes_; }
  bool lacks_vector_math() const;
  bool is_defined_by_option(const std::string& macro) const { return option_macros_.contains(macro); }

  std::vector<std::string> predefined_macros() const;
  const std::vector<MissingHeader>& missing_headers() const { return missing_headers_; }
  // Code that may be a kernel, although the parse shows none there.
  std::vector<Unsupported> unseen_kernels();

  CXFile main_file() const { return main_; }
  std::vector<CXFile> files() const;  // the user's, the main one first
  std::vector<std::string> header_paths() const;
  static bool is_builtin(CXFile file);
  bool is_builtin(const Node& node) const;
  bool is_in_main_file(const Node& node) const;
  static Position position(const Node& node);
  static Position start_of(const Node& node);
  // For a name that a macro's body writes, its place in the definition and that of the macro's use.
  static Position spelling_of(const Node& node);
  static Position writing_of(const Node& node);
  bool contains(const Node& node, const Position& position) const;

  // Line 0 outside the user's files. A span that would leave its line ends with it.
  ir::Span span(const Node& node);
  ir::Span name_span(const Node& node);
  ir::Span span(const Position& begin, unsigned length);

  std::string_view contents(CXFile file) const;
  std::vector<std::pair<unsigned, unsigned>> skipped_ranges(CXFile file) const;  // what `#if` leaves out
  std::vector<Token> tokens(const Position& begin, unsigned end) const;
  std::vector<Token> tokens(const Node& node) const;
  std::vector<Token> live_tokens(CXFile file) const;
  bool has_attribute(const Node& declaration, const std::string& name) const;
  // For `for`, `if` and `switch`: whether each part between the semicolons of its parentheses is there.
  std::vector<bool> header_parts(const Node& statement) const;

  // A number that is the same for equal nodes alone.
  int identify(const Node& node);

  bool has_errors() const { return !errors_.empty(); }
  bool has_error_in(const Node& declaration) const;

  // Clang drops what it cannot compile, at times in silence. Throws Unsupported if the declaration may have lost a
  // part.
  void require_intact(const Node& declaration, const ir::Span& use);
  void require_intact(const std::string& template_argument, const ir::Span& use) const;

 private:
  struct Error {
    Position at;
    std::string message;
    bool is_directive = false;
    bool is_doubt = false;  // it compiles, but might read otherwise with a missing header

    std::string cause() const { return is_doubt ? message : "an error: " + message; }
  };

  void collect_declarations(const Node& scope);
  void collect_errors();
  void add_doubt(const Doubt& doubt);
  void spoil_lost_overloads();
  void find_spoilt_names();
  bool may_be_unseen_kernel(const Node& declaration, const std::set<std::string>& launched) const;
  const Error* error_in_constant_code(const Node& declaration) const;
  const Error* error_outside_bodies(const Node& declaration) const;
  std::optional<Token> spoilt_token(const Node& declaration) const;
  int source_index(CXFile file);

  std::string path_;
  size_t size_;  // of the main file, without the appendix
  std::unique_ptr<void, void (*)(CXIndex)> index_;
  std::unique_ptr<CXTranslationUnitImpl, void (*)(CXTranslationUnit)> unit_;
  CXFile main_ = nullptr;
  std::vector<Node> declarations_;
  std::vector<Error> errors_;
  std::vector<MissingHeader> missing_headers_;
  std::vector<Error> skipped_kernels_;
  std::map<std::string, std::string> spoilt_;  // names, with the errors that they go back to
  std::vector<Diagnostic> notes_;
  Sources sources_;
  std::map<CXFile, int> source_indices_;
  std::unordered_multimap<unsigned, std::pair<Node, int>> identities_;
  std::set<int> intact_;
  std::set<std::string> option_macros_;
};

}  // namespace kv::cuda_import
