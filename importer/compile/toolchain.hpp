// Clang and CUDA's headers on this machine, and the options that make Clang see a file as nvcc does.
#pragma once

#include <string>
#include <vector>

#include "language/lifted/lifted.hpp"

namespace kv::importer {

enum class Side { Device, Host };

class Toolchain {
 public:
  // Throws InputError, which says how to get what is missing.
  Toolchain();

  // The compiler and every option that the shim depends on.
  std::vector<std::string> command(Side side, const lifted::Request& request, const std::string& standard) const;

  std::string own_header(const std::string& name) const { return own_headers_ + "/kverify/" + name; }
  // With the copies of CUDA's libraries that lie in the user's folders.
  std::vector<std::string> library_folders(const std::vector<std::string>& include_folders) const;
  const std::string& clang_version() const { return clang_version_; }

 private:
  void find_clang();
  void find_toolkit();
  void find_host_compiler();

  std::string clang_, clang_version_, own_headers_;
  std::vector<std::string> options_, library_folders_;
  int cuda_version_ = 0;  // as CUDART_VERSION
};

}  // namespace kv::importer
