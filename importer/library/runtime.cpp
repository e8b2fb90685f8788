// assert, printf, kverify's own annotations, and the functions of CUDA's headers whose bodies are not read.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

#include "importer/library/library.hpp"
#include "importer/library/site.hpp"
#include "importer/ptx/rounding.hpp"
#include "importer/support/places.hpp"

namespace kv::importer::library {
namespace {

bool is_defined_in(const llvm::Function& function, llvm::StringRef header) {
  const llvm::DISubprogram* definition = function.getSubprogram();
  return definition != nullptr && llvm::sys::path::filename(definition->getFilename()) == header;
}

// Clang's bodies make atomicAdd and its family sequentially consistent, and lose the sign of atomicMin_block.
// CUDA defines them as relaxed.
std::optional<std::string> atomic_as_ptx(const llvm::Function& function) {
  static const llvm::Regex kName("^__(i|u|ill|ll|ull|us|f|d)Atomic([A-Za-z]+)(_block|_system)?$");
  llvm::SmallVector<llvm::StringRef> parts;
  if (!is_defined_in(function, "__clang_cuda_device_functions.h") ||
      !kName.match(function.getSubprogram()->getName(), &parts))
    return std::nullopt;
  const std::string kind = parts[1] == "f" || parts[1] == "d" ? "" : (parts[1].starts_with("u") ? "u" : "s");
  return std::string(parts[3] == "_block" ? "atom.cta." : "atom.") + parts[2].lower() + "." + kind +
         "<out> $0, [$1], $2" + (parts[2] == "CAS" ? ", $3" : "");
}

// Before sm_90 its body starts a compare-and-swap loop from a plain read, which would be reported as a race.
bool adds_bf16(const llvm::Function& function) {
  return is_defined_in(function, "cuda_bf16.hpp") && function.getSubprogram()->getName() == "atomicAdd";
}

// The value comes through memory. A pair, which has a copy constructor, is returned through memory too.
Values add_bf16(const Site& site) {
  Builder& b = site.b;
  const bool is_pair = site.call.hasStructRetAttr();
  if (site.args.size() != (is_pair ? 3 : 2) || !site.args.back()->getType()->isPointerTy()) {
    throw Refusal{"an `atomicAdd` of another form than CUDA's"};
  }
  llvm::Type* bits = b.getIntNTy(is_pair ? 32 : 16);
  Value* amount = b.CreateAlignedLoad(bits, site.args.back(), llvm::Align(2));
  const char* text = is_pair ? "atom.add.noftz.bf16x2 $0, [$1], $2;" : "atom.add.noftz.bf16 $0, [$1], $2;";
  Value* old = ptx::translate(b, text, {{bits}}, {site.args[is_pair ? 1 : 0], amount})[0];
  if (!is_pair) return {call(b, Primitive::Join, site.call.getType()->getStructElementType(0), old)};
  b.CreateAlignedStore(old, site.args[0], llvm::Align(2));
  return {};
}

// cuRAND skips ahead with powers of matrices, in loops that nothing bounds but the width of a number. That changes the
// first six words of the state and nothing else.
bool skips_ahead(const llvm::Function& function) {
  if (!is_defined_in(function, "curand_kernel.h")) return false;
  const llvm::StringRef name = function.getSubprogram()->getName();
  return name.starts_with("_skipahead_inplace") || name.starts_with("_skipahead_sequence_inplace") ||
         (name.starts_with("skipahead") && function.getName().contains("curandStateMRG32k3a"));
}

void scramble_state(Builder& b, Value* state) {
  for (uint64_t word = 0; word < 6; ++word) {
    Value* cell = b.CreatePtrAdd(state, b.getInt64(4 * word));
    b.CreateLoad(b.getInt32Ty(), cell);
    b.CreateStore(b.arbitrary(b.getInt32Ty()), cell);
  }
}

// Before sm_89 these convert in software, with loops and varying shifts that the prover would have to follow.
bool converts_fp8(const llvm::Function& function) {
  return is_defined_in(function, "cuda_fp8.hpp") &&
         llvm::is_contained({"__nv_cvt_double_to_fp8", "__nv_cvt_fp8_to_halfraw"}, function.getSubprogram()->getName());
}

Value* fp8_of_double(Builder& b, Value* x, Value* saturates, bool is_e4m3) {
  Value* sign = b.choose(b.is_negative(x), b.getInt8(0x80), b.getInt8(0));
  Value* payload = b.CreateOr(b.CreateAnd(b.as(b.CreateLShr(b.bits(x), 50), b.getInt8Ty()), 1), 0x7e);
  Value* overflows =
      is_e4m3 ? b.CreateFCmpOGT(b.absolute(x), real(x, 464)) : b.CreateFCmpOGE(b.absolute(x), real(x, 61440));
  Value* finite = ptx::to_fp8(b, x, is_e4m3);
  Value* code = b.choose(saturates, finite, b.choose(overflows, b.CreateOr(sign, is_e4m3 ? 0x7f : 0x7c), finite));
  return b.choose(b.CreateFCmpUNO(x, x), b.CreateOr(sign, is_e4m3 ? b.getInt8(0x7f) : payload), code);
}

// __NV_E4M3 is 0, and __NV_SATFINITE is 1.
Value* convert_fp8(const Site& site) {
  Builder& b = site.b;
  const auto convert = [&](bool is_e4m3) {
    if (site.args.size() == 2) return ptx::half_of_fp8(b, site.args[0], is_e4m3);
    return fp8_of_double(b, site.args[0], b.CreateICmpEQ(site.args[1], number(site.args[1], 1)), is_e4m3);
  };
  return b.choose(b.CreateIsNull(site.args.back()), convert(true), convert(false));
}

// Cooperative groups build these from flags in memory that the driver sets aside. Refusing them here gives them a name.
// The first two are built stronger than they promise to be, so their code would hide a race.
const char* refused_group(const llvm::Function& function) {
  if (function.getSubprogram() == nullptr) return nullptr;
  if (function.getName().contains("12thread_block14barrier_arrive")) return "a half of the block's barrier";
  if (function.getName().contains("atomic") && function.getName().contains("thread_scopeE10E"))
    return "an atomic operation whose scope is one thread";
  if (!is_defined_in(function, "sync.h") || !function.getName().contains("cooperative_groups")) return nullptr;
  const llvm::StringRef name = function.getSubprogram()->getName();
  if (name.starts_with("sync_grids")) return "a barrier of the grid whose arrival and wait are apart";
  return name.starts_with("sync_warps") ? "a tile of more than 32 threads" : nullptr;
}

bool syncs_grid(const llvm::Function& function) {
  return is_defined_in(function, "cooperative_groups.h") &&
         function.getName().starts_with("_ZNK18cooperative_groups") &&
         function.getName().ends_with("10grid_group4syncEv");
}

// The body polls, and backs off by a clock.
bool waits_at_barrier(const llvm::Function& function) {
  return is_defined_in(function, "barrier_block_scope.h") &&
         llvm::is_contained({"wait", "wait_parity"}, function.getSubprogram()->getName());
}

// A token comes by reference.
void wait_at_barrier(const Site& site) {
  Builder& b = site.b;
  const bool has_token = site.args.at(1)->getType()->isPointerTy();
  Value* operand = has_token ? b.CreateLoad(b.getInt64Ty(), site.args[1]) : b.as(site.args[1], b.getInt32Ty());
  b.effect(Primitive::Await,
           {b.tag(ir::Reach::Block), site.args[0], b.tag(has_token ? ir::Mode::Token : ir::Mode::None), operand});
}

bool is_literal(const Value* pointer) {
  llvm::SmallVector<const Value*> objects;
  llvm::getUnderlyingObjects(pointer, objects);
  return llvm::all_of(objects, [](const Value* object) {
    llvm::StringRef text;
    return llvm::getConstantStringInfo(object, text, false) && text.ends_with(llvm::StringRef("", 1));
  });
}

// For each argument that the format takes, whether it is a string.
std::vector<bool> strings_in(llvm::StringRef format) {
  std::vector<bool> arguments;
  while (format.contains('%')) {
    format = format.split('%').second;
    const llvm::StringRef options = format.take_front(format.find_first_not_of("-+ #0123456789.*hlLzjt"));
    arguments.resize(arguments.size() + options.count('*'));
    format = format.drop_front(options.size());
    if (format.starts_with("n") || format.starts_with("$"))
      throw Refusal{"a `printf` with `%" + format.take_front().str() + "`"};
    if (!format.empty() && !format.starts_with("%")) arguments.push_back(format.starts_with("s"));
    format = format.substr(1);
  }
  return arguments;
}

// Clang evaluates the arguments, and then stores them in a struct that serves for nothing else.
void drop_printing(const Site& site) {
  llvm::StringRef format;
  if (!llvm::getConstantStringInfo(site.args[0], format)) throw Refusal{"a `printf` whose format is no literal"};
  auto* buffer = llvm::dyn_cast<llvm::AllocaInst>(site.args[1]->stripPointerCasts());
  auto* fields = buffer == nullptr ? nullptr : llvm::dyn_cast<llvm::StructType>(buffer->getAllocatedType());
  const bool is_from_clang = fields != nullptr && fields->hasName() && fields->getName().starts_with("printf_args");
  if (!is_from_clang && !llvm::isa<llvm::ConstantPointerNull>(site.args[1])) throw Refusal{"a call of `vprintf`"};

  std::vector<llvm::StoreInst*> stores;
  for (llvm::Instruction& earlier : llvm::make_range(site.call.getParent()->begin(), site.call.getIterator())) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&earlier);
    if (store != nullptr && llvm::getUnderlyingObject(store->getPointerOperand()) == buffer) stores.push_back(store);
  }
  const std::vector<bool> is_string = strings_in(format);
  if (stores.size() < is_string.size()) throw Refusal{"a `printf` with too few arguments"};
  for (size_t i = 0; i < is_string.size(); ++i) {
    const Value* value = stores[i]->getValueOperand();
    if (is_string[i] && (!value->getType()->isPointerTy() || !is_literal(value)))
      throw Refusal{"a `printf` of a string in memory"};
  }
  for (llvm::StoreInst* store : stores) store->eraseFromParent();
}

