// Kernels with `ensures` clauses, for the tests of this folder.
#pragma once

#include <fstream>
#include <sstream>

#include "prove/ensures/prover.hpp"
#include "support/proved.hpp"

namespace kv::test {

inline std::string text_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline bool says(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

inline std::string with_edit(std::string text, const std::string& from, const std::string& to) {
  const size_t position = text.find(from);
  if (position == std::string::npos) throw std::invalid_argument("the text lacks " + from);
  return text.replace(position, from.size(), to);
}

// A file's one kernel, or the named one, perhaps with a piece of its text replaced.
struct Subject {
  std::string path, kernel, from, to;

  frontend::Compilation compile() const {
    frontend::Options options;
    if (!kernel.empty()) options.only = kernel;
    const std::string text = text_of(path);
    const size_t start = text.find("kernel " + kernel);
    return pipeline::load(path, text.substr(0, start) + with_edit(text.substr(start), from, to), options);
  }
  checker::Accepted safe() const { return proved(compile()); }
  std::string certificate() const {
    const ensures_prover::Search search = ensures_prover::search(safe());
    if (!search.certificate) throw NotProved(path + " " + kernel + ": " + search.open.at(0).reason);
    return *search.certificate;
  }
};

inline Subject in_corpus(const std::string& name, const std::string& from = "", const std::string& to = "") {
  return {"tests/corpus/ensures/" + name + ".kv", "", from, to};
}

inline Subject in_ml(const std::string& name, const std::string& from = "", const std::string& to = "") {
  return {"tests/corpus/ml/" + name + ".kv", "", from, to};
}

inline Subject in_example(const std::string& name, const std::string& from = "", const std::string& to = "") {
  return {"examples/" + name + ".kv", name, from, to};
}

inline Subject in_file(const std::string& file, const std::string& kernel, const std::string& from = "",
                       const std::string& to = "") {
  return {"tests/ensures/kernels/" + file + ".kv", kernel, from, to};
}

}  // namespace kv::test
