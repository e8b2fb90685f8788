// Declarations for the file's end, through which the next parse works out constants and instantiates templates.
#pragma once

#include "language/cuda_import/unit.hpp"

namespace kv::cuda_import {

class Appendix {
 public:
  explicit Appendix(const Unit& unit);

  const std::string& text() const { return text_; }
  static bool declares(const Node& declaration);

  // These give null until a parse has had the text, and if it does not compile.
  Node constant(const std::string& name);
  // `arguments` are in angle brackets, and `signature` in parentheses. Either may be empty.
  Node instance(const Node& pattern, const std::string& arguments, const std::string& signature = "");

 private:
  Node declare(const std::string& before_name, const std::string& after_name);

  std::map<std::string, Node> parsed_;
  std::set<std::string> asked_;
  std::string text_;
};

}  // namespace kv::cuda_import
