// The kernels that the text defines. Clang's output shows nothing of a template that has no instance.
#pragma once

#include <string>
#include <vector>

#include "importer/compile/user_files.hpp"

namespace kv::importer {

struct Definition {
  const UserFile* file = nullptr;
  int first_line = 0, name_line = 0;
  std::string scope, name;  // the scope is "a::b::", without anonymous namespaces
  bool is_template = false, is_specialisation = false;
  bool has_defaults = false;            // for its first template parameter, so perhaps for all
  std::vector<std::string> parameters;  // of the template; empty where one has no name
};

// Of Clang's preprocessed text.
std::vector<Definition> find_definitions(const std::string& preprocessed, UserFiles& files);
// Of the files as they are written, which shows also the branches that are left out, and not what macros write.
std::vector<Definition> find_written_definitions(const UserFile& file);
bool has_kernel_macro(const UserFile& file);

}  // namespace kv::importer
