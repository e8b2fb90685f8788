// Reads a CUDA file through `kverify-import`. binding.hpp turns what it gives into kernels that can be verified.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "language/frontend/frontend.hpp"
#include "language/imported/comment.hpp"
#include "language/lifted/lifted.hpp"

namespace kv::imported {

struct Options {
  std::vector<std::string> include_folders, definitions;  // -I and -D
  std::vector<int64_t> grid, block;                       // if not empty, they replace the contract's and the host's
  std::set<Property> only;      // if not empty, the kernels are good for these properties alone
  bool drafts_extents = false;  // a buffer with no extents gets a size of its own, not one that no index reaches

  bool checks(Property property) const { return only.empty() || only.contains(property); }
};

// All that is needed to bind a kernel, as often as one likes, without Clang.
struct Kernel {
  lifted::Kernel lifted;
  Words comment;  // its contract; empty if it has none
  Options options;
  // For an instance that nothing launches: the grids, blocks and integers of those that differ from it in types alone.
  std::vector<lifted::Launch> sibling_launches;
};

struct Import {
  Sources sources;              // the file itself, then the headers that spans name
  std::vector<Kernel> kernels;  // but for those whose contracts have errors
  std::vector<InputError> errors;
  std::set<std::string> settings_used;
  std::vector<std::string> included;  // every header of the project that was read
};

bool is_cuda(const std::filesystem::path& path);

// Bad input, and a build with no importer, give errors in the result. `edited` gives, by the path in Import::sources,
// text to read in place of a file's own.
Import import_file(const std::string& path, const frontend::Options& configuration, const Options& options,
                   const std::map<std::string, std::string>& edited = {});

// The kernel as if its comment ended with `items`, such as "requires n % 4 == 0, in x: f32[n]". Besides parameters,
// they may name `blockDim.x`, `gridDim.y` and the like. Throws InputError.
Kernel with_items(Kernel kernel, std::string_view items);

}  // namespace kv::imported
