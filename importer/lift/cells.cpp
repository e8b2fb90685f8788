// From an address to the cells that it names, with the checks that the IR's own would miss.
#include <numeric>

#include "checker/ir/validate.hpp"
#include "importer/lift/lifter.hpp"

namespace kv::importer {

void Lifter::for_each_target(const Address& address, const std::function<void(ObjectId)>& use) {
  if (address.targets.contains(kUntracked)) refuse("an access through a pointer that is made from a number");
  const auto access = [&](ObjectId id) {
    if (request_.checks(Property::Assert) && (id == kNull || facts_[id].may_be_null)) {
      demand(id == kNull ? out_.truth(false) : out_.negation(extra_argument(lifted::Origin::Kind::IsNull, id)),
             "is_not_null", "this pointer is null");
    }
    if (may_be_over(id)) facts_.learn(facts_[id].is_used_late, true);
    refuse_earlier_life(id);
    if (id != kNull) use(data_part(id, address));
  };
  Writer::Statements rest = out_.nested([&] { access(*address.targets.rbegin()); });
  for (const ObjectId id : llvm::drop_begin(llvm::reverse(address.targets))) {
    rest = out_.nested([&] {
      out_.branch(out_.binary(ir::Op::Equal, address.selector, out_.constant(Type::I32, id)),
                  out_.nested([&] { access(id); }), std::move(rest));
    });
  }
  std::ranges::move(rest, std::back_inserter(out_.statements));
}

Value Lifter::from_each_target(const llvm::Instruction& owner, const Address& address,
                               const std::function<Value(ObjectId)>& use) {
  Value only;
  const bool is_single = address.targets.size() == 1 && !address.targets.contains(kNull);
  for_each_target(address, [&](ObjectId id) {
    only = use(id);
    if (!is_single) assign_together(merge(owner, only));
  });
  return is_single ? only : merged(owner);
}

void Lifter::note_write(ObjectId id) {
  Object& object = facts_[id];
  facts_.learn(object.is_written, true);
  if (object.variable.is_constant && is_users_store(*current_))
    refuse("a write to `" + object.variable.name + "`, which is `__grid_constant__`");
  if (request_.checks(Property::Assert) && may_be_over(id)) {
    demand(out_.read(life_of(id)), "exists",
           "`" + object.variable.name + "` is written after its block or function has ended");
  }
  if (object.kind != Object::Kind::Constant && object.kind != Object::Kind::Table) return;
  if (!request_.checks(Property::Bounds)) refuse("a write to the constant `" + object.variable.name + "`");
  remark(Property::Bounds, "`" + object.variable.name + "` is constant, and device code cannot write it");
  check_bounds(object.variable.name, 1, out_.wide(-1));
}

// A read of an array that exists for nothing else.
void Lifter::check_bounds(const std::string& array, int64_t extent, Expr index) {
  const bool is_inside = rewrite::is_constant(index) && index.value >= 0 && index.value < extent;
  if (is_inside || !request_.checks(Property::Bounds)) return;
  if (extent <= ir::kMaxLocalElements) {
    out_.bind(out_.read(out_.local(array, Type::U8, {extent}), {std::move(index)}), "in_bounds");
    return;
  }
  const Expr below =
      out_.binary(ir::Op::Less, out_.with_sign(std::move(index), false), out_.constant(Type::U64, extent));
  remark(Property::Bounds, "an index is outside `" + array + "`");
  check_bounds(array, 1, out_.make(ir::Op::Select, Type::I64, below, out_.wide(0), out_.wide(-1)));
}

void Lifter::check_window(const Address::Window& window, const Expr& byte) {
  const Expr inside = out_.bind(out_.binary(ir::Op::Subtract, byte, window.start), "byte");
  // Rounded down, so that a byte before the array is outside it.
  const Expr at = out_.binary(ir::Op::Add, inside, out_.wide(1 - window.element));
  check_bounds(window.name, window.bytes / window.element,
               out_.binary(ir::Op::CeilDivide, at, out_.wide(window.element)));
}

std::vector<ir::Expr> Lifter::indices(const Access& access) {
  Object& object = facts_[access.object];
  if (!object.shape.empty()) {
    if (std::optional<std::vector<Expr>> found = subscripts(access)) return std::move(*found);
    facts_.learn(object.shape, {});
  }
  const Address& address = access.address;
  for (const Address::Term& term : address.terms) {
    if (term.extent > 0 && term.extent * term.scale != object.bytes) check_bounds(term.array, term.extent, term.index);
  }
  std::vector<Address::Window> windows = address.outer_windows;
  if (address.window) windows.push_back(*address.window);
  for (const Address::Window& window : windows) {
    if (window.bytes == object.bytes || (window.is_subscripted && access.bytes <= window.element)) continue;
    for (const int64_t byte : std::set<int64_t>{0, (access.bytes - 1) / window.element * window.element})
      check_window(window, out_.binary(ir::Op::Add, offset(address), out_.wide(byte)));
  }
  return {flat_index(access)};
}

// One for each dimension, if the address is just that and the access stays in a row.
std::optional<std::vector<ir::Expr>> Lifter::subscripts(const Access& access) {
  const Object& object = facts_[access.object];
  const Address& address = access.address;
  const int64_t cell = ir::bytes(facts_.cell_type(access.object));
  int64_t stride = object.bytes, rest = address.constant;
  size_t matched = 0;
  if (address.wraps || rest < 0 || rest >= object.bytes) return std::nullopt;
  std::vector<Expr> found;
  for (const int64_t extent : object.shape) {
    stride /= extent;
    found.push_back(out_.wide(rest / stride));
    rest %= stride;
    const auto term = llvm::find_if(
        address.terms, [&](const Address::Term& each) { return each.scale == stride && each.extent == extent; });
    if (term == address.terms.end() || !rewrite::is_constant(found.back(), 0)) continue;
    found.back() = term->index;
    ++matched;
  }
  const bool stays_in_row = object.shape.back() * cell % access.bytes == 0 && access.alignment >= access.bytes;
  const bool left_window = address.window && address.window->bytes != object.bytes && !address.window->is_subscripted;
  if (stride != cell || rest != 0 || matched != address.terms.size() || !stays_in_row || left_window ||
      !address.outer_windows.empty())
    return std::nullopt;
  return found;
}

void Lifter::check_alignment(const Address& address, int64_t bytes) {
  if (!request_.checks(Property::Alignment) || std::gcd(address.stride(), address.constant) % bytes == 0) return;
  if (!request_.checks(Property::Assert)) refuse("an address whose alignment is judged only together with `assert`");
  demand(out_.binary(ir::Op::Equal, out_.binary(ir::Op::Remainder, offset(address), out_.wide(bytes)), out_.wide(0)),
         "is_aligned", "this address is no multiple of " + std::to_string(bytes) + " bytes");
}

ir::Expr Lifter::flat_index(const Access& access) {
  if (access.bytes > 0) avoid_mbarriers(access.object, offset(access.address), out_.wide(access.bytes));
  Address address = access.address;
  address.constant -= facts_[access.object].start;
  const int64_t cell = ir::bytes(facts_.cell_type(access.object));
  if (std::gcd(address.stride(), address.constant) % cell == 0) return out_.bind(offset(address, cell), "at");
  if (facts_[access.object].kind != Object::Kind::Indirect) check_alignment(access.address, cell);
  return out_.bind(out_.binary(ir::Op::Divide, offset(address), out_.wide(cell)), "at");
}

std::vector<ir::Expr> Lifter::advanced(std::vector<Expr> indices, int64_t cells) const {
  indices.back() = out_.binary(ir::Op::Add, std::move(indices.back()), out_.wide(cells));
  return indices;
}

}  // namespace kv::importer
