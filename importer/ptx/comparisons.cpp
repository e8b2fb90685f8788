// set, setp, selp and slct.
#include "importer/ptx/operation.hpp"
#include "importer/ptx/rounding.hpp"

namespace kv::importer::ptx {
namespace {

using llvm::CmpInst;

CmpInst::Predicate take_relation(Operation& op, const Type& type) {
  using Relations = std::map<std::string, CmpInst::Predicate>;
  static const Relations kOfFloats = {
      {"eq", CmpInst::FCMP_OEQ},  {"ne", CmpInst::FCMP_ONE},  {"lt", CmpInst::FCMP_OLT},  {"le", CmpInst::FCMP_OLE},
      {"gt", CmpInst::FCMP_OGT},  {"ge", CmpInst::FCMP_OGE},  {"equ", CmpInst::FCMP_UEQ}, {"neu", CmpInst::FCMP_UNE},
      {"ltu", CmpInst::FCMP_ULT}, {"leu", CmpInst::FCMP_ULE}, {"gtu", CmpInst::FCMP_UGT}, {"geu", CmpInst::FCMP_UGE},
      {"num", CmpInst::FCMP_ORD}, {"nan", CmpInst::FCMP_UNO}};
  static const Relations kOfSigned = {{"eq", CmpInst::ICMP_EQ},  {"ne", CmpInst::ICMP_NE},  {"lt", CmpInst::ICMP_SLT},
                                      {"le", CmpInst::ICMP_SLE}, {"gt", CmpInst::ICMP_SGT}, {"ge", CmpInst::ICMP_SGE}};
  static const Relations kOfUnsigned = {{"eq", CmpInst::ICMP_EQ},  {"ne", CmpInst::ICMP_NE},  {"lt", CmpInst::ICMP_ULT},
                                        {"le", CmpInst::ICMP_ULE}, {"gt", CmpInst::ICMP_UGT}, {"ge", CmpInst::ICMP_UGE},
                                        {"lo", CmpInst::ICMP_ULT}, {"ls", CmpInst::ICMP_ULE}, {"hi", CmpInst::ICMP_UGT},
                                        {"hs", CmpInst::ICMP_UGE}};
  for (const auto& [name, relation] : type.is_float() ? kOfFloats : (type.is_signed ? kOfSigned : kOfUnsigned)) {
    if (op.take(name)) return relation;
  }
  op.refuse();
}

// One answer a lane. For `setp p|q` of a scalar, the second is that of the opposite relation.
Values compare_lanes(Operation& op, const Type& type) {
  Builder& b = op.b;
  const CmpInst::Predicate relation = take_relation(op, type);
  const bool flushes = type.is_float() && op.take("ftz");
  const auto side = [&](size_t index, size_t lane) {
    Value* value = b.unpack(op.in(index, type.whole()), type.scalar)[lane];
    return flushes ? flush_subnormal(b, value) : value;
  };
  Values answers;
  for (size_t lane = 0; lane < type.lanes; ++lane)
    answers.push_back(b.CreateCmp(relation, side(1, lane), side(2, lane)));
  if (type.lanes == 1 && op.has_second()) answers.push_back(b.CreateNot(answers[0]));

  const std::string logic = op.take({"and", "or", "xor"});
  if (logic.empty()) return answers;
  using llvm::Instruction;
  const auto kind = logic == "and" ? Instruction::And : (logic == "or" ? Instruction::Or : Instruction::Xor);
  for (Value*& answer : answers) answer = b.CreateBinOp(kind, answer, op.predicate(3));
  return answers;
}

void set_predicate(Operation& op) {
  const Values answers = compare_lanes(op, op.take_type());
  op.out(answers[0]);
  if (answers.size() == 2) op.out_second(answers[1]);
}

void set_value(Operation& op) {
  const Type result = op.take_type(), compared = op.take_type();
  llvm::Type* lane = compared.lanes == 2 && !result.is_float() ? op.b.getInt16Ty() : result.scalar;
  Value* no = llvm::Constant::getNullValue(lane);
  Values answers = compare_lanes(op, compared);
  for (Value*& answer : answers) answer = op.b.choose(answer, result.is_float() ? real(no, 1) : number(no, -1), no);
  op.out(op.b.pack(answers));
}

void select_by_predicate(Operation& op) {
  llvm::Type* type = op.take_type().whole();
  op.out(op.b.choose(op.predicate(3), op.in(1, type), op.in(2, type)));
}

void select_by_sign(Operation& op) {
  Builder& b = op.b;
  llvm::Type* type = op.take_type().whole();
  const Type tested = op.take_type();
  Value* value = op.in(3, tested.scalar);
  if (tested.is_float() && op.take("ftz")) value = flush_subnormal(b, value);
  Value* is_first = tested.is_float() ? b.CreateFCmpOGE(value, real(value, 0)) : b.CreateIsNotNeg(value);
  op.out(b.choose(is_first, op.in(1, type), op.in(2, type)));
}

}  // namespace

const Table& comparing_instructions() {
  static const Table table = {
      {"setp", set_predicate}, {"set", set_value}, {"selp", select_by_predicate}, {"slct", select_by_sign}};
  return table;
}

}  // namespace kv::importer::ptx
