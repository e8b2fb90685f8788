// The functions and statements of CUDA text, as far as brackets and keywords tell, with no preprocessing.
// Nothing here has to be exact: an edit that goes wrong does not compile or is not proved, and is dropped.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "base/diagnostics/diagnostic.hpp"

namespace kv::fixes {

struct CudaStatement {
  enum class Kind { Simple, Block, Branch, Loop };
  Kind kind = Kind::Simple;
  int file = 0;
  size_t begin = 0, end = 0;
  const CudaStatement* parent = nullptr;  // null for the body of a function
  std::vector<const CudaStatement*> children = {};
  std::string function = {};         // its name, on the body of one
  std::set<std::string> calls = {};  // the names before `(` or `<`, but not those of its children

  const CudaStatement& body_of_function() const { return parent ? parent->body_of_function() : *this; }
  bool is_within(const CudaStatement& outer) const { return this == &outer || (parent && parent->is_within(outer)); }
  int count_around(Kind wanted) const {
    return parent ? (parent->kind == wanted ? 1 : 0) + parent->count_around(wanted) : 0;
  }
};

class CudaText {
 public:
  explicit CudaText(const Sources& sources) : sources_(sources) {}

  // Null outside functions. A file is read when it is first asked about.
  const CudaStatement* innermost(const ir::Span& span);

  // Each statement stands before those inside it.
  const std::deque<CudaStatement>& statements() const { return statements_; }

  // Adds a statement beside another, and braces if that is the whole body of a branch or loop.
  Fix insert(const CudaStatement& beside, bool is_after, const std::string& code) const;

 private:
  const Sources& sources_;
  std::map<int, std::vector<const CudaStatement*>> functions_;  // by file
  std::map<ir::Span, const CudaStatement*> found_;
  std::deque<CudaStatement> statements_;
};

}  // namespace kv::fixes
