// A tensor map is kept as the arguments of the call that made it, in its own 128 bytes. So it is copied, chosen and
// forgotten like any other struct, and its address is traced like any other pointer.
#include <llvm/Analysis/ValueTracking.h>

#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

using lifted::MapField;

constexpr llvm::StringRef kEncode = "cuTensorMapEncodeTiled";
constexpr size_t kEncodeArguments = 12;

bool finds_entry_point(llvm::StringRef name) {
  return name.starts_with("cudaGetDriverEntryPoint") || name.starts_with("cuGetProcAddress");
}

bool may_make_map(const llvm::GlobalValue& named) {
  return named.getName().starts_with("cuTensorMap") || finds_entry_point(named.getName());
}

llvm::Function& encoder_in(llvm::Module& module) {
  llvm::Type *address = llvm::PointerType::get(module.getContext(), 0),
             *word = llvm::Type::getInt32Ty(module.getContext());
  return *llvm::cast<llvm::Function>(module
                                         .getOrInsertFunction(kEncode, word, address, word, word, address, address,
                                                              address, address, address, word, word, word, word)
                                         .getCallee());
}

}  // namespace

bool Executor::makes_maps(llvm::Function& function) {
  if (maps_.empty() || !survey_.is_own(function)) return false;
  const auto [known, is_new] = making_maps_.try_emplace(&function);
  if (is_new)
    known->second = llvm::any_of(llvm::make_pointee_range(all_references_of(function).takeVector()), may_make_map);
  return known->second;
}

std::optional<Value> Executor::tensor_map_call(llvm::CallBase& site, llvm::StringRef name,
                                               const std::vector<Value>& arguments, State& state) {
  const size_t count = arguments.size();
  if (name == kEncode && count == kEncodeArguments) return encode_map(arguments, state);
  name.consume_back("_ptds");
  llvm::StringRef sought;
  if (name == "cuTensorMapReplaceAddress" && count == 2) {
    memory_.store(state, arguments[0], 8, arguments[1]);
  } else if (finds_entry_point(name) && count > 2 && llvm::getConstantStringInfo(site.getArgOperand(0), sought) &&
             sought == kEncode) {
    if (site.getArgOperand(count - 1)->getType()->isPointerTy())
      memory_.store(state, arguments.back(), 4, values_.unknown({"status"}));
    memory_.store(state, arguments[1], 8, {values_.global(encoder_in(survey_.module()))});
  } else if (name == "cudaMemcpy" && count == 4) {
    if (!copy_maps(arguments[0], arguments[1], arguments[2], state)) return {};
  } else if (name == "cudaMemcpyToSymbol" && count == 5) {
    if (!copy_maps(advanced(arguments[0], values_.integer(arguments[3], 64)), arguments[1], arguments[2], state))
      return {};
  } else {
    return {};
  }
  return values_.unknown({"status"});
}

// Gives the status, which is 0 only if the extents and strides are within the limits.
Value Executor::encode_map(const std::vector<Value>& arguments, State& state) {
  enum { kMap, kType, kRank, kAddress, kExtents, kStrides, kBox, kSteps, kInterleave, kSwizzle, kPromotion, kFill };
  const Term rank = values_.integer(arguments[kRank], 32), zero = algebra_.number(0);
  const auto entry = [&](int array, int64_t index, int64_t size) {
    const Value read = memory_.load(state, advanced(arguments[array], algebra_.number(index * size)), size);
    return algebra_.either_sign(values_.integer(read, 8 * size), 8 * size);
  };
  const auto is = [&](Term term, int value) { return algebra_.compare(ir::Op::Equal, term, algebra_.number(value)); };
  Cells map = {{0, kTensorMapBytes, {Bytes{}}}};
  const auto set = [&](int64_t field, int64_t size, Term term) {
    map = values_.spliced(map, {field, size, {Number{term}}});
  };
  Term is_plain =
      algebra_.both(is(values_.integer(arguments[kInterleave], 32), 0), is(values_.integer(arguments[kFill], 32), 0));
  Term succeeds = algebra_.terms().unknown("is_encoded", ir::Type::Bool, false);
  const bool is_known = rank->is_constant() && rank->value >= 1 && rank->value <= MapField::kMostDimensions;
  for (int64_t axis = 0; is_known && axis < rank->value; ++axis) {
    const Term extent = entry(kExtents, axis, 8);
    set(MapField::kExtents + 8 * axis, 8, extent);
    set(MapField::kBox + 4 * axis, 4, entry(kBox, axis, 4));
    is_plain = algebra_.both(is_plain, is(entry(kSteps, axis, 4), 1));
    succeeds = algebra_.both(
        succeeds, algebra_.both(algebra_.compare(ir::Op::Less, zero, extent),
                                algebra_.compare(ir::Op::LessEqual, extent, algebra_.number(Integer(1) << 32))));
    if (axis == 0) continue;
    const Term stride = entry(kStrides, axis - 1, 8);
    set(MapField::kStrides + 8 * (axis - 1), 8, stride);
    succeeds = algebra_.all(std::array{succeeds, algebra_.compare(ir::Op::LessEqual, zero, stride),
                                       algebra_.compare(ir::Op::Less, stride, algebra_.number(Integer(1) << 40)),
                                       is(algebra_.arithmetic(ir::Op::Remainder, stride, algebra_.number(16)), 0)});
  }
  set(MapField::kMark, 8, algebra_.number(is_known ? MapField::kEncoded : 0));
  set(MapField::kRank, 4, rank);
  set(MapField::kType, 4, values_.integer(arguments[kType], 32));
  set(MapField::kSwizzle, 4, values_.integer(arguments[kSwizzle], 32));
  set(MapField::kIsPlain, 4, algebra_.select(is_plain, algebra_.number(1), zero));
  memory_.store(state, arguments[kMap], kTensorMapBytes,
                Values::bundle(values_.spliced(map, {MapField::kAddress, 8, arguments[kAddress]})));
  return {Number{algebra_.select(succeeds, zero, algebra_.number(1))}};
}

