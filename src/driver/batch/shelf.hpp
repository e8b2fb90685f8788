// Bytes that workers can read, and that count toward the memory only of the worker that reads them.
#pragma once

#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace kv::batch {

// It lies in shared mappings, whose pages a forked process does not hold until it touches them.
class Shelf {
 public:
  Shelf() = default;
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf();

  // Equal bytes get the same address.
  std::string_view keep(std::string_view bytes);

  // Takes the pages off this process's account. Their contents stay.
  void let_go() const;

 private:
  std::vector<std::span<char>> mappings_;
  std::span<char> free_;
  std::unordered_set<std::string_view> kept_;
};

}  // namespace kv::batch
