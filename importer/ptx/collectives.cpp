// Barriers, shuffles and votes.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

#include "importer/ptx/operation.hpp"

namespace kv::importer::ptx {
namespace {

using ir::Mode;

void plain_barrier(Operation& op) {
  Builder& b = op.b;
  const bool waits = op.take("sync"), has_count = op.count() > 1;
  op.need(waits || (op.take("arrive") && has_count));
  if (!has_count && op.in32(0) == b.getInt32(0)) return b.effect(Primitive::Sync);
  const uint64_t threads = has_count ? op.constant(1) : 0;
  if (has_count && (threads == 0 || threads > ir::kMaxThreads || threads % ir::kWarpSize != 0))
    throw Refusal{"a barrier whose count is no multiple of 32 from 32 to 1024"};
  b.effect(Primitive::NamedSync, {b.tag(waits ? Mode::None : Mode::ArriveOnly), op.in32(0), b.tag(threads)});
}

// bar and barrier.
void block_barrier(Operation& op) {
  Builder& b = op.b;
  if (op.take("warp")) {
    op.need(op.take("sync"));
    return b.effect(Primitive::WarpSync, {op.in32(0)});
  }
  if (op.take("cluster")) return cluster_barrier(op);
  for (const char* modifier : {"cta", "aligned"}) op.take(modifier);
  if (!op.take("red")) return plain_barrier(op);
  if (op.count() != 3 || op.in32(1) != b.getInt32(0)) throw Refusal{"a named barrier that votes"};
  const std::string kind = op.take({"popc", "and", "or"});
  const Type type = op.take_integer_type();
  op.need(!kind.empty() && type.scalar_width() == (kind == "popc" ? 32 : 1));
  const Mode mode = kind == "popc" ? Mode::Count : (kind == "and" ? Mode::All : Mode::Any);
  op.out(b.primitive(Primitive::SyncVote, type.scalar, {b.tag(mode), op.predicate(2)}));
}

// The five bits of a shuffle's last operand from `start` on, as a constant if they are known.
Value* control_field(Builder& b, Value* control, unsigned start) {
  const llvm::KnownBits field =
      llvm::computeKnownBits(control, b.GetInsertBlock()->getDataLayout()).extractBits(5, start);
  if (field.isConstant()) return b.getInt32(field.getConstant().getZExtValue());
  return b.CreateAnd(b.CreateLShr(control, start), 31);
}

// The width, if the fields are those that __shfl_sync and its like make of one.
std::optional<int64_t> plain_width(Mode mode, Value* segment, Value* clamp) {
  const auto *mask = llvm::dyn_cast<llvm::ConstantInt>(segment), *limit = llvm::dyn_cast<llvm::ConstantInt>(clamp);
  if (mask == nullptr || limit == nullptr) return std::nullopt;
  const int64_t width = ir::kWarpSize - mask->getSExtValue();
  if (!llvm::isPowerOf2_64(width)) return std::nullopt;
  if ((limit->getSExtValue() & (width - 1)) != (mode == Mode::ShuffleUp ? 0 : width - 1)) return std::nullopt;
  return width;
}

void shuffle(Operation& op) {
  static const std::map<std::string, Mode> kModes = {
      {"idx", Mode::Shuffle}, {"up", Mode::ShuffleUp}, {"down", Mode::ShuffleDown}, {"bfly", Mode::ShuffleXor}};
  Builder& b = op.b;
  const auto found = kModes.find(op.take({"idx", "up", "down", "bfly"}));
  op.need(op.take("sync") && op.take("b32") && found != kModes.end());
  const Mode mode = found->second;
  Value *value = op.word(1), *operand = b.CreateAnd(op.in32(2), 31), *mask = op.in32(4);
  Value *segment = control_field(b, op.in32(3), 8), *clamp = control_field(b, op.in32(3), 0);

  Value* lane = b.lane();
  const std::optional<int64_t> width = plain_width(mode, segment, b.getInt32(mode == Mode::ShuffleUp ? 0 : 31));
  Value* base = width ? b.CreateNSWSub(lane, b.CreateSRem(lane, b.tag(*width))) : b.CreateAnd(lane, segment);
  const auto in_segment = [&](Value* position) {
    return b.CreateNSWAdd(base, b.CreateAnd(position, b.CreateXor(segment, 31)));
  };
  Value* source = nullptr;
  switch (mode) {
    case Mode::ShuffleUp: source = b.CreateNSWSub(lane, operand); break;
    case Mode::ShuffleDown: source = b.CreateNSWAdd(lane, operand); break;
    case Mode::ShuffleXor: source = b.CreateXor(lane, operand); break;
    default: source = in_segment(operand);
  }
  Value* limit = in_segment(clamp);
  Value* is_in_range = mode == Mode::ShuffleUp ? b.CreateICmpSGE(source, limit) : b.CreateICmpSLE(source, limit);

  op.out(plain_width(mode, segment, clamp)
             ? b.shuffle(mode, value, operand, *width, mask)
             : b.shuffle(Mode::Shuffle, value, b.choose(is_in_range, source, lane), ir::kWarpSize, mask));
  if (op.has_second()) op.out_second(is_in_range);
}

Value* vote(Builder& b, Mode mode, Value* predicate, Value* mask) {
  return b.primitive(Primitive::Vote, b.getIntNTy(mode == Mode::Ballot ? 32 : 1), {b.tag(mode), predicate, mask});
}

void warp_vote(Operation& op) {
  Builder& b = op.b;
  const std::string kind = op.take({"all", "any", "uni", "ballot"});
  op.need(op.take("sync") && !kind.empty() && op.take(kind == "ballot" ? "b32" : "pred"));
  const auto ask = [&](Mode mode) { return vote(b, mode, op.predicate(1), op.in32(2)); };
  if (kind != "uni") return op.out(ask(kind == "ballot" ? Mode::Ballot : (kind == "all" ? Mode::All : Mode::Any)));
  Value* all = ask(Mode::All);
  op.out(b.CreateICmpEQ(all, ask(Mode::Any)));
}

// This and reduce() vote bit by bit. Unlike shuffles, votes are right for any mask, and in a warp that lacks lanes.
void match(Operation& op) {
  Builder& b = op.b;
  const std::string kind = op.take({"any", "all"});
  op.need(op.take("sync") && !kind.empty());
  Value *value = op.in(1, op.take_integer_type().scalar), *mask = op.in32(2);
  Value* team = vote(b, Mode::Ballot, b.getTrue(), mask);
  Value* peers = b.for_each(b.tag(width_of(value)), {team}, [&](Value* bit, Values& state) {
    Value* is_set = b.has_bit(value, bit);
    Value* having = vote(b, Mode::Ballot, is_set, mask);
    state[0] = b.CreateAnd(state[0], b.choose(is_set, having, b.CreateNot(having)));
  })[0];
  if (kind == "any") return op.out(peers);
  Value* agree = b.CreateICmpEQ(peers, team);
  op.out(b.choose(agree, team, b.getInt32(0)));
  if (op.has_second()) op.out_second(agree);
}

void reduce(Operation& op) {
  Builder& b = op.b;
  const std::string kind = op.take({"add", "min", "max", "and", "or", "xor"});
  const Type type = op.take_integer_type();
  op.need(op.take("sync") && !kind.empty() && type.scalar_width() == 32);
  const bool is_extreme = kind == "min" || kind == "max";
  // With these bits flipped, an extreme is an unsigned maximum, and `and` is `or`.
  const uint32_t flipped = (kind == "min" || kind == "and" ? ~0U : 0) ^ (is_extreme && type.is_signed ? 1U << 31 : 0);
  Value *value = b.CreateXor(op.in32(1), flipped), *mask = op.in32(2);
  const Values last = b.for_each(b.getInt32(32), {b.getInt32(0)}, [&](Value* step, Values& state) {
    Value* high_bits = b.CreateLShr(value, b.CreateNSWSub(b.getInt32(31), step));
    Value* so_far = b.CreateShl(state[0], 1);
    Value* is_set = is_extreme ? b.CreateICmpUGT(high_bits, so_far) : b.CreateIsNotNull(b.CreateAnd(high_bits, 1));
    if (kind != "add" && kind != "xor") {
      state[0] = b.CreateAdd(so_far, b.as(vote(b, Mode::Any, is_set, mask), b.getInt32Ty()));
      return;
    }
    Value* count = b.math("popc", {vote(b, Mode::Ballot, is_set, mask)});
    state[0] = b.CreateAdd(so_far, kind == "add" ? count : b.CreateAnd(count, 1));
  });
  op.out(b.CreateXor(last[0], flipped));
}

}  // namespace

const Table& collective_instructions() {
  static const Table table = {{"bar", block_barrier}, {"barrier", block_barrier}, {"shfl", shuffle},
                              {"vote", warp_vote},    {"match", match},           {"redux", reduce}};
  return table;
}

}  // namespace kv::importer::ptx
