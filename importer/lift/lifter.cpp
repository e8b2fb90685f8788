// A pass from start to end, and the choice of what lifts each instruction.
#include "importer/lift/lifter.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IntrinsicInst.h>

#include "checker/ir/validate.hpp"
#include "importer/lift/crossings.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

// In the last statement of the kernel, a return says nothing.
void drop_final_returns(Writer::Statements& body) {
  if (!body.empty() && body.back().kind == ir::StmtKind::Return) body.pop_back();
  if (body.empty() || body.back().kind != ir::StmtKind::If) return;
  drop_final_returns(body.back().body);
  drop_final_returns(body.back().otherwise);
}

int depth_of(const Writer::Statements& body) {
  int depth = 0;
  for (const ir::Stmt& stmt : body) depth = std::max({depth, 1 + depth_of(stmt.body), 1 + depth_of(stmt.otherwise)});
  return depth;
}

}  // namespace

Lifter::Lifter(const Prepared& prepared, const Structure& structure, const lifted::Request& request, Places& places,
               Facts& facts, lifted::Kernel& result)
    : prepared_(prepared),
      structure_(structure),
      request_(request),
      layout_(prepared.function().getDataLayout()),
      places_(places),
      facts_(facts),
      result_(result) {}

void Lifter::run() {
  out_.here = result_.kernel.span;
  add_arguments();
  start_pipeline();
  steps(structure_.steps);
  if (facts_.have_changed) return;
  out_.here = result_.kernel.span;
  if (depth_of(out_.statements) > ir::kMaxDepth / 2) refuse("branches that are nested too deeply");
  size_dynamic_shared();
  drop_final_returns(out_.statements);
  ir::Kernel& kernel = result_.kernel;
  kernel.symbols = std::move(out_.symbols);
  kernel.body = std::move(prologue_);
  std::ranges::move(out_.statements, std::back_inserter(kernel.body));
  if (request_.checks(Property::Alignment)) check_declared_alignments(kernel);
  std::map<ir::SymbolId, ir::SymbolId> owners;
  for (const auto& [key, argument] : extra_arguments_) {
    const auto memory = symbols_.find(key.second);
    if (key.first == lifted::Origin::Kind::Address) owners[argument] = memory == symbols_.end() ? -1 : memory->second;
  }
  if (const std::optional<ir::Span> span = find_crossing(kernel, owners)) {
    throw Unsupported{"an index that depends on a distance between two objects", *span};
  }
  const std::vector<ir::SymbolId> ids = declare_locals(kernel);
  for (auto& [id, origin] : std::exchange(result_.origins, {})) result_.origins[ids[id]] = std::move(origin);
}

void Lifter::refuse(std::string construct) const { throw Unsupported{std::move(construct), out_.here}; }

void Lifter::locate(const llvm::Instruction& instruction) {
  if (const ir::Span span = places_.span(instruction.getDebugLoc().get()); span.line > 0) out_.here = span;
}

void Lifter::instruction(const llvm::Instruction& each) {
  locate(each);
  current_ = &each;
  name_ = source_name(each);
  Value result = result_of(each);
  for (Piece& piece : result) {
    const bool is_element = piece.number.op == ir::Op::Read;  // of an array that only this instruction writes
    if (!piece.address && !is_element) piece.number = out_.bind(std::move(piece.number), name_);
  }
  values_[&each] = std::move(result);
}

Value Lifter::result_of(const llvm::Instruction& each) {
  using llvm::Instruction;
  if (each.isBinaryOp()) return binary(llvm::cast<llvm::Operator>(each));
  if (const auto* test = llvm::dyn_cast<llvm::CmpInst>(&each)) return {{comparison(*test)}};
  if (each.isCast()) return conversion(llvm::cast<llvm::Operator>(each));
  if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(each)) return atomic(each);
  const auto lane = [&](unsigned position) {
    const Expr index = number(each.getOperand(position));
    const auto* vector = llvm::cast<llvm::FixedVectorType>(each.getOperand(0)->getType());
    if (!rewrite::is_constant(index) || index.value < 0 || index.value >= vector->getNumElements()) {
      refuse("an element of a vector that is chosen at run time");
    }
    return index.value.get_si() * value_bytes(vector->getElementType());
  };
  switch (each.getOpcode()) {
    case Instruction::FNeg: {
      const Expr operand = number(each.getOperand(0));
      return {{out_.make(ir::Op::Negate, operand.type, operand)}};
    }
    case Instruction::Alloca: return pointer({{object_of(llvm::cast<llvm::AllocaInst>(each))}});
    case Instruction::GetElementPtr: return pointer(step(llvm::cast<llvm::GEPOperator>(each)));
    case Instruction::Load: return load(llvm::cast<llvm::LoadInst>(each));
    case Instruction::Store: store(llvm::cast<llvm::StoreInst>(each)); return {};
    case Instruction::Fence: fence(llvm::cast<llvm::FenceInst>(each)); return {};
    case Instruction::PHI: return merged(each);
    case Instruction::Select: return select(llvm::cast<llvm::SelectInst>(each));
    case Instruction::Call: return call(llvm::cast<llvm::CallInst>(each));
    case Instruction::ExtractElement: return slice(value(each.getOperand(0)), lane(1), value_bytes(each.getType()));
    case Instruction::InsertElement: return with_part(value(each.getOperand(0)), lane(2), value(each.getOperand(1)));
    case Instruction::ExtractValue:
      return slice(value(each.getOperand(0)),
                   value_offset(each.getOperand(0)->getType(), llvm::cast<llvm::ExtractValueInst>(each).getIndices()),
                   value_bytes(each.getType()));
    case Instruction::InsertValue:
      return with_part(value(each.getOperand(0)),
                       value_offset(each.getType(), llvm::cast<llvm::InsertValueInst>(each).getIndices()),
                       value(each.getOperand(1)));
    default: refuse(std::string("LLVM's instruction `") + each.getOpcodeName() + "`");
  }
}

