#include "importer/ptx/translate.hpp"

#include "importer/ptx/operation.hpp"

namespace kv::importer::ptx {
namespace {

Translation find_in(std::initializer_list<const Table*> tables, const std::string& opcode) {
  for (const Table* table : tables) {
    if (const auto found = table->find(opcode); found != table->end()) return found->second;
  }
  return nullptr;
}

Translation find_pure(const Operation& op) {
  const Translation on_floats = op.has_float_type() ? find_in({&float_instructions()}, op.opcode) : nullptr;
  if (on_floats != nullptr) return on_floats;
  return find_in({&integer_instructions(), &bit_instructions(), &comparing_instructions(), &moving_instructions()},
                 op.opcode);
}

Translation find_effect(const Operation& op) {
  static const Table kEnds = {{"exit", [](Operation& end) { end.b.exit(); }},
                              {"trap", [](Operation& end) { end.b.trap(); }}};
  return find_in({&dividing_instructions(), &memory_instructions(), &collective_instructions(), &tensor_instructions(),
                  &pipeline_instructions(), &kEnds},
                 op.opcode);
}

// "mbarrier.init" of "mbarrier.init.shared.b64".
std::string family_of(const std::string& mnemonic) {
  return mnemonic.substr(0, mnemonic.find('.', mnemonic.find('.') + 1));
}

bool has_any(const Program& program, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(program.instructions, [&](const Instruction& instruction) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return instruction.mnemonic.starts_with(start); });
  });
}

void refuse_what_the_device_decides(const Program& program) {
  // A wait that lanes leave one by one is written so in NVIDIA's own libraries.
  const bool is_wait = has_any(program, {"mbarrier.try_wait", "mbarrier.test_wait"});
  for (const Instruction& instruction : program.instructions) {
    if (instruction.mnemonic == "bra.uni" && !instruction.guard.empty() && !is_wait)
      throw Refusal{"a conditional `bra.uni`, which promises that all lanes go one way"};
  }
  if (has_any(program, {"sub.cc", "subc"}) && has_any(program, {"add.cc", "addc", "mad.hi.cc", "mad.lo.cc", "madc"}))
    throw Refusal{"carries and borrows in one `asm` statement"};
}

class Translator {
 public:
  Translator(Builder& builder, Registers& registers) : b_(builder), registers_(registers) {}

  void run(const Program& program) {
    refuse_what_the_device_decides(program);
    registers_.declare(kCarry, b_.getInt1Ty());
    for (const Declaration& declared : program.registers) {
      const auto type = find_type(b_.getContext(), declared.type);
      if (!type) throw Refusal{"a PTX register of type `." + declared.type + "`"};
      registers_.declare(declared.name, type->whole());
    }
    for (const Instruction& instruction : program.instructions) {
      for (const std::string& name : instruction.labels) {
        if (!labels_.emplace(name, b_.split()->getSuccessor(0)).second)
          throw Refusal{"two PTX labels called `" + name + "`"};
      }
      if (!instruction.mnemonic.empty()) translate_one(instruction);
      registers_.end_instruction();
    }
    for (const auto& [branch, name] : jumps_) {
      if (!labels_.contains(name)) throw Refusal{"a PTX branch to `" + name + "`, outside its `asm` statement"};
    }
    for (const auto& [branch, name] : jumps_) branch->setSuccessor(0, labels_.at(name));
  }

 private:
  Value* guard_of(const Instruction& instruction) {
    if (instruction.guard.empty()) return nullptr;
    const Instruction reader{.mnemonic = instruction.mnemonic, .operands = instruction.guard};
    return Operation(b_, registers_, reader, nullptr).predicate(0);
  }

  void translate_one(const Instruction& instruction) {
    Value* guard = guard_of(instruction);
    Operation op(b_, registers_, instruction, nullptr);
    if (op.opcode == "bra") {
      op.take("uni");
      op.ignore(0);
      op.finish();
      if (labels_.contains(instruction.operands[0].name)) registers_.jump_back();
      jumps_.emplace_back(b_.jump(guard), instruction.operands[0].name);
    } else if (const Translation pure = find_pure(op)) {
      Operation guarded(b_, registers_, instruction, guard);
      pure(guarded);
      guarded.finish();
    } else if (const Translation effect = find_effect(op)) {
      if (guard == nullptr) effect(op);
      if (guard != nullptr) b_.when(guard, [&] { effect(op); });
      op.finish();
    } else {
      throw Refusal{"the PTX instruction `" + family_of(instruction.mnemonic) + "`"};
    }
  }

  Builder& b_;
  Registers& registers_;
  std::map<std::string, llvm::BasicBlock*> labels_;
  std::vector<std::pair<llvm::BranchInst*, std::string>> jumps_;
};

std::string operand_name(size_t position) { return "$" + std::to_string(position); }

}  // namespace

Values translate(Builder& builder, std::string_view text, const std::vector<Output>& outputs, const Values& inputs) {
  const Program program = parse(text);
  Registers registers(builder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    registers.declare(operand_name(i), outputs[i].type, outputs[i].first);
    if (outputs[i].may_be_an_input) registers.share_with_inputs(operand_name(i));
  }
  for (size_t i = 0; i < inputs.size(); ++i) registers.declare_input(operand_name(outputs.size() + i), inputs[i]);
  Translator(builder, registers).run(program);
  Values results;
  for (size_t i = 0; i < outputs.size(); ++i) results.push_back(registers.read(operand_name(i)));
  return results;
}

}  // namespace kv::importer::ptx
