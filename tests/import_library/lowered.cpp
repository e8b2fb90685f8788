#include "lowered.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/SourceMgr.h>

#include <bit>

#include "checker/ir/types.hpp"
#include "importer/library/library.hpp"
#include "support/catch.hpp"

namespace kv::test {

using importer::Primitive;

Lowered::Lowered(const std::string& module) : context_(std::make_unique<llvm::LLVMContext>()) {
  llvm::SMDiagnostic error;
  module_ = llvm::parseAssemblyString(module, error, *context_);
  INFO(module << "\n" << error.getMessage().str());
  REQUIRE(module_ != nullptr);
  function_ = module_->getFunction("f");
  importer::lower_library(*function_);
  REQUIRE_FALSE(llvm::verifyFunction(*function_, &llvm::errs()));
}

namespace {

// `callee` stands between the result's type and the operands.
Lowered calling(const std::string& result, const std::string& callee, const std::vector<std::string>& operands) {
  std::vector<std::string> parameters, arguments;
  for (const std::string& operand : operands) {
    const bool is_constant = operand.find(' ') != std::string::npos && !operand.ends_with('>');
    arguments.push_back(is_constant ? operand : operand + " %a" + std::to_string(arguments.size()));
    if (!is_constant) parameters.push_back(arguments.back());
  }
  const bool is_void = result == "void";
  return Lowered("define " + result + " @f(" + llvm::join(parameters, ", ") + ") {\n" + (is_void ? "" : "%r = ") +
                 "call " + result + " " + callee + "(" + llvm::join(arguments, ", ") + ")\nret " + result +
                 (is_void ? "" : " %r") + "\n}\n" +
                 (callee.starts_with("@") && !callee.starts_with("@llvm.")
                      ? "declare " + result + " " + callee + "(" + llvm::join(parameters, ", ") + ")"
                      : ""));
}

}  // namespace

Lowered Lowered::assembly(const std::string& text, const std::string& outputs, const std::string& inputs) {
  static const std::map<char, std::string> kTypes = {{'h', "i16"},   {'r', "i32"},    {'l', "i64"},
                                                     {'f', "float"}, {'d', "double"}, {'p', "ptr"}};
  std::vector<std::string> constraints, results, operands;
  for (const char letter : outputs) {
    constraints.push_back(std::string("=") + letter);
    results.push_back(kTypes.at(letter));
  }
  for (const char letter : inputs) {
    constraints.emplace_back(1, letter == 'p' ? 'l' : letter);
    operands.push_back(llvm::isDigit(letter) ? results.at(letter - '0') : kTypes.at(letter));
  }
  const std::string result =
      results.size() > 1 ? "{" + llvm::join(results, ", ") + "}" : (results.empty() ? "void" : results[0]);
  return calling(result, "asm \"" + text + "\", \"" + llvm::join(constraints, ",") + "\"", operands);
}

Lowered Lowered::call(const std::string& result, const std::string& callee, const std::vector<std::string>& operands) {
  return calling(result, "@" + callee, operands);
}

std::vector<const llvm::CallInst*> Lowered::calls(Primitive primitive) const {
  std::vector<const llvm::CallInst*> found;
  for (const llvm::Instruction& instruction : llvm::instructions(*function_)) {
    if (importer::primitive_of(&instruction) == primitive) found.push_back(llvm::cast<llvm::CallInst>(&instruction));
  }
  return found;
}

std::string Lowered::refusal() const {
  const auto found = calls(Primitive::Refuse);
  return found.empty() ? "" : importer::refused_construct(*found[0]);
}

std::string Lowered::effects() const {
  static const std::map<Primitive, std::string> kNames = {
      {Primitive::Assert, "Assert"},     {Primitive::Prove, "Prove"},       {Primitive::Requires, "Requires"},
      {Primitive::Refuse, "Refuse"},     {Primitive::Sync, "Sync"},         {Primitive::SyncVote, "SyncVote"},
      {Primitive::WarpSync, "WarpSync"}, {Primitive::Shuffle, "Shuffle"},   {Primitive::Vote, "Vote"},
      {Primitive::Converge, "Converge"}, {Primitive::Fence, "Fence"},       {Primitive::CopyAsync, "CopyAsync"},
      {Primitive::Commit, "Commit"},     {Primitive::Wait, "Wait"},         {Primitive::LoadMatrix, "LoadMatrix"},
      {Primitive::Mma, "Mma"},           {Primitive::LoadTile, "LoadTile"}, {Primitive::StoreTile, "StoreTile"},
      {Primitive::TileMma, "TileMma"}};
  std::vector<std::string> lines;
  for (const llvm::Instruction& instruction : llvm::instructions(*function_)) {
    std::string line;
    llvm::raw_string_ostream(line) << instruction;
    const auto primitive = importer::primitive_of(&instruction);
    if (primitive ? !kNames.contains(*primitive)
                  : !instruction.mayReadOrWriteMemory() && !llvm::isa<llvm::UnreachableInst>(instruction))
      continue;
    // Every address has this check, which tests/import judges.
    if (primitive == Primitive::Assert && importer::primitive_of(instruction.getOperand(0)) == Primitive::InForm)
      continue;
    if (primitive) line = kNames.at(*primitive) + line.substr(line.find('('), line.find(')') + 1 - line.find('('));
    const llvm::Regex name("^ +(%[a-z0-9]+ = )?| %[a-z0-9]+| ![0-9]+");
    while (name.match(line)) line = name.sub("", line);
    lines.push_back(line);
  }
  return llvm::join(lines, "\n");
}

uint64_t f32(float value) { return std::bit_cast<uint32_t>(value); }
uint64_t f64(double value) { return std::bit_cast<uint64_t>(value); }
uint64_t f16(double value) { return ir::float_bits(ir::Type::F16, value); }

}  // namespace kv::test
