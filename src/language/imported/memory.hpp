// Gives buffers and slots their extents, and makes one buffer of the pointers into one allocation.
#pragma once

#include "language/imported/binding.hpp"
#include "language/imported/frame.hpp"

namespace kv::imported {

// The buffers and slots that are left without extents, each with the items of a comment that would state them.
using Unsized = std::map<std::string, std::string>;

// Changes `frame.kernel`, and the fields of `bound` but for its kernel. `premises` gets what the new scalars are.
Unsized bind_memory(Frame& frame, const Choice& choice, Premises& premises, Bound& bound);

}  // namespace kv::imported