Value Lifter::call(const llvm::CallInst& site) {
  if (const std::optional<Primitive> which = primitive_of(&site)) return primitive(*which, site);
  if (llvm::isa<llvm::IntrinsicInst>(site)) return {{intrinsic(site)}};
  if (site.isInlineAsm()) refuse("inline PTX");
  const auto* callee = llvm::dyn_cast<llvm::Function>(site.getCalledOperand());
  if (callee == nullptr) refuse("a call through a function pointer whose target is not known");
  const std::string name = llvm::demangle(callee->getName());
  refuse("a call of `" + name.substr(0, name.find('(')) + "`, which has no body");
}

Value Lifter::primitive(Primitive which, const llvm::CallInst& site) {
  switch (which) {
    case Primitive::Coordinate:
      return {{Expr{.op = static_cast<ir::Op>(known(site, 0)), .value = known(site, 1), .span = out_.here}}};
    case Primitive::Arbitrary:
      for (const llvm::Value* operand : site.args()) {
        for (const Piece& piece : value(operand)) checked(piece);
      }
      return arbitrary(site.getType());
    case Primitive::Math: {
      std::vector<Expr> operands;
      for (const llvm::Value* operand : llvm::drop_begin(site.args())) operands.push_back(number(operand));
      return {{out_.math(ir::math_functions().at(known(site, 0)).name, type_of(site.getType()), std::move(operands))}};
    }
    case Primitive::InSpace: return {{is_in_space(address(site.getArgOperand(0)), known(site, 1))}};
    case Primitive::InForm: return {{is_in_form(address(site.getArgOperand(0)), known(site, 1) != 0)}};
    case Primitive::IsInside: return {{is_inside(operand_address(site.getArgOperand(0)))}};
    case Primitive::Requires:
      out_.here.length = 0;  // so that an assertion from the same macro has another span
      result_.requirements.insert(out_.here);
      [[fallthrough]];
    case Primitive::Assert:
    case Primitive::Prove:
      if (which != Primitive::Prove || request_.checks(Property::Assert)) {
        demand(number(site.getArgOperand(0), Type::Bool), "holds", fault_of(site));
      }
      return {};
    case Primitive::Refuse: refuse(refused_construct(site));
    case Primitive::Fence:
    case Primitive::GridSync:
    case Primitive::Sync:
    case Primitive::SyncVote:
    case Primitive::WarpSync:
    case Primitive::Shuffle:
    case Primitive::Vote:
    case Primitive::Converge:
    case Primitive::CopyAsync:
    case Primitive::Commit:
    case Primitive::Wait: return collective(which, site);

    case Primitive::Join: {
      Value whole;
      for (const llvm::Value* part : site.args()) llvm::append_range(whole, value(part));
      return whole;
    }
    case Primitive::Slice: return slice(value(site.getArgOperand(0)), known(site, 1), value_bytes(site.getType()));
    case Primitive::Argument: return arguments_.at(known(site, 0));
    case Primitive::Unset: {
      Value none;
      for (const Type type : piece_types(site.getType())) {
        none.push_back({.number = out_.constant(type, 0),
                        .is_set = out_.truth(false),
                        .local = static_cast<size_t>(known(site, 0))});
      }
      return none;
    }
    case Primitive::Forget: forget(site); return {};
    case Primitive::Distinct: demand_distinct(site); return {{out_.truth(true)}};
    case Primitive::Exclusive: {
      const Address restricted = unchecked_address(value(site.getArgOperand(0)));
      for (const ObjectId id : restricted.targets) facts_.learn(facts_[id].is_exclusive, true);
      return {{out_.truth(true)}};
    }
    case Primitive::Apart: demand_apart(site); return {};
    default: return is_of_pipeline(which) ? pipeline_operation(which, site) : tensor_core_operation(which, site);
  }
}

int64_t Lifter::known(const llvm::CallInst& site, unsigned position) {
  const auto* operand = llvm::dyn_cast<llvm::ConstantInt>(site.getArgOperand(position));
  if (operand == nullptr) refuse("an operand that must be a constant, and is not");
  return static_cast<int64_t>(operand->getZExtValue());
}

void Lifter::demand(Expr condition, const std::string& name, const std::string& remark_text) {
  if (rewrite::is_constant(condition, 1)) return;
  if (!remark_text.empty()) remark(Property::Assert, remark_text);
  out_.emit({.kind = ir::StmtKind::Assert, .values = {out_.bind(std::move(condition), name)}});
}

void Lifter::remark(Property property, std::string message) {
  result_.remarks.push_back({property, out_.here, std::move(message)});
}

}  // namespace kv::importer
