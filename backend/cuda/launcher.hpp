// The host function that enforces a contract and launches.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/expressions.hpp"
#include "backend/cuda/writer.hpp"

namespace kv::cuda {

// "const float* A", ..., "int64_t M", ..., "float alpha", without the stream.
std::vector<std::string> launcher_declarations(const ir::Kernel& kernel, const Names& names);

// What the launcher cannot check, a sentence each.
std::vector<std::string> caller_duties(const ir::Kernel& kernel);

// Writes the statements that refuse a launch, into a function that returns `int`: the n-th refusal returns -n.
// It reads only the symbols and preconditions of the kernel, so it also serves a contract that has no body.
class Admission {
 public:
  Admission(Expressions& host, Writer& out) : expr_(host), out_(out) {}

  // The steps that ir.hpp lists, but for the third. `alignments` has an entry for each buffer.
  void check_contract(const std::map<ir::SymbolId, int64_t>& alignments);
  void require(const Code& condition, const std::string& message);

  // The kv::Buffer that check_contract() defined for a buffer.
  const std::string& memory(ir::SymbolId id) const { return memory_.at(id); }

  // The function that turns a status into text.
  std::string describer_text(const std::string& declaration) const;

 private:
  void check_shape(ir::SymbolId id);
  void check_addresses(const std::map<ir::SymbolId, int64_t>& alignments);

  Expressions& expr_;
  Writer& out_;
  std::map<ir::SymbolId, std::string> memory_;
  std::vector<std::string> messages_;
};

// The launcher and its SYMBOL_error function. Internal to the emitter: the kernel is one that the checker accepted.
std::string launcher_text(const ir::Kernel& kernel, const std::string& symbol, bool exported, Helpers& helpers);

}  // namespace kv::cuda
