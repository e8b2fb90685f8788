// What a kernel does in one launch, in a form in which two kernels with like arguments can be compared.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "execute/interpreter/launch.hpp"

namespace kv::test {

struct Inputs {
  std::function<interpreter::Bits(const ir::Symbol& argument)> argument;
  std::function<interpreter::Bits(const ir::Symbol& buffer, int64_t offset)> cell;
};

// Small values that depend only on the seed and on names.
Inputs small_inputs(uint64_t seed);

struct Behaviour {
  std::string ending;  // "finished", "refused", "too long", "hung", or the property at fault
  std::string detail;
  std::map<std::string, std::vector<std::string>> written;  // if it finished: the buffers' last values
};

Behaviour behaviour(const ir::Kernel& kernel, const Inputs& inputs);

// The first difference, or nothing.
std::string difference(const Behaviour& one, const Behaviour& other);

// Runs a pipeline at sizes that go round its rings, in several schedules. Gives the first fault, or nothing.
std::string fault_of_pipeline(const ir::Kernel& kernel);

}  // namespace kv::test
