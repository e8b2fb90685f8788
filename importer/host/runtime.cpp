// The launches of the CUDA runtime.

#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

constexpr int64_t kDim3Bytes = 12;
// The members of cudaLaunchConfig_t.
constexpr int64_t kGridOffset = 0, kBlockOffset = 12, kSharedBytesOffset = 24, kAttributesOffset = 40,
                  kCountOffset = 48;
constexpr uint64_t kMostElements = 64;  // of an array of numbers in an argument

}  // namespace

std::optional<Value> Executor::runtime_call(llvm::CallBase& site, llvm::StringRef name,
                                            const std::vector<Value>& arguments, State& state) {
  if (!name.starts_with("cuda") && !name.starts_with("__cuda")) return {};
  name.consume_back("_ptsz");  // with a default stream for each thread
  const size_t count = arguments.size();
  const Value success{Number{algebra_.number(0)}};
  if (name == "__cudaPushCallConfiguration" && count >= 4) {
    state.configurations.push_back(extents_in(site, arguments, 0, count - 2));
    state.configurations.back().push_back(arguments[count - 2]);
    return success;
  }
  if (name == "__cudaPopCallConfiguration" && count == 4) {
    std::vector<Value> pushed{values_.unknown({"grid"}), values_.unknown({"block"}), values_.unknown({"shared_bytes"})};
    if (!state.configurations.empty() && !state.configurations.back().empty()) {
      pushed = state.configurations.back();
      state.configurations.pop_back();
    }
    for (size_t i = 0; i < 3; ++i) memory_.store(state, arguments[i], i < 2 ? kDim3Bytes : 8, pushed[i]);
    return success;
  }
  if ((name == "cudaLaunchKernel" || name == "cudaLaunchCooperativeKernel") && count >= 6) {
    std::vector<Value> configuration = extents_in(site, arguments, 1, count - 3);
    configuration.push_back(arguments[count - 2]);
    launch(arguments[0], configuration, arguments[count - 3], state, name == "cudaLaunchCooperativeKernel");
  } else if (name == "cudaLaunchKernelExC" && count == 3) {
    const auto member = [&](int64_t offset, int64_t size) {
      return memory_.load(state, advanced(arguments[0], algebra_.number(offset)), size);
    };
    std::vector<Value> configuration = {member(kGridOffset, kDim3Bytes), member(kBlockOffset, kDim3Bytes),
                                        member(kSharedBytesOffset, 8)};
    if (const std::optional<Value> cluster = cluster_in(arguments[0], state)) configuration.push_back(*cluster);
    launch(arguments[1], configuration, arguments[2], state);
  } else {
    return {};
  }
  return values_.unknown({"status"});
}

void Executor::set_attribute(const std::vector<Value>& arguments, State& state) {
  constexpr int kMostSharedBytes = 8;                    // cudaFuncAttributeMaxDynamicSharedMemorySize
  constexpr int kClusterWidth = 11, kClusterDepth = 13;  // cudaFuncAttributeRequiredClusterWidth, and so on
  const Range attribute = algebra_.range(values_.integer(arguments[1], 32));
  values_.for_each_pointer(arguments[0], [&](Term condition, const Pointer& pointer) {
    Object& kernel = values_.object(pointer.object);
    kernel.has_cluster_attribute |= !attribute.meet({kClusterWidth, kClusterDepth}).is_empty();
    if (attribute.meet({kMostSharedBytes, kMostSharedBytes}).is_empty()) return;
    if (kernel.shared_limit == 0) kernel.shared_limit = hidden_object(pointer.object, "_shared_limit");
    const Value limit{Pointer{kernel.shared_limit, algebra_.number(0)}};
    const Value set = attribute.low == attribute.high ? arguments[2] : values_.unknown();
    int64_t& most = kernel.limits_by_root[active_.front()];
    most = std::max<int64_t>(most, algebra_.range(values_.integer(set, 32)).high.get_si());
    memory_.store(state, limit, 4, values_.choice(condition, set, memory_.load(state, limit, 4)));
  });
}

