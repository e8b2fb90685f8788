// What can be added to the contract comment of a CUDA kernel, and the edit that adds it.
#pragma once

#include "driver/fixes/precondition.hpp"
#include "driver/pipeline/imported.hpp"

namespace kv::fixes {

// The integer parameters, the comment's sizes, and the extents of the launch that are not constant.
std::vector<Term> terms_of(const imported::Kernel& kernel, const imported::Bound& bound);

// "in x: f32[n], inout y: f32[n]", for all that `bound` lacks extents of. It is a guess until it is proved.
std::optional<std::string> missing_extents(const imported::Kernel& kernel, const imported::Bound& bound,
                                           const pipeline::Options& options);

// A line for each item, after the kernel's comment or else above the kernel. Nothing if no comment would be read there.
std::optional<TextEdit> comment_edit(const Sources& sources, const imported::Kernel& kernel,
                                     const std::vector<std::string>& items);

}  // namespace kv::fixes
