// The evaluator of known operands, at the edges that specs/semantics.md defines.
#include "checker/ir/evaluate.hpp"

#include "checker/ir/names.hpp"
#include "support/catch.hpp"

namespace kv::ir {

TEST_CASE("integer operations give their specified result, or none where they fault") {
  struct Row {
    Op op;
    Type type;
    Integer a, b;
    std::optional<Integer> result;
  };
  const Integer least = lowest(Type::I32), most = highest(Type::I32);
  const std::vector<Row> rows = {{Op::Add, Type::I32, most, 1, {}},
                                 {Op::WrappingAdd, Type::I32, most, 1, least},
                                 {Op::Subtract, Type::U8, 0, 1, 255},
                                 {Op::Negate, Type::I32, least, 0, {}},
                                 {Op::Divide, Type::I32, -7, 2, -3},
                                 {Op::Divide, Type::Exact, 1, 0, {}},
                                 {Op::Remainder, Type::I32, -7, 2, -1},
                                 {Op::Remainder, Type::I32, least, -1, {}},
                                 {Op::CeilDivide, Type::I32, -7, 2, -3},
                                 {Op::CeilDivide, Type::I32, -7, -2, 4},
                                 {Op::CeilDivide, Type::I32, most, 2, 1 << 30},
                                 {Op::ShiftLeft, Type::I32, 1, 31, {}},
                                 {Op::ShiftLeft, Type::U8, 255, 7, 128},
                                 {Op::ShiftLeft, Type::U8, 0, 8, {}},
                                 {Op::ShiftLeft, Type::Exact, 1, 64, Integer(1) << 64},
                                 {Op::ShiftRight, Type::I32, -7, 1, -4},
                                 {Op::ShiftRight, Type::Exact, 1, -1, {}},
                                 {Op::BitNot, Type::U8, 1, 0, 254},
                                 {Op::BitNot, Type::Exact, 0, 0, -1},
                                 {Op::Convert, Type::I8, 128, 0, {}},
                                 {Op::Convert, Type::U8, -1, 0, 255},
                                 {Op::Convert, Type::Bool, 2, 0, 1},
                                 {Op::Bitcast, Type::I8, 255, 0, -1},
                                 {Op::Less, Type::Bool, -1, 0, 1},
                                 {Op::Select, Type::I32, 1, 2, {}}};
  for (const Row& row : rows) {
    INFO(name(row.op) << ' ' << name(row.type) << ' ' << row.a << ' ' << row.b);
    CHECK((integer_result(row.op, row.type, row.a, row.b) == row.result));
  }
}

}  // namespace kv::ir