// The grid and the block, which the host's calling convention has spread over these arguments.
std::vector<Value> Executor::extents_in(llvm::CallBase& site, const std::vector<Value>& arguments, size_t first,
                                        size_t end) {
  std::vector<Value> extents;
  Cells cells;
  int64_t size = 0;
  for (size_t i = first; i < end; ++i) {
    llvm::Type* type = site.getArgOperand(i)->getType();
    if (type->isPointerTy()) throw Abandoned{};
    cells = values_.spliced(cells, {size, size_of(type), arguments[i]});
    size += size_of(type);
    if (size < kDim3Bytes) continue;
    extents.push_back(Values::bundle(values_.slice(std::exchange(cells, {}), 0, kDim3Bytes)));
    size = 0;
  }
  if (extents.size() != 2) throw Abandoned{};
  return extents;
}

// The extents that the attributes of a cudaLaunchConfig_t give the cluster. Nothing if they surely give none.
std::optional<Value> Executor::cluster_in(const Value& configuration, const State& state) {
  constexpr int64_t kAttributeBytes = 72, kValueOffset = 8, kClusterDimension = 4, kMostAttributes = 32;
  const auto member = [&](const Value& whole, int64_t offset, int64_t size) {
    return memory_.load(state, advanced(whole, algebra_.number(offset)), size);
  };
  const Term count = values_.integer(member(configuration, kCountOffset, 4), 32);
  if (!count->is_constant() || count->value < 0 || count->value > kMostAttributes) return values_.unknown({"cluster"});
  std::optional<Value> cluster;
  for (int64_t i = 0; i < count->value; ++i) {
    const Value attributes = member(configuration, kAttributesOffset, 8);
    const Term id = values_.integer(member(attributes, i * kAttributeBytes, 4), 32);
    if (!id->is_constant() || (cluster && id->equals(kClusterDimension))) return values_.unknown({"cluster"});
    if (id->equals(kClusterDimension)) cluster = member(attributes, i * kAttributeBytes + kValueOffset, kDim3Bytes);
  }
  return cluster;
}

// The configuration is the grid, the block, the shared bytes, and perhaps the cluster.
void Executor::launch(const Value& kernel, const std::vector<Value>& configuration, const Value& arguments,
                      State& state, bool is_cooperative) {
  values_.for_each_pointer(kernel, [&](Term condition, const Pointer& target) {
    // A kernel behind an unknown pointer was reported where its address was lost.
    const Stub* stub = survey_.stub(values_.object(target.object).global);
    if (!stub) {
      values_.lose(arguments);
      return;
    }
    Sighting sighting{.calls = calls_, .conditions = state.path, .is_cooperative = is_cooperative};
    if (survey_.stub(active_.back())) sighting.calls.pop_back();
    sighting.conditions.push_back(condition);
    for (int64_t axis = 0; axis < 3; ++axis) {
      sighting.grid[axis] = values_.integer(values_.part({0, kDim3Bytes, configuration[0]}, 4 * axis, 4), 32);
      sighting.block[axis] = values_.integer(values_.part({0, kDim3Bytes, configuration[1]}, 4 * axis, 4), 32);
      const Term extent = configuration.size() > 3
                              ? values_.integer(values_.part({0, kDim3Bytes, configuration[3]}, 4 * axis, 4), 32)
                              : algebra_.number(1);
      if (extent->is_constant()) sighting.numbers[lifted::cluster_position(static_cast<int>(axis))] = {extent, 32};
    }
    read_maps(sighting, maps_[stub->device_name], arguments, state);
    sighting.shared_bytes = values_.integer(configuration[2], 64);
    sighting.root = active_.front();
    if (const int limit = values_.object(target.object).shared_limit; limit != 0) {
      const Term allowed = values_.integer(memory_.load(state, {Pointer{limit, algebra_.number(0)}}, 4), 32);
      sighting.allowed_shared_bytes = std::max<int64_t>(algebra_.range(allowed).high.get_si(), 0);
      sighting.is_limit_sure = allowed->is_constant();
    }
    for (int i = 0; std::cmp_less(i, stub->parameters.size()); ++i) {
      const Value address = memory_.load(state, advanced(arguments, algebra_.number(8 * i)), 8);
      llvm::Type* type = stub->parameters[i];
      const auto* copy = address.as<Pointer>();
      if (!type && copy && copy->offset->equals(0)) type = values_.object(copy->object).type;
      read_argument(sighting, state, address, type, {i, 0});
    }
    sightings_.emplace_back(stub, std::move(sighting));
  });
  memory_.forget_exposed(state);
}