// False unless it is a copy of maps to the device. Nothing is kept of what device memory holds, so they go to an object
// of their own, which is forgotten once something else may have written that memory.
bool Executor::copy_maps(const Value& to, const Value& from, const Value& bytes, State& state) {
  constexpr int64_t kMostMaps = 16;
  const Term size = values_.integer(bytes, 64);
  const auto *target = to.as<Pointer>(), *source = from.as<Pointer>();
  if (maps_.empty() || !target || !source || !size->is_constant() || size->value < kTensorMapBytes ||
      size->value > kMostMaps * kTensorMapBytes || !target->offset->is_constant() || !source->offset->is_constant())
    return false;
  const Value mark = memory_.load(state, advanced(from, algebra_.number(MapField::kMark)), 8);
  Object& memory = values_.object(target->object);
  const bool is_variable = llvm::isa_and_nonnull<llvm::GlobalVariable>(memory.global);
  if (mark != Value{Number{algebra_.number(MapField::kEncoded)}} ||
      (memory.kind != Object::Kind::Device && !is_variable))
    return false;
  if (memory.map_copy == 0) memory.map_copy = values_.new_object(Object::Kind::Private, memory.variable).object;
  const Pointer copy{memory.map_copy, target->offset};
  const Value maps = memory_.load(state, from, size->value.get_si());
  const std::shared_ptr<const Cells> earlier = memory_.contents(state, copy.object);
  memory_.store(state, to, size->value.get_si(), maps);
  state.written[copy.object] = earlier;
  if (is_variable || memory.is_lost) values_.lose({copy});
  memory_.store(state, {copy}, size->value.get_si(), maps);
  return true;
}

void Executor::read_maps(Sighting& sighting, const std::vector<MapSource>& maps, const Value& arguments,
                         const State& state) {
  const auto at = [&](const Value& address, int64_t byte) { return advanced(address, algebra_.number(byte)); };
  map_pointers_.clear();
  for (int number = 0; number < std::ssize(maps); ++number) {
    const MapSource& source = maps[number];
    Value holder = values_.unknown();
    if (source.kind != MapSource::Kind::Variable) {
      holder = memory_.load(state, at(arguments, int64_t{8} * source.parameter), 8);
    } else if (auto* shadow = survey_.module().getNamedGlobal(llvm::StringRef(source.variable).split('.').first)) {
      holder = {values_.global(*shadow)};
    }
    if (source.kind == MapSource::Kind::Pointer) {
      holder = memory_.load(state, at(holder, source.pointer_byte), 8);
      map_pointers_.insert({source.parameter, source.pointer_byte});
    }
    Value map = memory_.load(state, at(holder, source.byte), kTensorMapBytes);
    if (source.kind != MapSource::Kind::Parameter) {
      // The host's own memory is out of a kernel's reach, so only a copy counts.
      const auto* place = holder.as<Pointer>();
      const bool is_aligned = place && place->offset->is_constant() && place->offset->value % kTensorMapAlignment == 0;
      const int copy = is_aligned ? values_.object(place->object).map_copy : 0;
      const Value copied =
          copy != 0 ? memory_.load(state, at({Pointer{copy, place->offset}}, source.byte), kTensorMapBytes) : map;
      const Value mark = values_.part({0, kTensorMapBytes, copied}, MapField::kMark, 8);
      const bool is_current = copy != 0 && mark == Value{Number{algebra_.number(MapField::kEncoded)}};
      map = is_current ? copied
                       : Values::bundle(values_.spliced({{0, kTensorMapBytes, map}}, {MapField::kMark, 8, {Bytes{}}}));
    }
    read_map(sighting, number, map, state);
  }
}

void Executor::read_map(Sighting& sighting, int number, const Value& map, const State& state) {
  const auto field = [&](int64_t byte, int64_t size) { return values_.part({0, kTensorMapBytes, map}, byte, size); };
  const auto pass = [&](int64_t byte, unsigned bits) {
    sighting.numbers[lifted::map_position(number, byte)] = {values_.integer(field(byte, bits / 8), bits), bits};
  };
  const Value address = field(MapField::kAddress, 8);
  values_.lose(address);
  sighting.pointers[lifted::map_position(number)] = passed_pointer(state, address);
  if (llvm::none_of(survey_.module(), may_make_map)) {
    sighting.numbers[lifted::map_position(number, MapField::kMark)] = {algebra_.number(MapField::kGiven), 64};
    return;
  }
  const Term mark = values_.integer(field(MapField::kMark, 8), 64);
  if (!mark->equals(MapField::kEncoded) && !mark->is(ir::Op::Select)) return;
  for (int64_t byte = MapField::kMark; byte < MapField::kEnd; byte += byte < MapField::kBox ? 8 : 4)
    pass(byte, byte < MapField::kBox ? 64 : 32);
}

}  // namespace kv::importer::host
