#include "importer/lift/structure.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include <set>

#include "importer/support/primitives.hpp"
#include "importer/support/unsupported.hpp"

namespace kv::importer {
namespace {

using Block = const llvm::BasicBlock*;
using Steps = std::vector<Step>;

// It only returns or fails, so every jump to it can do that on the spot.
bool is_dead_end(Block block) {
  const llvm::Instruction* last = block->getTerminator();
  if (last->getNumSuccessors() > 0) return false;
  return &block->front() == last || (block->front().getNextNode() == last && llvm::isa<llvm::UnreachableInst>(last) &&
                                     primitive_of(&block->front()) == Primitive::Assert);
}

class Structurer {
 public:
  Structurer(llvm::Function& function, Places& places) : dominators_(function), loops_(dominators_) {
    int position = 0;
    for (const llvm::BasicBlock& block : function) blocks_[&block].position = position++;
    for (Block block : llvm::ReversePostOrderTraversal<const llvm::Function*>(&function)) {
      blocks_[block].rank = static_cast<int>(ranked_.size());
      ranked_.push_back(block);
    }
    for (Block block : ranked_) {
      for (Block next : llvm::successors(block)) {
        if (at(next).rank > at(block).rank || dominators_.dominates(next, block)) continue;
        throw Unsupported{"a jump into the middle of a loop", places.span(block->getTerminator()->getDebugLoc().get())};
      }
      place(block);
    }
  }

  Structure run() {
    dominated(ranked_.front(), result_.steps);
    return std::move(result_);
  }

 private:
  // The ranks of the blocks that control may be on its way to, at the end of some steps.
  using Pending = std::set<int>;

  // A loop is named by its header, and null stands for the whole function.
  struct Facts {
    int position = 0, rank = 0;
    Block outer = nullptr;  // the loop that holds it, or for a header that holds its loop
    bool is_header = false, is_in_place = false;
    int last_position = 0;                   // of a loop: that of its last jump back
    std::vector<Block> joins, continuation;  // what follows its own branch, and what follows its loop
    Pending exits;                           // of a loop
  };

  Facts& at(Block block) { return blocks_.at(block); }
  Block loop_of(Block block) { return at(block).is_header ? block : at(block).outer; }

  bool is_within(Block inner, Block loop) {
    while (inner != nullptr && inner != loop) inner = at(inner).outer;
    return inner == loop;
  }

  // `{ __syncthreads(); break; }` is on no cycle, yet belongs to an iteration. The order of blocks shows that.
  bool holds(Block loop, Block block) {
    return loops_.getLoopFor(loop)->contains(block) ||
           (at(loop).position < at(block).position && at(block).position < at(loop).last_position);
  }

  void place(Block block) {
    Facts& facts = at(block);
    facts.is_header = loops_.isLoopHeader(block);
    int entries = 0;
    for (Block before : llvm::predecessors(block)) {
      if (!dominators_.isReachableFromEntry(before)) continue;
      if (at(before).rank >= facts.rank) {
        facts.last_position = std::max(facts.last_position, at(before).position);
        continue;
      }
      if (++entries == 1) facts.outer = loop_of(before);
      while (!is_within(loop_of(before), facts.outer)) facts.outer = at(facts.outer).outer;
    }
    while (facts.outer != nullptr && !holds(facts.outer, block)) facts.outer = at(facts.outer).outer;
    if (entries == 0 || is_dead_end(block)) return;

    Block dominator = dominators_.getNode(block)->getIDom()->getBlock();
    Block left = loop_of(dominator);
    if (left != facts.outer) {
      while (at(left).outer != facts.outer) left = at(left).outer;
      at(left).continuation.push_back(block);
    } else if (entries > 1) {
      at(dominator).joins.push_back(block);
    } else {
      facts.is_in_place = true;
    }
  }

  Step& guard(Block target, Steps& steps) {
    result_.tested.insert(target);
    return steps.emplace_back(Step{.kind = Step::Kind::Guarded, .target = target});
  }

  template <class First>
  Pending followed_by(const std::vector<Block>& followers, Steps& steps, const First& first) {
    for (Block each : followers) steps.push_back({.kind = Step::Kind::Clear, .target = each});
    Pending pending = first();
    for (Block each : followers) {
      pending.erase(at(each).rank);
      pending.merge(dominated(each, pending.empty() ? steps : guard(each, steps).body));
    }
    return pending;
  }

  // The block and all that it dominates within its loop.
  Pending dominated(Block block, Steps& steps) {
    if (!at(block).is_header) return branching(block, steps);
    return followed_by(at(block).continuation, steps, [&] { return repeated(block, steps); });
  }

  Pending repeated(Block header, Steps& steps) {
    Steps body = {{.kind = Step::Kind::Clear, .target = header}};
    branching(header, body);
    steps.push_back({.kind = Step::Kind::Loop, .block = header, .body = std::move(body)});
    Pending pending;
    const Block outer = at(header).outer;
    for (const int rank : at(header).exits) {
      if (stays_in(outer, ranked_[rank])) {
        pending.insert(rank);
      } else {
        guard(ranked_[rank], steps).body.push_back({.kind = Step::Kind::Break});
        at(outer).exits.insert(rank);
      }
    }
    return pending;
  }

  bool stays_in(Block loop, Block target) { return target == loop || at(target).outer == loop; }

  Pending branching(Block block, Steps& steps) {
    steps.push_back({.kind = Step::Kind::Code, .block = block});
    const llvm::Instruction* last = block->getTerminator();
    if (last->getNumSuccessors() == 0) {
      const bool returns = llvm::isa<llvm::ReturnInst>(last);
      steps.push_back({.kind = returns ? Step::Kind::Return : Step::Kind::Unreachable, .block = block});
      return {};
    }
    if (!llvm::isa<llvm::BranchInst>(last)) throw Unsupported{"a computed jump"};
    return followed_by(at(block).joins, steps, [&] {
      if (last->getNumSuccessors() == 1) return jump(block, last->getSuccessor(0), steps);
      Step choice{.kind = Step::Kind::If, .block = block};
      Pending pending = jump(block, last->getSuccessor(0), choice.body);
      pending.merge(jump(block, last->getSuccessor(1), choice.otherwise));
      steps.push_back(std::move(choice));
      return pending;
    });
  }

  Pending jump(Block from, Block target, Steps& steps) {
    if (is_dead_end(target)) return branching(target, steps);
    steps.push_back({.kind = Step::Kind::Edge, .block = from, .target = target});
    if (at(target).is_in_place && at(target).rank > at(from).rank) return dominated(target, steps);
    steps.push_back({.kind = Step::Kind::Set, .target = target});
    if (stays_in(loop_of(from), target)) return {at(target).rank};
    steps.push_back({.kind = Step::Kind::Break});
    at(loop_of(from)).exits.insert(at(target).rank);
    return {};
  }

  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  std::map<Block, Facts> blocks_;
  std::vector<Block> ranked_;  // each before those that it jumps forward to
  Structure result_;
};

}  // namespace

Structure find_structure(llvm::Function& function, Places& places) { return Structurer(function, places).run(); }

}  // namespace kv::importer
