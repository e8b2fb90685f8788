// Whether host memory can hold a launch, known before any of it is allocated.
#pragma once

#include <filesystem>
#include <string>

#include "checker/ir/program.hpp"
#include "execute/interpreter/contract.hpp"
#include "execute/run/request.hpp"

namespace kv::run {

struct Headroom {
  Integer bytes;      // that this process can still take
  std::string limit;  // what sets it: "under the limit of the control group"
};

// The least that the machine, the control groups and the resource limits leave. `root` holds /proc and /sys.
Headroom headroom(const std::filesystem::path& root = "/");

// The most that preparing, running and saving the launch adds to what the request holds. `program` is null unless the
// kernel is its frame.
Integer bytes_needed(const ir::Kernel& kernel, const program::Program* program, const Request& request,
                     const interpreter::Launch& call, const interpreter::Geometry& geometry);

// Throws UsageError that starts with `what` unless there is that much headroom.
void require_memory(const std::string& what, const Integer& bytes);

}  // namespace kv::run
