#include "execute/cost/walker.hpp"

#include <algorithm>
#include <numeric>

#include "checker/ir/query.hpp"
#include "execute/interpreter/steering.hpp"

namespace kv::cost {
namespace {

using ir::StmtKind;

constexpr int64_t kMostSteps = 100'000'000, kSplitSteps = 500;

Lanes merged(const Lanes& a, const Lanes& b) {
  Lanes both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

bool leaves_loop(const std::vector<ir::Stmt>& body, bool nested) {
  return std::ranges::any_of(body, [&](const ir::Stmt& stmt) {
    const bool inner = nested || stmt.kind == StmtKind::For || stmt.kind == StmtKind::While;
    return stmt.kind == StmtKind::Return || (stmt.kind == StmtKind::Break && !nested) ||
           leaves_loop(stmt.body, inner) || leaves_loop(stmt.otherwise, inner);
  });
}

// The locals from outside the body that it changes.
std::set<ir::SymbolId> carried_locals(const ir::Kernel& kernel, const std::vector<ir::Stmt>& body) {
  std::set<ir::SymbolId> changed, declared;
  ir::walk(body, [&](const ir::Stmt& stmt) {
    for (const ir::SymbolId id : ir::written_symbols(kernel, stmt)) {
      if (stmt.kind == StmtKind::Declare) declared.insert(id);
      if (kernel.symbols[id].space == ir::Space::Local && !declared.contains(id)) changed.insert(id);
    }
  });
  return changed;
}

}  // namespace

Walker::Walker(const ir::Kernel& kernel, const std::map<ir::SymbolId, interpreter::Bits>& arguments,
               const interpreter::Geometry& geometry)
    : kernel_(kernel),
      arguments_(arguments),
      geometry_(geometry),
      steering_(interpreter::steering_symbols(kernel, interpreter::Outcome::Work)),
      threads_(static_cast<unsigned>(geometry.block[0] * geometry.block[1] * geometry.block[2])),
      locals_(kernel.symbols.size()) {
  std::erase_if(steering_,
                [&](ir::SymbolId id) { return ir::is_memory(kernel.symbols[id]) || kernel.symbols[id].fragment; });
}

Tally Walker::count(const std::array<Range, 3>& blocks) {
  box_ = {};
  std::ranges::copy(blocks, box_.ranges.begin());
  points_ = box_.points();
  next_axis_ = 3;
  doubts_.assign(threads_, kCertain);
  depth_ = unbounded_loops_ = 0;
  loops_.clear();
  tally_.clear();
  spend(kSplitSteps);
  Lanes lanes(threads_);
  std::iota(lanes.begin(), lanes.end(), 0);
  walk(kernel_.body, lanes);
  return std::move(tally_);
}

void Walker::spend(int64_t steps) {
  steps_ += steps;
  if (steps_ > kMostSteps) throw TooLong{};
}

void Walker::add(ir::Span span, Metric metric, int64_t low, int64_t high, const Integer& times) {
  if (high == 0) return;
  Count& count = tally_[{span.file, span.line}][metric];
  mpz_addmul_ui(count.low.get_mpz_t(), times.get_mpz_t(), low);
  mpz_addmul_ui(count.high.get_mpz_t(), times.get_mpz_t(), high);
  count.unbounded = count.unbounded || unbounded_loops_ > 0;
}

// Adds `amount` for each thread, or for each `group` of threads.
void Walker::add_for_each(ir::Span span, Metric metric, int64_t amount, const Lanes& lanes, unsigned group) {
  if (amount == 0) return;
  const auto certain = std::ranges::count_if(lanes, [&](Lane lane) { return doubts_[lane] == kCertain; });
  add(span, metric, amount * (certain / group), amount * ((std::ssize(lanes) + group - 1) / group), points_);
}

// Ends the doubts that a construct at this depth caused.
void Walker::settle(int depth) {
  for (int& doubt : doubts_) doubt = doubt >= depth ? kCertain : doubt;
}

void Walker::walk(const std::vector<ir::Stmt>& body, Lanes& lanes) {
  for (const ir::Stmt& stmt : body) {
    if (!lanes.empty()) walk(stmt, lanes);
  }
}

void Walker::walk(const ir::Stmt& stmt, Lanes& lanes) {
  spend(8 + std::ssize(lanes) / 8);
  switch (stmt.kind) {
    case StmtKind::Declare: return declare(stmt, lanes);
    case StmtKind::Block: return walk(stmt.body, lanes);
    case StmtKind::If: return walk_if(stmt, lanes);
    case StmtKind::For:
    case StmtKind::While: return walk_loop(stmt, lanes);
    case StmtKind::Break:
    case StmtKind::Continue:
    case StmtKind::Return: return leave(stmt, lanes);
    case StmtKind::Assert: return;  // it is not compiled
    default: return perform(stmt, lanes);
  }
}

void Walker::declare(const ir::Stmt& stmt, const Lanes& lanes) {
  const ir::SymbolId local = stmt.target ? stmt.target->symbol : -1;
  const bool needed = steering_.contains(local);
  const Values value = evaluate(stmt.values[0], lanes, needed);
  if (needed) locals_[local].assign(ir::element_count(kernel_.symbols[local]), value);
}

void Walker::walk_if(const ir::Stmt& stmt, Lanes& lanes) {
  const Values condition = evaluate(stmt.values[0], lanes, true);
  ++depth_;
  auto [yes, no] = divide(condition, lanes);
  walk(stmt.body, yes);
  walk(stmt.otherwise, no);
  lanes = merged(yes, no);
  settle(depth_--);
}

// A thread that may or may not leave stays, in doubt.
void Walker::leave(const ir::Stmt& stmt, Lanes& lanes) {
  const int until = stmt.kind == StmtKind::Return ? 0 : loops_.back().depth + (stmt.kind == StmtKind::Continue ? 1 : 0);
  Lanes gone;
  std::erase_if(lanes, [&](Lane lane) {
    if (doubts_[lane] == kCertain) gone.push_back(lane);
    if (doubts_[lane] != kCertain) doubts_[lane] = std::min(doubts_[lane], until);
    return doubts_[lane] == kCertain;
  });
  if (stmt.kind == StmtKind::Return) return;
  Lanes& waiting = stmt.kind == StmtKind::Break ? loops_.back().broken : loops_.back().continued;
  waiting = merged(waiting, gone);
}

// Threads that end the loop by its condition join those that broke out of it.
void Walker::walk_loop(const ir::Stmt& stmt, Lanes& lanes) {
  loops_.push_back({depth_ + 1});
  depth_ += 2;
  if (stmt.kind == StmtKind::For) {
    walk_for(stmt, lanes);
  } else {
    walk_while(stmt, lanes);
  }
  lanes = merged(lanes, loops_.back().broken);
  loops_.pop_back();
  depth_ -= 2;
  settle(depth_ + 1);
}

void Walker::walk_iteration(const ir::Stmt& loop, Lanes& running) {
  spend(8 + threads_ / 8);
  walk(loop.body, running);
  running = merged(running, std::exchange(loops_.back().continued, {}));
  settle(depth_);
}

void Walker::walk_unknown_times(const ir::Stmt& loop, Lanes& running) {
  for (const Lane lane : running) doubts_[lane] = std::min(doubts_[lane], loops_.back().depth);
  for (const ir::SymbolId id : carried_locals(kernel_, loop.body)) {
    for (Values& values : locals_[id]) {
      for (const Lane lane : running) store(values, {}, lane);
    }
  }
  ++unbounded_loops_;
  if (loop.target) {
    locals_[loop.target->symbol] = {Values()};
  } else {
    evaluate(loop.values[0], running, false);
  }
  walk_iteration(loop, running);
  --unbounded_loops_;
}

void Walker::walk_while(const ir::Stmt& stmt, Lanes& running) {
  while (!running.empty()) {
    const Values condition = evaluate(stmt.values[0], running, true);
    Lanes next, done, unknown;
    for (const Lane lane : running) {
      const bool ends = condition[lane].known && condition[lane].base == 0;
      (ends ? done : condition[lane].known && doubts_[lane] == kCertain ? next : unknown).push_back(lane);
    }
    loops_.back().broken = merged(loops_.back().broken, done);
    running = merged(next, unknown);
    if (!unknown.empty()) return walk_unknown_times(stmt, running);
    walk_iteration(stmt, running);
  }
}

// Whether each iteration starts from the same state, but for the counter.
bool Walker::iterations_are_alike(const ir::Stmt& loop) {
  const auto [entry, added] = alike_.try_emplace(&loop);
  if (added) {
    entry->second =
        !leaves_loop(loop.body, false) && std::ranges::none_of(carried_locals(kernel_, loop.body),
                                                               [&](ir::SymbolId id) { return steering_.contains(id); });
  }
  return entry->second;
}

void Walker::walk_for(const ir::Stmt& stmt, Lanes& running) {
  const Values start = evaluate(stmt.values[0], running, true), end = evaluate(stmt.values[1], running, true),
               step = evaluate(stmt.values[2], running, true);
  const bool is_signed = ir::is_signed(stmt.values[0].type);
  const auto usable = [&](const Value& value) {
    constexpr int64_t kLargest = int64_t{1} << 60;
    return value.known && value.base < kLargest && value.base > (is_signed ? -kLargest : -1);
  };
  std::map<int64_t, Lanes> finishing;  // by their number of iterations
  for (const Lane lane : running) {
    if (!usable(start[lane]) || !usable(end[lane]) || !usable(step[lane]) || box_.pin(step[lane]) <= 0) {
      return walk_unknown_times(stmt, running);
    }
    const Value last = plus(plus(end[lane], start[lane], -1), Value::of(-1));
    finishing[box_.negative(last) ? 0 : box_.pin(box_.floor_divide(last, step[lane].base)) + 1].push_back(lane);
  }
  spend(4 * std::ssize(running));

  int64_t done = 0;
  for (const auto& [count, lanes] : finishing) {
    if (count - done > 1 && next_axis_ < kAxes && iterations_are_alike(stmt)) {
      walk_at_once(stmt, start, step, {done, 1, count - done}, running);
      done = count;
    }
    for (; done < count && !running.empty(); ++done) {
      set_counter(stmt, start, step, Value::of(done), running);
      walk_iteration(stmt, running);
    }
    Lanes finished, rest;
    std::ranges::set_intersection(running, lanes, std::back_inserter(finished));
    std::ranges::set_difference(running, lanes, std::back_inserter(rest));
    loops_.back().broken = merged(loops_.back().broken, finished);
    running = std::move(rest);
  }
}

void Walker::set_counter(const ir::Stmt& loop, const Values& start, const Values& step, const Value& iteration,
                         const Lanes& lanes) {
  Values counter{{plus(start[lanes.front()], iteration, step[lanes.front()].base)}};
  if (!start.uniform() || !step.uniform()) {
    for (const Lane lane : lanes) store(counter, plus(start[lane], iteration, step[lane].base), lane);
  }
  if (loop.target) locals_[loop.target->symbol] = {std::move(counter)};
}

// Makes the iterations one more axis of the box.
void Walker::walk_at_once(const ir::Stmt& loop, const Values& start, const Values& step, Range iterations,
                          const Lanes& lanes) {
  const size_t axis = next_axis_, loops = loops_.size();
  const int depth = depth_, unbounded = unbounded_loops_;
  const std::vector<int> doubts = doubts_;
  Tally outer = std::move(tally_);
  const auto restore = [&] {
    std::fill(box_.ranges.begin() + static_cast<ptrdiff_t>(axis), box_.ranges.end(), Range());
    next_axis_ = axis;
    loops_.resize(loops);
    loops_.back().continued.clear();
    depth_ = depth;
    unbounded_loops_ = unbounded;
    doubts_ = doubts;
    tally_.clear();
  };
  for (Pieces pieces(iterations); !pieces.empty();) {
    restore();
    const Range range = box_.ranges[next_axis_++] = pieces.take();
    points_ = box_.points();
    try {
      spend(kSplitSteps);
      set_counter(loop, start, step, box_.position(axis), lanes);
      Lanes running = lanes;
      walk_iteration(loop, running);
      for (const auto& [line, counts] : tally_) outer[line] += counts;
    } catch (const Split& split) {
      if (split.axis != axis) throw;
      pieces.add(range, split);
    } catch (const TooLong&) {
      for (const auto& [line, counts] : outer) tally_[line] += counts;
      throw;
    }
  }
  restore();
  points_ = box_.points();
  tally_ = std::move(outer);
}

}  // namespace kv::cost
