// `--emit launch`: all that a host needs to call emitted code, as JSON. specs/launch.schema.json describes it.
#pragma once

#include <string>
#include <string_view>

#include "backend/cuda/program.hpp"

namespace kv::manifest {

std::string launch_document(const checker::Accepted& accepted, const cuda::Options& options = {});
std::string launch_document(const program::Accepted& accepted, const cuda::Options& options = {});

// "sha256:" and 64 hexadecimal digits.
std::string digest(std::string_view bytes);

}  // namespace kv::manifest
