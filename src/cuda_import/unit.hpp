// A parsed CUDA file: its places, its tokens, and which of its declarations the compiler's errors have spoilt.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "cuda_import/clang.hpp"
#include "cuda_import/translation.hpp"

namespace kv::cuda_import {

struct Position {
  CXFile file = nullptr;
  unsigned offset = 0;
  bool operator==(const Position&) const = default;
};

struct Token {
  std::string text;
  Position at;
};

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

  bool is_builtin(const Node& node) const;
  bool is_in_main_file(const Node& node) const;
  static Position position(const Node& node);
  bool contains(const Node& node, const Position& position) const;

  // Line 0 outside the user's files. A span that would leave its line ends with it.
  ir::Span span(const Node& node);
  ir::Span name_span(const Node& node);
  ir::Span span(const Position& begin, unsigned length);

  std::vector<Token> tokens(const Node& node) const;
  std::vector<Token> main_tokens() const;
  // For `for`, `if` and `switch`: whether each part between the semicolons of its parentheses is there.
  std::vector<bool> header_parts(const Node& statement) const;

  // A number that is the same for equal nodes alone.
  int identify(const Node& node);

  // Clang drops what it cannot compile, at times in silence. Throws Unsupported if the declaration may have lost a
  // part.
  void require_intact(const Node& declaration, const ir::Span& use);

 private:
  struct Error {
    Position at;
    std::string message;
    bool is_directive = false;
  };

  void collect_declarations(const Node& scope);
  void collect_errors();
  void find_spoilt_names();
  const Error* error_outside_bodies(const Node& declaration) const;
  std::optional<Token> spoilt_token(const Node& declaration) const;
  std::vector<Token> tokens(const Position& begin, unsigned end) const;
  std::string_view contents(CXFile file) const;
  int source_index(CXFile file);

  std::string path_;
  size_t size_;  // of the main file, without the appendix
  std::unique_ptr<void, void (*)(CXIndex)> index_;
  std::unique_ptr<CXTranslationUnitImpl, void (*)(CXTranslationUnit)> unit_;
  CXFile main_ = nullptr;
  std::vector<Node> declarations_;
  std::vector<Error> errors_;
  std::map<std::string, std::string> spoilt_;  // names, with the errors that they go back to
  std::vector<Diagnostic> notes_;
  Sources sources_;
  std::map<CXFile, int> source_indices_;
  std::unordered_multimap<unsigned, std::pair<Node, int>> identities_;
  std::set<int> intact_;
  std::set<std::string> option_macros_;
};

}  // namespace kv::cuda_import
