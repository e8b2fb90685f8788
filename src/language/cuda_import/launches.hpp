// Finds the instances of kernel templates that a file uses, and the places where it may use others.
//
// libclang shows neither explicit instantiations nor calls that have errors. So each mention of a template's name
// must be explained: by a reference that libclang shows there, or by an instance that the appendix makes from the
// same text. The same goes for each launcher, which is a template in which such a mention depends on the parameters.
#pragma once

#include "language/cuda_import/appendix.hpp"
#include "language/cuda_import/macros.hpp"

namespace kv::cuda_import {

struct Launches {
  std::vector<Node> instances;
  std::vector<ir::Span> unresolved;
};

class LaunchFinder {
 public:
  LaunchFinder(Unit& unit, Appendix& appendix, const std::vector<Expansion>& expansions);

  Launches launches_of(const Node& kernel);

 private:
  struct Mention {
    Position spelt, written;  // they differ in a macro's body
    int rank = 1;             // how often the expansion has written this word so far
    bool has_text = false;    // whether the next three say all that stands there
    std::vector<Token> arguments, signature;
    bool is_instantiation = false;
  };
  struct Reference {
    Position written;
    bool is_in_instance = false;
  };
  struct Search {
    Launches launches;
    std::set<int> patterns;
    std::vector<ir::Span> never_instantiated;
  };

  void follow(const Node& function);
  void note_references(const Node& root, bool is_instance);
  bool is_shown(const Mention& mention, bool counts_instances) const;
  bool is_foreign(const std::vector<Token>& words, size_t index) const;
  std::vector<Mention> mentions_of(const Node& pattern) const;
  bool is_launched_by_macro(const Position& argument) const;
  bool means_the_same_everywhere(const std::string& word, const Position& at, std::set<std::string>& checked) const;
  bool is_fixed(const Mention& mention, const Node& pattern) const;
  Node declaration_at(const Position& at) const;
  Node template_at(const Position& at) const;
  bool has_instance(const Node& launcher, bool with_body) const;
  void explain_mentions(const Node& pattern, Search& search);
  void explain_implicit_calls(const Node& member, Search& search);
  void explain_launcher(const Node& launcher, Search& search);

  Unit& unit_;
  Appendix& appendix_;
  const std::vector<Expansion>& expansions_;
  std::vector<Token> tokens_;
  std::multimap<std::string, Node> definitions_;  // the macros, and the declarations outside functions and classes
  std::set<std::string> namespaces_;
  std::map<Position, std::vector<Reference>> references_;  // by where they are spelt
  std::vector<Node> instances_;                            // of every template, in the order of their uses
  std::map<int, Node> class_uses_;                         // the first of each instance of a class template
  std::set<int> followed_;
};

}  // namespace kv::cuda_import