Value* reflect(const Site& site) {
  llvm::StringRef question;
  llvm::getConstantStringInfo(site.args.at(0), question);
  llvm::StringRef target;
  for (const llvm::Function& function : *site.call.getModule()) {
    if (target.empty()) target = function.getFnAttribute("target-cpu").getValueAsString();
  }
  unsigned version = 0;
  if (question != "__CUDA_ARCH" || !target.consume_front("sm_") || target.consumeInteger(10, version))
    throw Refusal{"`__nvvm_reflect` of `" + question.str() + "`"};
  return site.b.getInt32(10 * version);
}

}  // namespace

Results lower_runtime(const Site& site, const llvm::Function& callee) {
  Builder& b = site.b;
  if (const auto text = atomic_as_ptx(callee)) return site.run(*text);
  if (adds_bf16(callee)) return add_bf16(site);
  if (const char* construct = refused_group(callee)) throw Refusal{construct};
  if (syncs_grid(callee)) {
    b.effect(Primitive::GridSync);
    return Values{};
  }
  if (waits_at_barrier(callee)) {
    wait_at_barrier(site);
    return Values{};
  }
  const std::string name = name_in_source(callee);
  if (name == "__assertfail") return site.run("trap");
  if (name == "__nvvm_reflect" || name == "llvm.nvvm.reflect") return Values{reflect(site)};
  if (name == "vprintf" && site.args.size() == 2) {
    drop_printing(site);
    return Values{b.arbitrary(b.getInt32Ty())};
  }
  if (converts_fp8(callee)) return Values{convert_fp8(site)};
  if (skips_ahead(callee)) {
    scramble_state(b, site.args[1]);
    return Values{};
  }
  if ((name != "__kverify_requires" && name != "__kverify_prove") || site.args.size() != 1) return std::nullopt;
  b.effect(name == "__kverify_prove" ? Primitive::Prove : Primitive::Requires, {b.as(site.args[0], b.getInt1Ty())});
  return Values{};
}

}  // namespace kv::importer::library

bool kv::importer::is_modelled(const llvm::Function& function, Places& places) {
  const bool has_known_name = library::atomic_as_ptx(function) || library::adds_bf16(function) ||
                              library::skips_ahead(function) || library::converts_fp8(function) ||
                              library::syncs_grid(function) || library::waits_at_barrier(function) ||
                              library::refused_group(function) != nullptr;
  return has_known_name && places.is_library(function.getSubprogram()->getFile());
}
