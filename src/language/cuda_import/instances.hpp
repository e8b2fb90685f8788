// Finds the kernels of a file, with each template instantiated as the file launches it or as --set asks.
#pragma once

#include "language/cuda_import/contract.hpp"
#include "language/cuda_import/unit.hpp"

namespace kv::cuda_import {

struct Instance {
  std::string name;  // with a number, if kernels overload it
  std::vector<ir::Setting> settings;
  ir::Span span;
  Node function;
  Words contract;
  std::optional<Unsupported> obstacle;  // then there is no function
};

struct Instances {
  std::vector<Instance> kernels;                 // in source order
  std::map<std::string, std::string> constants;  // the macros and constants that contracts name
  std::set<std::string> settings_used;
  std::string appendix;  // if not empty, the answer is complete only after a parse with this at the file's end
};

Instances find_instances(Unit& unit, const frontend::Options& configuration);

}  // namespace kv::cuda_import
