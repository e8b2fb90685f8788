// Intrinsics and library functions whose effects their documentation gives.
#include <llvm/ADT/StringSet.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/IntrinsicInst.h>

#include "importer/host/executor.hpp"

namespace kv::importer::host {
namespace {

// They keep no pointer, call nothing back, wait for no kernel, and write nothing that the program can read but `errno`.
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

// Likewise, but for an answer that they write through the argument. Its size, or 0 for another argument or function.
int64_t answer_bytes(llvm::StringRef name, unsigned argument, const llvm::Module& module) {
  const auto size_of = [&](llvm::StringRef type) {
    llvm::Type* known = llvm::StructType::getTypeByName(module.getContext(), type);
    return known == nullptr || !known->isSized() ? 0 : module.getDataLayout().getTypeAllocSize(known).getFixedValue();
  };
  if (argument > (name == "cudaOccupancyMaxPotentialBlockSize" ? 1 : 0)) return 0;
  if (name.starts_with("cudaOccupancyMax")) return 4;
  return llvm::StringSwitch<int64_t>(name)
      .Cases({"cudaGetDevice", "cudaGetDeviceCount", "cudaDeviceGetAttribute"}, 4)
      .Cases({"cudaEventCreate", "cudaStreamCreate", "cudaOccupancyAvailableDynamicSMemPerBlock"}, 8)
      .Cases({"cudaGetDeviceProperties", "cudaGetDeviceProperties_v2"},
             static_cast<int64_t>(size_of("struct.cudaDeviceProp")))
      .Case("cudaFuncGetAttributes", static_cast<int64_t>(size_of("struct.cudaFuncAttributes")))
      .Default(0);
}

bool may_stream_to_memory(const llvm::Module& module) {
  return llvm::any_of(std::array{"open_memstream", "open_wmemstream", "fmemopen", "fopencookie", "setvbuf", "setbuf"},
                      [&](const char* name) { return module.getFunction(name) != nullptr; });
}

// A method of a vector on the host's heap, whose first member points to its elements.
bool gives_elements(const FunctionName& name) {
  return name.scope.starts_with("std::vector<") && name.scope.find(", std::allocator<") != std::string::npos &&
         !name.scope.starts_with("std::vector<bool") &&
         llvm::is_contained({"data", "operator[]", "front", "back", "at", "begin", "cbegin", "end"}, name.base);
}

}  // namespace

std::optional<Value> Executor::known_call(Frame& frame, llvm::CallBase& site, llvm::Function& callee,
                                          const std::vector<Value>& arguments, State& state) {
  if (callee.isIntrinsic()) return intrinsic(frame, site, arguments, state);
  // Called through a pointer without <<<>>>, the stub that nvcc makes returns at once.
  if (survey_.stub(&callee) && state.configurations.empty()) return Value{};
  if (survey_.leads_to_launch(&callee)) return {};
  if (gives_elements(survey_.name(callee)) && !survey_.module().getFunction("cudaHostRegister")) {
    values_.for_each_pointer(memory_.load(state, arguments[0], 8),
                             [&](Term, const Pointer& first) { values_.object(first.object).is_hosts = true; });
  }
  if (std::optional<Value> answer = query(frame, site, callee, arguments, state)) return answer;
  // The C library's headers may give a body for inlining, and CUDA's give this one as a long search.
  const bool is_search = survey_.name(callee) == FunctionName{"", "cudaOccupancyMaxPotentialBlockSize"};
  if (!callee.isDeclarationForLinker() && !is_search) return {};
  const llvm::StringRef name = is_search ? llvm::StringRef(survey_.name(callee).base) : callee.getName();
  if (name == "__errno_location") return Value{error_number_};
  if (survey_.module().getFunction("__errno_location"))
    memory_.scramble(state, Value{error_number_}, lifted::Basis::Given);
  if (std::optional<Value> status = tensor_map_call(site, name, arguments, state)) return status;
  if (std::optional<Value> status = runtime_call(site, name, arguments, state)) return status;
  if (std::optional<Value> result = allocation_call(frame, site, name, arguments, state)) return result;
  if (name == "cudaFuncSetAttribute" && arguments.size() == 3) set_attribute(arguments, state);
  if (llvm::is_contained({"printf", "puts", "putchar", "fflush"}, name) && may_stream_to_memory(survey_.module()))
    return {};
  if (!only_reads(name) && name != "printf" && answer_bytes(name, 0, survey_.module()) == 0) return {};
  for (unsigned i = 0; i < site.arg_size(); ++i) {
    if (!site.getArgOperand(i)->getType()->isPointerTy()) continue;
    if (name == "printf") memory_.scramble(state, arguments[i]);  // by `%n`
    if (const int64_t bytes = answer_bytes(name, i, survey_.module())) write_answer(arguments[i], bytes, state);
  }
  return values_.result(result_name(frame, site, &callee, arguments), false,
                        only_computes(&callee) ? lifted::Basis::Computed : lifted::Basis::Given);
}

// What lies beside the answer is still the file's own.
void Executor::write_answer(const Value& address, int64_t bytes, State& state) {
  const auto* pointer = address.as<Pointer>();
  const Term whole = pointer != nullptr ? values_.object(pointer->object).bytes : nullptr;
  if (whole != nullptr && whole->equals(bytes)) return memory_.scramble(state, address, lifted::Basis::Given);
  memory_.store(state, address, bytes, values_.result({"answer"}, true, lifted::Basis::Given));
}

std::optional<Value> Executor::intrinsic(Frame& frame, llvm::CallBase& site, const std::vector<Value>& arguments,
                                         State& state) {
  if (llvm::isa<llvm::MemTransferInst, llvm::MemSetInst>(site)) {
    const bool copies = llvm::isa<llvm::MemTransferInst>(site);
    const Term length = integer(frame, site.getArgOperand(2), false);
    if (length->is_constant() && length->value.fits_sint_p() && !llvm::cast<llvm::MemIntrinsic>(site).isVolatile()) {
      const int64_t size = length->value.get_si();
      if (size == 0) return Value{};
      Value written{Bytes{}};
      if (copies) {
        written = memory_.load(state, arguments[1], size);
      } else if (!values_.integer(arguments[1], 8)->equals(0)) {
        written = values_.unknown();
      }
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
    case llvm::Intrinsic::vastart:
      values_.for_each_pointer(arguments[0], [&](Term, const Pointer& list) {
        Origins& origins = values_.origins();
        origins.draw(origins.every_depth(values_.object(list.object).origin),
                     origins.contents(parameter_origin(frame.function, SIZE_MAX)));
      });
      return {};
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

}  // namespace kv::importer::host
