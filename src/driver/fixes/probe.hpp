// Short runs on the interpreter. They discard a wrong edit far more cheaply than the prover can.
#pragma once

#include "driver/fixes/candidates.hpp"
#include "execute/interpreter/interpreter.hpp"

namespace kv::fixes {

// Buffers hold zeros, and an argument that is not named is 1.
interpreter::Status probe(const interpreter::Interpreter& kernel, const Arguments& arguments);

}  // namespace kv::fixes
