#include "prove/safety/samples.hpp"

#include <algorithm>

namespace kv::prover {

using logic::Atom;
using logic::AtomKind;
using logic::Role;
using logic::Term;

constexpr int kMostSampledIterations = 20'000;

checker::Triple thread_numbered(const checker::Model& model, Term number) {
  checker::Triple thread;
  for (size_t axis = 0; axis < 3; ++axis) {
    const bool is_last =
        std::all_of(model.self.thread.begin() + axis + 1, model.self.thread.end(), std::mem_fn(&Term::is_constant));
    thread[axis] = model.self.thread[axis].is_constant() ? model.self.thread[axis]
                   : is_last                             ? number
                                                         : remainder(number, model.block_size[axis]);
    number = quotient(number, model.block_size[axis]);
  }
  return thread;
}

Term in_thread(const checker::Model& model, Term term, int64_t number) {
  const checker::Triple thread = thread_numbered(model, model.store->constant(number));
  logic::Substitution place;
  for (size_t axis = 0; axis < 3; ++axis) place.bind(model.self.thread[axis], thread[axis]);
  return place(term);
}

Sample::Sample(const checker::Model& model, Size size)
    : model_(&model),
      size_(size),
      ranges_(std::make_shared<logic::Arithmetic>(model.arithmetic)),
      exits_(std::make_shared<decltype(exits_)::element_type>()),
      totals_(std::make_shared<decltype(totals_)::element_type>()) {
  move_to(0);
}

void Sample::set(Term variable, const Integer& value) {
  if (variable.as_atom() != nullptr) variables_[variable.as_atom()] = value;
  known_.clear();
}

void Sample::move_to(int64_t thread, int64_t rank, int64_t peer) {
  for (size_t axis = 0; axis < 3; ++axis) {
    const int64_t threads = std::max<int64_t>(value(model_->block_size[axis]).value_or(1).get_si(), 1);
    set(model_->self.thread[axis], thread % threads);
    set(model_->self.block[axis], rank % model_->kernel->cluster[axis]);
    thread /= threads;
    rank /= model_->kernel->cluster[axis];
  }
  set(model_->peer, peer);
}

std::optional<Integer> Sample::exit(Atom atom, const std::vector<Integer>& args) {
  const auto [entry, is_new] = exits_->try_emplace({atom->function.owner, args});
  const auto loop = std::ranges::find(model_->loops, atom->function.owner, &checker::Loop::statement);
  if (!is_new || loop == model_->loops.end() || loop->continues == logic::Formula()) return entry->second;
  Sample inside = *this;
  for (size_t i = 0; i < args.size(); ++i) inside.set(loop->exit.as_atom()->args[i], args[i]);
  for (int iteration = 0; iteration < kMostSampledIterations; ++iteration) {
    inside.set(loop->iteration, iteration);
    const std::optional<bool> continues = inside.truth(loop->continues);
    if (continues == false) entry->second = iteration;
    if (continues != true) break;
  }
  return entry->second;
}

const checker::Event* Sample::ending() {
  const auto found =
      std::ranges::find_if(model_->endings, [&](const checker::Event& each) { return holds(each.guard); });
  return found == model_->endings.end() ? nullptr : &*found;
}

std::optional<Integer> Sample::total(Atom atom, std::vector<Integer> args) {
  const Integer count = args.back();
  args.pop_back();
  if (count < 0 || count > kMostSampledIterations) return std::nullopt;
  std::vector<Integer>& sums = totals_->try_emplace({atom->function.owner, args}, 1).first->second;
  if (count < sums.size()) return sums[count.get_ui()];
  Sample inside = *this;
  auto cluster = args.begin();
  for (size_t axis = 0; axis < 3; ++axis) {
    const Term block = model_->self.block[axis];
    if (!block.is_constant()) inside.set(block, *cluster++ * model_->kernel->cluster[axis]);
  }
  while (sums.size() <= count) {
    inside.set(model_->round, sums.size() - 1);
    const std::optional<Integer> term = inside.value(model_->pipeline.series[atom->function.owner]);
    if (!term) return std::nullopt;
    sums.emplace_back(Integer(sums.back() + std::max<Integer>(*term, 0)));
  }
  return sums.back();
}

std::optional<Integer> Sample::application(Atom atom) {
  if (const auto found = variables_.find(atom); found != variables_.end()) return found->second;
  std::vector<Integer> args;
  for (const Term arg : atom->args) {
    const std::optional<Integer> given = value(arg);
    if (!given) return std::nullopt;
    args.push_back(*given);
  }
  if (atom->has_role(Role::Ends)) return 1;
  if (atom->has_role(Role::Exit)) return exit(atom, args);
  if (atom->has_role(Role::Total)) return total(atom, std::move(args));
  if (!atom->has_role(Role::Argument)) return std::nullopt;
  // Multiples of the usual tiles. A buffer's values rise, as offsets do.
  constexpr int kLarger = 7680, kSmaller = 5376;
  const logic::Interval range = ranges_->range(model_->store->term(atom));
  Integer wanted = size_ == Size::Larger ? kLarger : kSmaller;
  if (size_ == Size::Smaller) wanted = std::min<Integer>(wanted, range.high * 3 / 4);
  for (const Integer& index : args) wanted *= index + 1;
  return std::max(range.low, std::min(wanted, range.high));
}

std::optional<Integer> Sample::value_of(Atom atom) {
  if (atom->kind == AtomKind::Apply) return application(atom);
  if (atom->kind == AtomKind::Choice) {
    const std::optional<bool> condition = truth(atom->condition);
    return condition ? value(atom->args[*condition ? 0 : 1]) : std::nullopt;
  }
  const std::optional<Integer> a = value(atom->args[0]), b = value(atom->args[1]);
  if (!a || !b) return std::nullopt;
  if (atom->kind == AtomKind::BitAnd) return *a & *b;
  if (atom->kind == AtomKind::BitXor) return *a ^ *b;
  if (*b < 1) return std::nullopt;
  const Integer whole = logic::floor_divide(*a, *b);
  return atom->kind == AtomKind::Quotient ? whole : *a - whole * *b;
}

std::optional<Integer> Sample::value(Term term) {
  model_->store->spend(term->summands.size());
  Integer total = term->constant;
  for (const auto& [monomial, coefficient] : term->summands) {
    Integer product = coefficient;
    for (const Atom factor : monomial->factors) {
      auto found = known_.find(factor);
      if (found == known_.end()) found = known_.emplace(factor, value_of(factor)).first;
      if (!found->second) return std::nullopt;
      product *= *found->second;
    }
    total += product;
  }
  return total;
}

std::optional<bool> Sample::truth(logic::Formula formula) {
  std::optional<bool> result = true;
  if (formula.is_inequality()) {
    const std::optional<Integer> number = value(formula->term);
    result = number ? std::optional(*number >= 0) : std::nullopt;
  }
  for (const logic::Formula part : formula->parts) {
    const std::optional<bool> holds = truth(part);
    if (holds != true) result = holds;
    if (holds == false) break;
  }
  return result ? std::optional(*result != formula.negated()) : std::nullopt;
}

void Sample::in_some_iterations(std::span<const int> loops, const std::function<void()>& visit) {
  if (loops.empty()) return visit();
  const checker::Loop& loop = model_->loops[loops.front()];
  const int64_t count = value(loop.exit).value_or(0).get_si();
  std::set<int64_t> chosen = {0, 1, 2, count - 1};
  if (loops.size() == 1) chosen.insert({3, 4, 5, 8, count / 2, count - 2, count});
  for (const int64_t iteration : chosen) {
    if (iteration < 0 || iteration > count) continue;
    set(loop.iteration, iteration);
    in_some_iterations(loops.subspan(1), visit);
  }
}

}  // namespace kv::prover
