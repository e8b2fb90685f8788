// The PyTorch operator `torch.ops.kverify.NAME`, which calls a launcher.
#pragma once

#include <string>

#include "backend/cuda/program.hpp"

namespace kv::cuda {

// The launcher's name, with a trailing underscore if Python or PyTorch has taken it.
std::string operator_name(const std::string& launcher);

// The text follows source(), and with `checks_contents` also check_source(), in the same file.
std::string operator_source(const checker::Accepted& accepted, const Options& options, bool checks_contents);
std::string operator_source(const program::Accepted& accepted, const Options& options, bool checks_contents);

}  // namespace kv::cuda
