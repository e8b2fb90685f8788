// What one warp's access costs in global and in shared memory.
#pragma once

#include <cstdint>
#include <vector>

namespace kv::cost {

// The bytes that one lane touches. For a tile, a lane is a 16-byte part of one of its rows.
struct Request {
  int lane = 0;
  int64_t address = 0;
  int bytes = 0;
};

// Adds `first` or, if it is the first row of a tile, the parts of all the rows.
void add_requests(const Request& first, int rows, int64_t pitch_bytes, std::vector<Request>& requests);

// `shift` is added to each address.
int64_t count_sectors(const std::vector<Request>& requests, int64_t shift);

// The lanes that shared memory serves together, for accesses of this many bytes each.
inline int lanes_served_together(int bytes) { return bytes <= 4 ? 32 : 128 / bytes; }

struct Passes {
  int64_t accesses = 0, conflicts = 0;
};
// The requests are in the order of their lanes, and equal in size.
Passes count_passes(const std::vector<Request>& requests, int64_t shift, bool atomic);

}  // namespace kv::cost
