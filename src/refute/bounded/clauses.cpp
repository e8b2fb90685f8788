#include "refute/bounded/clauses.hpp"

#include <algorithm>
#include <numeric>

#include "checker/ir/query.hpp"
#include "execute/interpreter/observer.hpp"
#include "execute/interpreter/specification.hpp"
#include "execute/programs/schedule.hpp"
#include "refute/bounded/real_domain.hpp"

namespace kv::ensures_bounded {
namespace {

constexpr std::string_view kOutOfSteps = "the run reached its step limit", kOutOfTime = "the time ran out";

// Atomics of one kind commute, unless they exchange or someone looks.
class AtomicWatch final : public interpreter::Observer {
 public:
  void statement(const ir::Stmt& stmt, const interpreter::Lanes& /*lanes*/) override {
    if (stmt.kind != ir::StmtKind::Atomic) return;
    const bool commutes = !stmt.target && stmt.mode != ir::Mode::AtomicCas && stmt.mode != ir::Mode::AtomicInc &&
                          stmt.mode != ir::Mode::AtomicStore && stmt.mode != ir::Mode::AtomicExchange;
    const ir::Mode first = kinds_.try_emplace(stmt.sources[0].symbol, stmt.mode).first->second;
    order_mattered = order_mattered || !commutes || first != stmt.mode;
  }

  bool order_mattered = false;

 private:
  std::map<ir::SymbolId, ir::Mode> kinds_;
};

// Evaluates clauses after the run, in a logic of three values. What is undecided in one place leaves the others to
// refute the clause.
class Judge final : interpreter::Specification::Scope {
 public:
  Judge(const ir::Kernel& kernel, const interpreter::Launch& launch, const interpreter::Geometry& geometry,
        RealDomain& domain, const Limits& limits, Judgement& judgement)
      : kernel_(kernel),
        launch_(launch),
        geometry_(geometry),
        domain_(domain),
        limits_(limits),
        judgement_(judgement),
        specification_(kernel, *this, &domain) {}

  // Throws Stuck and Undefined.
  void run() {
    for (size_t clause = 0; clause < kernel_.postconditions.size(); ++clause) {
      mismatch_ = {};
      const Answer answer = is(true, kernel_.postconditions[clause].condition);
      if (answer == Answer::Undecided) {
        judgement_.obstacle = doubt_;
        judgement_.undecided = true;
      }
      if (answer != Answer::No) continue;
      mismatch_.clause = clause;
      mismatch_.approximate = domain_.reals.is_approximate();
      judgement_.mismatch = mismatch_;
      return;
    }
  }

  Bits evaluate(const ir::Expr& real) { return specification_.evaluate(real).get_ui(); }

 private:
  enum class Answer { No, Undecided, Yes };

  // Whether the condition has the value `wanted`.
  Answer is(bool wanted, const ir::Expr& condition) {
    using ir::Op;
    const std::vector<ir::Expr>& args = condition.args;
    if (condition.op == Op::Not) return is(!wanted, args[0]);
    if (condition.op == Op::Forall) return over_range(wanted, condition);
    if (condition.op == Op::And || condition.op == Op::Or) {
      const bool needs_both = wanted == (condition.op == Op::And);
      const Answer first = is(wanted, args[0]);
      if (first == (needs_both ? Answer::No : Answer::Yes)) return first;
      const Answer second = is(wanted, args[1]);
      return needs_both ? std::min(first, second) : std::max(first, second);
    }
    return unless_undecided([&] {
      if (condition.op == Op::Select) return is(wanted, args[specification_.evaluate(args[0]) != 0 ? 1 : 2]);
      const bool compares_reals = is_comparison(condition.op) && is_float(args[0].type);
      if (compares_reals ? compares(wanted, condition) : (specification_.evaluate(condition) != 0) == wanted) {
        return Answer::Yes;
      }
      if (condition.op == Op::Equal && wanted && !domain_.is_symbolic()) note_equation(condition);
      return Answer::No;
    });
  }

  template <class Decide>
  Answer unless_undecided(const Decide& decide) {
    try {
      return decide();
    } catch (const Undecided& undecided) {
      if (domain_.is_symbolic()) throw;  // it could not refute anything
      doubt_ = undecided.reason;
      return Answer::Undecided;
    }
  }

