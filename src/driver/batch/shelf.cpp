#include "driver/batch/shelf.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace kv::batch {

Shelf::~Shelf() {
  for (const std::span<char> mapping : mappings_) munmap(mapping.data(), mapping.size());
}

std::string_view Shelf::keep(std::string_view bytes) {
  constexpr size_t kLeastMapping = size_t{16} << 20;
  if (const auto known = kept_.find(bytes); known != kept_.end()) return *known;
  if (bytes.size() > free_.size()) {
    const size_t size = std::max(bytes.size(), kLeastMapping);
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    let_go();
    free_ = mappings_.emplace_back(static_cast<char*>(start), size);
  }
  const std::string_view copy(free_.data(), bytes.copy(free_.data(), bytes.size()));
  free_ = free_.subspan(bytes.size());
  return *kept_.insert(copy).first;
}

void Shelf::let_go() const {
  for (const std::span<char> mapping : mappings_) madvise(mapping.data(), mapping.size(), MADV_DONTNEED);
}

}  // namespace kv::batch
