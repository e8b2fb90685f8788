#include "execute/cost/cost.hpp"

#include <algorithm>
#include <stdexcept>

#include "checker/ir/query.hpp"
#include "execute/cost/walker.hpp"
#include "execute/interpreter/steering.hpp"

namespace kv::cost {
namespace {

constexpr int64_t kContractSteps = 100'000'000;

// Divides the grid into boxes of blocks that behave alike.
class GridCounter {
 public:
  GridCounter(Walker& walker, Cost& cost) : walker_(walker), cost_(cost) {}

  void count(const std::array<Range, 3>& whole) {
    std::vector<Division> divisions;
    divisions.push_back({whole, 0, Pieces(whole[0])});
    while (!divisions.empty()) {
      Division& top = divisions.back();
      std::array<Range, 3> blocks = top.blocks;
      blocks[top.axis] = top.pieces.take();
      if (top.pieces.empty()) divisions.pop_back();
      try {
        add(walker_.count(blocks), blocks);
      } catch (const Split& split) {
        divisions.push_back({blocks, split.axis, Pieces(blocks.at(split.axis), split)});
      } catch (const TooLong&) {
        if (counted_ == 0) {
          add(walker_.partial(), blocks);
          cost_.has_open_loop = true;
        }
        return give_up(whole);
      }
    }
  }

 private:
  struct Division {
    std::array<Range, 3> blocks;
    size_t axis;
    Pieces pieces;
  };

  static double size_of(const std::array<Range, 3>& blocks) {
    return static_cast<double>(blocks[0].count) * static_cast<double>(blocks[1].count * blocks[2].count);
  }

  void add(const Tally& tally, const std::array<Range, 3>& blocks) {
    for (const auto& [line, counts] : tally) {
      cost_.lines[line] += counts;
      cost_.has_open_loop = cost_.has_open_loop || std::ranges::any_of(counts.all, &Count::unbounded);
    }
    counted_ += size_of(blocks);
  }

  void give_up(const std::array<Range, 3>& whole) {
    cost_.complete = false;
    cost_.share_counted = counted_ / size_of(whole);
    for (auto& entry : cost_.lines) {
      for (Count& count : entry.second.all) count.unbounded = true;
    }
    for (Count& count : cost_.total.all) count.unbounded = true;
  }

  Walker& walker_;
  Cost& cost_;
  double counted_ = 0;
};

}  // namespace

Count& Count::operator+=(const Count& other) {
  low += other.low;
  high += other.high;
  unbounded = unbounded || other.unbounded;
  return *this;
}

Counts& Counts::operator+=(const Counts& other) {
  for (size_t i = 0; i < all.size(); ++i) all[i] += other.all[i];
  return *this;
}

bool Counts::exact() const { return std::ranges::all_of(all, &Count::exact); }

std::vector<ir::SymbolId> arguments_needed(const ir::Kernel& kernel) {
  const std::set<ir::SymbolId> steering = interpreter::steering_symbols(kernel, interpreter::Outcome::Work);
  std::vector<ir::SymbolId> needed;
  for (ir::SymbolId id = 0; id < std::ssize(kernel.symbols); ++id) {
    const ir::Space space = kernel.symbols[id].space;
    if (space == ir::Space::Size || (space == ir::Space::Scalar && steering.contains(id))) needed.push_back(id);
  }
  return needed;
}

interpreter::Geometry admitted(const ir::Kernel& kernel, const std::map<ir::SymbolId, interpreter::Bits>& arguments) {
  const interpreter::Admission admission =
      interpreter::admit(kernel, {.arguments = arguments}, {.check_contents = false, .max_steps = kContractSteps});
  if (admission.refusal) throw std::invalid_argument(admission.refusal->message);
  if (admission.fault) throw std::invalid_argument(admission.fault->message);
  if (admission.out_of_steps) throw std::invalid_argument("the contract takes too long to check at these sizes");
  return admission.geometry;
}

Cost analyse(const ir::Kernel& kernel, const std::map<ir::SymbolId, interpreter::Bits>& arguments) {
  const interpreter::Geometry geometry = admitted(kernel, arguments);
  const interpreter::Dim3& grid = geometry.grid;
  Cost cost{.grid = grid, .block = geometry.block, .shared_bytes = geometry.shared_bytes};
  if (std::ranges::count(grid, 0) > 0) return cost;
  Walker walker(kernel, arguments, geometry);
  GridCounter(walker, cost).count({Range{0, 1, grid[0]}, Range{0, 1, grid[1]}, Range{0, 1, grid[2]}});
  for (const auto& entry : cost.lines) cost.total += entry.second;
  return cost;
}

}  // namespace kv::cost
