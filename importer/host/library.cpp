// Intrinsics and library functions whose effects their documentation gives.
#include <llvm/ADT/StringSet.h>
#include <llvm/IR/IntrinsicInst.h>

#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

// They keep no pointer, call nothing back, wait for no kernel, and write nothing that the program can read.
bool only_reads(llvm::StringRef name) {
  static const llvm::StringSet<> kNames = {"atoi",
                                           "atol",
                                           "atoll",
                                           "atof",
                                           "strcmp",
                                           "strncmp",
                                           "strlen",
                                           "puts",
                                           "putchar",
                                           "fflush",
                                           "rand",
                                           "srand",
                                           "free",
                                           "_ZdlPv",
                                           "_ZdlPvm",
                                           "_ZdaPv",
                                           "_ZdaPvm",
                                           "sqrt",
                                           "sqrtf",
                                           "exp",
                                           "expf",
                                           "log",
                                           "logf",
                                           "log2",
                                           "log2f",
                                           "pow",
                                           "powf",
                                           "cudaGetLastError",
                                           "cudaPeekAtLastError",
                                           "cudaGetErrorString",
                                           "cudaGetErrorName",
                                           "cudaSetDevice",
                                           "cudaFuncSetAttribute",
                                           "cudaFuncSetCacheConfig",
                                           "cudaFuncSetSharedMemConfig",
                                           "cudaEventRecord",
                                           "__cudaRegisterFunction"};
  return kNames.contains(name);
}

// Likewise, but they may write to the objects of their arguments.
bool only_writes_arguments(llvm::StringRef name) {
  static const llvm::StringSet<> kNames = {"printf",
                                           "cudaGetDevice",
                                           "cudaGetDeviceCount",
                                           "cudaGetDeviceProperties",
                                           "cudaGetDeviceProperties_v2",
                                           "cudaDeviceGetAttribute",
                                           "cudaFuncGetAttributes",
                                           "cudaEventCreate",
                                           "cudaStreamCreate"};
  return kNames.contains(name) || name.starts_with("cudaOccupancy");
}

bool is_tensor_query(const FunctionName& name) {
  static const llvm::StringSet<> kQueries = {"size",     "stride",         "numel",           "dim",
                                             "data_ptr", "const_data_ptr", "mutable_data_ptr"};
  return (name.scope == "at::TensorBase" || name.scope == "at::Tensor") && kQueries.contains(name.base);
}

bool is_vector_size(const FunctionName& name) {
  return name.base == "size" && name.scope.starts_with("std::vector<") && name.scope.ends_with(">") &&
         !name.scope.starts_with("std::vector<bool");
}

}  // namespace

std::optional<Value> Executor::known_call(Frame& frame, llvm::CallBase& site, llvm::Function& callee,
                                          const std::vector<Value>& arguments, State& state) {
  if (callee.isIntrinsic()) return intrinsic(frame, site, arguments, state);
  if (survey_.leads_to_launch(&callee)) return {};
  if (std::optional<Value> answer = query(frame, site, callee, arguments, state)) return answer;
  // The C library's headers may give a body for inlining, and CUDA's give this one as a long search.
  const bool is_search = survey_.name(callee) == FunctionName{"", "cudaOccupancyMaxPotentialBlockSize"};
  if (!callee.isDeclarationForLinker() && !is_search) return {};
  const llvm::StringRef name = is_search ? llvm::StringRef(survey_.name(callee).base) : callee.getName();
  if (std::optional<Value> status = runtime_call(site, name, arguments, state)) return status;
  if (name == "malloc" || name == "_Znwm" || name == "_Znam") {
    return Value{values_.new_object(Object::Kind::Private, {frame.body.variable(site).name},
                                    integer(frame, site.getArgOperand(0), false))};
  }
  if (only_writes_arguments(name)) {
    for (unsigned i = 0; i < site.arg_size(); ++i) {
      if (site.getArgOperand(i)->getType()->isPointerTy()) memory_.scramble(state, arguments[i]);
    }
  } else if (!only_reads(name)) {
    return {};
  }
  return values_.unknown(result_name(frame, site, &callee, arguments));
}