  Answer over_range(bool wanted, const ir::Expr& forall) {
    return unless_undecided([&] {
      const Integer start = specification_.evaluate(forall.args[0]), end = specification_.evaluate(forall.args[1]);
      const Answer decisive = wanted ? Answer::No : Answer::Yes;
      Answer answer = wanted ? Answer::Yes : Answer::No;
      for (Integer done = 0; start + done < end; ++done) {
        const Integer variable = limits_.only_last_elements ? Integer(end - 1 - done) : Integer(start + done);
        specification_.bind(forall.symbol, variable);
        mismatch_ = {};
        const Answer each = is(wanted, forall.args[2]);
        if (each == Answer::Undecided) answer = each;
        if (each != decisive) continue;
        if (wanted) mismatch_.bound.emplace(mismatch_.bound.begin(), kernel_.symbols[forall.symbol].name, variable);
        return each;
      }
      return answer;
    });
  }

  // Bounds cannot show that two numbers are equal, so close ones get the benefit of the doubt. That refutes nothing.
  bool compares(bool wanted, const ir::Expr& comparison) {
    Reals& reals = domain_.reals;
    const Real a = specification_.evaluate(comparison.args[0]).get_ui();
    const Real b = specification_.evaluate(comparison.args[1]).get_ui();
    if (!domain_.is_symbolic() && satisfies(comparison.op, 0) == wanted && reals.are_close(a, b)) return true;
    return satisfies(comparison.op, reals.compare(a, b)) == wanted;
  }

  // Keeps the sides of an equation that is false, if one of them is an element that the kernel may write.
  void note_equation(const ir::Expr& equation) {
    for (const size_t side : {0U, 1U}) {
      const ir::Expr* element = &equation.args[side];
      while (element->op == ir::Op::Convert) element = element->args.data();
      if (element->op != ir::Op::Read || kernel_.symbols[element->symbol].direction == ir::Direction::In) continue;
      const auto text = [&](const ir::Expr& expr) {
        const Integer value = specification_.evaluate(expr);
        return is_float(expr.type) ? domain_.reals.text(value.get_ui()) : value.get_str();
      };
      mismatch_ = {
          .buffer = element->symbol, .computed = text(equation.args[side]), .expected = text(equation.args[1 - side])};
      for (const ir::Expr& index : element->args) mismatch_.cell.push_back(specification_.evaluate(index).get_si());
      return;
    }
  }

  std::span<const int64_t> extents(ir::SymbolId symbol) override { return geometry_.buffers.at(symbol).extents; }

  Bits read(const ir::Expr& read, std::span<const int64_t> cell) override {
    if (kernel_.symbols[read.symbol].space != ir::Space::Buffer) {
      return is_float(read.type) ? domain_.load(read.symbol, 0) : launch_.arguments.at(read.symbol);
    }
    const std::vector<int64_t>& strides = geometry_.buffers.at(read.symbol).strides;
    const int64_t offset = std::inner_product(cell.begin(), cell.end(), strides.begin(), 0L);
    return specification_.reads_old() ? domain_.at_launch(read.symbol, offset) : domain_.load(read.symbol, offset);
  }

  int64_t position(ir::Op op, int axis) override {
    return (op == ir::Op::GridDim ? geometry_.grid : geometry_.block)[axis];
  }

  void iterate(int64_t steps) override {
    constexpr int64_t kDiscount = 8;  // a step over the reals is that much slower than one of the machine
    constexpr int64_t kStepsBetweenLooks = 100'000;
    judgement_.steps += steps / kDiscount + domain_.take_steps();
    if (judgement_.steps > limits_.max_steps) throw Stuck{std::string(kOutOfSteps)};
    if (judgement_.steps < next_look_at_clock_) return;
    next_look_at_clock_ = judgement_.steps + kStepsBetweenLooks;
    if (limits_.is_late()) throw Stuck{std::string(kOutOfTime)};
  }

  const ir::Kernel& kernel_;
  const interpreter::Launch& launch_;
  const interpreter::Geometry& geometry_;
  RealDomain& domain_;
  const Limits& limits_;
  Judgement& judgement_;
  interpreter::Specification specification_;
  Mismatch mismatch_;
  std::string doubt_;
  int64_t next_look_at_clock_ = 0;
};

// The domain of a program, under the names that the kernel of one launch has for its buffers and scalars.
class LaunchDomain final : public interpreter::FloatDomain {
 public:
  LaunchDomain(RealDomain& whole, const program::Launch& launch) : whole_(whole), launch_(launch) {}

  Bits constant(ir::Type type, Bits pattern) override { return whole_.constant(type, pattern); }
  Bits compute(const ir::Expr& operation, const std::array<Bits, 3>& operands) override {
    return whole_.compute(operation, operands);
  }
  Bits add(Bits a, Bits b) override { return whole_.add(a, b); }
  Bits multiply(Bits a, Bits b) override { return whole_.multiply(a, b); }
  Bits load(ir::SymbolId symbol, int64_t offset) override {
    return scalars.contains(symbol) ? scalars.at(symbol) : whole_.load(launch_.buffers.at(symbol), offset);
  }
  void store(ir::SymbolId symbol, int64_t offset, Bits value) override {
    whole_.store(launch_.buffers.at(symbol), offset, value);
  }
  int64_t take_steps() override { return whole_.take_steps(); }

