// The text of one `asm` statement, as declarations, labels and instructions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kv::importer::ptx {

// Thrown for whatever is not understood. `construct` completes "line 3 has ...".
struct Refusal {
  std::string construct;
};

struct Operand {
  enum class Kind {
    Name,     // a register, a special register, a label, or `$0` for an operand of the statement
    Sink,     // _
    Integer,  // `bits`
    Single,   // 0f3F800000: `bits`
    Double,   // 0d3FF0000000000000 or 1.0: `bits`
    Vector,   // {items}
    Address,  // [items[0] + bits]. A texture has more items
    Pair,     // items[0]|items[1]
  };
  Kind kind = Kind::Name;
  std::string name;
  bool is_negated = false;  // !p
  uint64_t bits = 0;
  std::vector<Operand> items;
};

struct Instruction {
  std::vector<std::string> labels;
  std::vector<Operand> guard;  // @p, or none
  std::string mnemonic;        // "ld.global.f32". Empty after the labels that end a statement
  std::vector<Operand> operands;
};

struct Declaration {
  std::string name, type;
};

// Scopes are resolved: a declared register is renamed to NAME#NUMBER, which no other has.
struct Program {
  std::vector<Declaration> registers;
  std::vector<Instruction> instructions;
};

Program parse(std::string_view text);

}  // namespace kv::importer::ptx