std::optional<Value> Executor::intrinsic(Frame& frame, llvm::CallBase& site, const std::vector<Value>& arguments,
                                         State& state) {
  if (llvm::isa<llvm::MemTransferInst, llvm::MemSetInst>(site)) {
    const bool copies = llvm::isa<llvm::MemTransferInst>(site);
    const Term length = integer(frame, site.getArgOperand(2), false);
    if (length->is_constant() && length->value.fits_sint_p() && !llvm::cast<llvm::MemIntrinsic>(site).isVolatile()) {
      const int64_t size = length->value.get_si();
      if (size == 0) return Value{};
      const bool is_unset = is_pattern_fill(site) || (!copies && !values_.integer(arguments[1], 8)->equals(0));
      const Value written = is_unset ? values_.unknown()
                            : copies ? memory_.load(state, arguments[1], size)
                                     : Value{Bytes{}};
      memory_.store(state, arguments[0], size, written);
      return Value{};
    }
    // A load and a store at unknown offsets stand for all of them.
    const Term anywhere = algebra_.terms().unknown("offset", ir::Type::I64, false);
    const int64_t too_long = INT32_MAX;
    const Value copied = copies ? memory_.load(state, advanced(arguments[1], anywhere), too_long) : Value{};
    memory_.store(state, advanced(arguments[0], anywhere), too_long, copied);
    return Value{};
  }
  switch (site.getIntrinsicID()) {
    case llvm::Intrinsic::expect:
    case llvm::Intrinsic::threadlocal_address: return arguments[0];
    case llvm::Intrinsic::assume:
    case llvm::Intrinsic::lifetime_start:
    case llvm::Intrinsic::lifetime_end:
    case llvm::Intrinsic::stacksave:
    case llvm::Intrinsic::stackrestore: return values_.unknown();
    case llvm::Intrinsic::abs:
      if (!site.getType()->isIntegerTy(32) && !site.getType()->isIntegerTy(64)) return {};
      return Value{Number{values_.bounded(algebra_.magnitude(integer(frame, site.getArgOperand(0), true)),
                                          site.getType()->getIntegerBitWidth())}};
    default: return float_operation(frame, site, state);
  }
}

// A tensor's shape and data change only in calls that are not followed, and a vector's size only with its pointers.
std::optional<Value> Executor::query(Frame& frame, llvm::CallBase& site, llvm::Function& callee,
                                     const std::vector<Value>& arguments, State& state) {
  if (!callee.getName().starts_with("_ZNK") || arguments.empty() || !arguments[0].as<Pointer>()) return {};
  const FunctionName& name = survey_.name(callee);
  const bool is_tensor = is_tensor_query(name), gives_pointer = site.getType()->isPointerTy();
  if ((!is_tensor && !is_vector_size(name)) || (!gives_pointer && !site.getType()->isIntegerTy(64))) return {};
  std::vector<Term> indices;
  std::string spelling = values_.object(arguments[0].as<Pointer>()->object).variable.name + "_" + name.base;
  for (unsigned i = 1; i < site.arg_size(); ++i) {
    if (!site.getArgOperand(i)->getType()->isIntegerTy(64)) return {};
    const Term index = indices.emplace_back(integer(frame, site.getArgOperand(i), true)->plain);
    if (index->is_constant()) spelling += (index->value < 0 ? "_minus_" : "_") + Integer(abs(index->value)).get_str();
  }

  // A tensor is a pointer to its implementation, and a vector starts with its first and last pointers.
  const Value handle = memory_.load(state, arguments[0], is_tensor ? 8 : 16);
  if (is_tensor ? handle.as<Choice>() != nullptr : !handle.as<Bytes>() || handle == Value{}) return {};
  const int implementation = is_tensor ? values_.pointer(handle).object : 0;
  if (is_tensor && !values_.object(implementation).is_exposed) return {};
  const auto [entry, is_new] =
      is_tensor ? answers_.try_emplace({gives_pointer ? nullptr : &callee, implementation, state.epoch, indices})
                : answers_.try_emplace({&callee, handle.as<Bytes>()->source, handle.as<Bytes>()->offset, indices});
  if (is_new && gives_pointer) {
    const Pointer data = values_.new_object(Object::Kind::Foreign, {spelling});
    values_.origins().draw(values_.object(data.object).origin, values_.object(implementation).origin);
    entry->second = {data};
  } else if (is_new) {
    const Range values{name.base == "stride" ? ir::lowest(ir::Type::I64) : 0, ir::highest(ir::Type::I64)};
    entry->second = {Number{algebra_.terms().unknown(spelling, ir::Type::I64, true, values)}};
  }
  return entry->second;
}

}  // namespace kv::importer::host