void Executor::read_argument(Sighting& sighting, const State& state, const Value& address, llvm::Type* type,
                             lifted::ArgumentPosition position) {
  const auto read_member = [&](llvm::Type* member, uint64_t offset) {
    read_argument(sighting, state, address, member, {position.parameter, position.byte + static_cast<int64_t>(offset)});
  };
  if (!type) return values_.lose(address);
  if (auto* record = llvm::dyn_cast<llvm::StructType>(type)) {
    if (record->hasName() && record->getName() == "struct.CUtensorMap_st") return;
    for (unsigned i = 0; i < record->getNumElements(); ++i) {
      read_member(record->getElementType(i), layout_.getStructLayout(record)->getElementOffset(i));
    }
    // The kernel may read another member, of another width.
    if (record->hasName() && record->getName().starts_with("union.")) {
      sighting.numbers.erase(sighting.numbers.lower_bound(position), sighting.numbers.end());
      for (int64_t byte = position.byte; byte + 8 <= position.byte + size_of(record); byte += 8) {
        const Value word = memory_.load(state, advanced(address, algebra_.number(byte)), 8);
        std::vector<int> objects;
        collect_objects(word, objects);
        if (!objects.empty()) sighting.pointers.try_emplace({position.parameter, byte}, passed_pointer(state, word));
      }
    }
    return;
  }
  if (type->isArrayTy() && (type->getArrayNumElements() <= kMostElements || holds_pointer(type))) {
    llvm::Type* element = type->getArrayElementType();
    for (uint64_t i = 0; i < type->getArrayNumElements(); ++i)
      read_member(element, i * layout_.getTypeAllocSize(element));
    return;
  }
  const Value value = memory_.load(state, advanced(address, algebra_.number(position.byte)), size_of(type));
  // The kernel writes nothing through such a pointer.
  if (!map_pointers_.contains(position)) values_.lose(value);
  if (type->isPointerTy()) {
    sighting.pointers[position] = passed_pointer(state, value);
  } else if (type->isIntegerTy() && is_machine_width(type->getIntegerBitWidth())) {
    const unsigned bits = type->getIntegerBitWidth();
    // Padding and empty classes are bytes that nothing has read.
    if (bits > 8 || !values_.is_unread_byte(value)) sighting.numbers[position] = {values_.integer(value, bits), bits};
  }
  if (type->isFloatTy() || type->isDoubleTy() || type->isIntegerTy(16))  // a half is kept in a short
    add_float_bits(value, 8 * size_of(type), sighting.floats[position]);
}

void Executor::add_float_bits(const Value& value, unsigned bits, std::set<Term>& found) {
  if (const auto* chosen = value.as<Choice>()) {
    add_float_bits(*chosen->then, bits, found);
    add_float_bits(*chosen->otherwise, bits, found);
  } else if (const auto* known = value.as<Float>()) {
    const llvm::APInt pattern = llvm::cast<llvm::ConstantFP>(known->constant)->getValue().bitcastToAPInt();
    found.insert(algebra_.number(Integer(llvm::toString(pattern, 10, false))));
  } else {
    found.insert(values_.integer(value, bits));
  }
}

PassedPointer Executor::passed_pointer(const State& state, const Value& value) {
  if (const auto* chosen = value.as<Choice>()) {
    const PassedPointer then = passed_pointer(state, *chosen->then),
                        otherwise = passed_pointer(state, *chosen->otherwise);
    return {.object = algebra_.select(chosen->condition, then.object, otherwise.object),
            .offset = algebra_.select(chosen->condition, then.offset, otherwise.offset),
            .freed = algebra_.select(chosen->condition, then.freed, otherwise.freed),
            .lost_frees = std::max(then.lost_frees, otherwise.lost_frees)};
  }
  const Pointer pointer = values_.pointer(value);
  const auto flag = [&, holder = values_.object(pointer.object).freed_flag](int byte) {
    if (holder == 0) return algebra_.number(0);
    return values_.integer(memory_.load(state, {Pointer{holder, algebra_.number(byte)}}, 1), 8);
  };
  const bool is_known = values_.object(pointer.object).kind != Object::Kind::Foreign;
  return {.object = algebra_.number(pointer.object),
          .offset = pointer.offset,
          .freed = flag(0),
          .lost_frees = is_known && flag(1)->equals(0) ? 0 : lost_frees_.size()};
}

}  // namespace kv::importer::host