  std::map<ir::SymbolId, Bits> scalars;  // those that are floats

 private:
  RealDomain& whole_;
  const program::Launch& launch_;
};

std::string obstacle_of(const interpreter::Result& result) {
  if (result.fault) return "over the real numbers the run has a fault: " + result.fault->message;
  if (result.hang) return "over the real numbers the run never ends";
  if (result.refusal) return "a launch breaks the contract of its kernel: " + result.refusal->message;
  if (result.status == interpreter::Status::Abandoned) return result.obstacle;
  return std::string(result.status == interpreter::Status::TimedOut ? kOutOfTime : kOutOfSteps);
}

// Throws Stuck unless it finishes.
void run_over_reals(const interpreter::Interpreter& interpreter, interpreter::Launch& launch,
                    interpreter::FloatDomain& domain, const Limits& limits, Judgement& judgement) {
  AtomicWatch atomics;
  const interpreter::Result result = interpreter.run(launch, {.max_steps = limits.max_steps - judgement.steps,
                                                              .deadline = limits.deadline,
                                                              .detect = false,
                                                              .check_contents = false,
                                                              .describe = false,
                                                              .observer = &atomics,
                                                              .floats = &domain});
  judgement.is_cut_short = result.status == interpreter::Status::OutOfSteps;
  judgement.steps += result.steps;
  if (atomics.order_mattered) judgement.shortfall = "one order of the atomics was run";
  if (result.status != interpreter::Status::Finished) throw Stuck{obstacle_of(result)};
}

// The kernel's clauses, after `run` has filled the buffers of the domain.
Judgement judge_after(const ir::Kernel& kernel, const interpreter::Launch& launch,
                      const interpreter::Geometry& geometry, bool symbolic, const Limits& limits,
                      const std::function<void(RealDomain&, Judgement&)>& run) {
  RealDomain domain(kernel, launch, symbolic, limits.max_steps);
  Judgement judgement;
  try {
    run(domain, judgement);
    constexpr int64_t kStepsForLastElements = 1'000'000;
    Limits for_clauses = limits;
    judgement.steps += domain.take_steps();
    if (limits.only_last_elements) for_clauses.max_steps = judgement.steps + kStepsForLastElements;
    Judge(kernel, launch, geometry, domain, for_clauses, judgement).run();
  } catch (const Stuck& stuck) {
    judgement.obstacle = stuck.reason;
  } catch (const interpreter::Undefined& undefined) {
    judgement.obstacle = "the clause is undefined: " + undefined.message;
  }
  judgement.steps += domain.take_steps();
  if (domain.read_integers()) judgement.shortfall = "integer contents are not symbolic";
  return judgement;
}

}  // namespace

Judgement judge(const interpreter::Interpreter& interpreter, interpreter::Launch& launch,
                const interpreter::Geometry& geometry, bool symbolic, const Limits& limits) {
  return judge_after(interpreter.kernel(), launch, geometry, symbolic, limits,
                     [&](RealDomain& domain, Judgement& judgement) {
                       run_over_reals(interpreter, launch, domain, limits, judgement);
                     });
}

Judgement judge(const programs::Sequence& sequence, const interpreter::Launch& call,
                const interpreter::Geometry& geometry, bool symbolic, const Limits& limits) {
  const program::Program& program = sequence.program();
  return judge_after(program.frame, call, geometry, symbolic, limits, [&](RealDomain& domain, Judgement& judgement) {
    for (const program::Launch& launch : program.launches) {
      programs::Step step = programs::step_of(program, launch, call, geometry, limits.max_steps);
      if (!step.breach.empty()) throw Stuck{"a launch breaks the contract of its kernel: " + step.breach};
      LaunchDomain renamed(domain, launch);
      for (const auto& [id, value] : launch.values) {
        if (is_float(value.type)) {
          renamed.scalars[id] = Judge(program.frame, call, geometry, domain, limits, judgement).evaluate(value);
          continue;
        }
        ir::walk(value, [](const ir::Expr& part) {
          if (is_float(part.type)) throw Stuck{"an integer argument of a launch is computed from floats"};
        });
      }
      interpreter::Launch made{std::move(step.arguments)};
      run_over_reals(sequence.interpreter_of(launch.kernel), made, renamed, limits, judgement);
    }
  });
}

}  // namespace kv::ensures_bounded
