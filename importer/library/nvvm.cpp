// Each NVVM intrinsic stands for PTX, and is read as that.
#include <llvm/ADT/StringExtras.h>

#include <cstring>

#include "importer/library/site.hpp"

namespace kv::importer::library {
namespace {

const Spellings& nvvm_spellings() {
  static const Spellings spellings = {
      {R"(read\.ptx\.sreg\.warpsize)", "mov.b32 $0, WARP_SZ"},
      {R"(read\.ptx\.sreg\.(lanemask|globaltimer|cluster)\.(.*))", R"(mov.b32 $0, %\1_\2)"},
      {R"(read\.ptx\.sreg\.(.*))", R"(mov.b<out> $0, %\1)"},

      {R"(barrier\.cta\.sync(\.aligned)?\.(all|count))", "bar.sync *"},
      {R"(barrier\.cta\.arrive(\.aligned)?\.count)", "bar.arrive *"},
      {R"((barrier\.cluster\..*))", R"(\1)"},
      {R"(mapa(\.shared\.cluster)?)", "mapa.u64 $0, *"},
      {R"(mbarrier\.init(\.shared)?)", R"(mbarrier.init\1.b64 [$0], $1)"},
      {R"(mbarrier\.inval(\.shared)?)", R"(mbarrier.inval\1.b64 [$0])"},
      {R"(mbarrier\.arrive(\.shared)?)", R"(mbarrier.arrive\1.b64 $0, [$1])"},
      {R"(mbarrier\.test\.wait(\.shared)?)", R"(mbarrier.test_wait\1.b64 $0, [$1], $2)"},
      {R"(isspacep\.shared\.cluster)", "isspacep.shared::cluster $0, *"},
      {R"(barrier\.cta\.red\.popc.*)", "bar.red.popc.u32 $0, *"},
      {R"(barrier\.cta\.red\.(and|or).*)", R"(bar.red.\1.pred $0, *)"},
      {R"(bar\.warp\.sync)", "bar.warp.sync *"},
      {R"(shfl\.sync\.(.*)\.[if]32)", R"(shfl.sync.\1.b32 $0, $2, $3, $4, $1)"},
      {R"(shfl\.sync\.(.*)\.[if]32p)", R"(shfl.sync.\1.b32 $0|$1, $3, $4, $5, $2)"},
      {R"(vote\.ballot\.sync)", "vote.sync.ballot.b32 $0, $2, $1"},
      {R"(vote\.(.*)\.sync)", R"(vote.sync.\1.pred $0, $2, $1)"},
      {R"(match\.any\.sync\.i(..))", R"(match.any.sync.b\1 $0, $2, $1)"},
      {R"(match\.all\.sync\.i(..)p)", R"(match.all.sync.b\1 $0|$1, $3, $2)"},
      {R"(redux\.sync\.(add|min|max|and|or|xor))", R"(redux.sync.\1.s32 $0, *)"},
      {R"(redux\.sync\.u(min|max))", R"(redux.sync.\1.u32 $0, *)"},
      {"activemask", "activemask $0"},

      {R"((membar\..*|fence\.sc\.cluster|exit))", R"(\1)"},
      {R"(isspacep\.(.*))", R"(isspacep.\1 $0, *)"},
      {R"(atomic\.add\.gen\.f\.(cta|sys))", R"(atom.\1.add.<out> $0, [$1], $2)"},
      {R"(atomic\.cas\.gen\.i\.(cta|sys))", R"(atom.\1.cas.b<out> $0, [$1], $2, $3)"},
      // Not min and max, whose intrinsics do not tell their sign.
      {R"(atomic\.(add|and|or|xor|exch|inc|dec)\.gen\.i\.(cta|sys))", R"(atom.\2.\1.u<out> $0, [$1], $2)"},
      {R"(cp\.async\.(c[ag]\.shared\.global)\.([0-9]+))", R"(cp.async.\1 [$0], [$1], \2)"},
      {R"(cp\.async\.(c[ag]\.shared\.global)\.([0-9]+)\.s)", R"(cp.async.\1 [$0], [$1], \2, $2)"},
      {R"(cp\.async\.(commit|wait)\.(group|all))", R"(cp.async.\1_\2 *)"},
      {R"((nanosleep|prefetchu?\.(global\.|local\.)?L[12].*|griddepcontrol\..*|pm\.event\.mask))", ""},

      {R"((add|mul|div|fma|rcp|sqrt|rsqrt|sin|cos|lg2|ex2)((\.(r[nzmp]|approx|full|ftz|sat|relu))*)(\.[fdb][f126x]*)?)",
       R"(\1\2.<out> $0, *)"},
      {R"(f(min|max)(\.ftz)?\.nan(\.xorsign\.abs)?\.[fdb][f126x]*)", R"(\1.NaN\3.<out> $0, *)"},
      {R"(f(min|max)(\.ftz)?(\.xorsign\.abs)?\.[fdb][f126x]*)", R"(\1\3.<out> $0, *)"},
      {R"(f?(abs|neg)(\.ftz|\.bf16|\.bf16x2)?)", R"(\1.<out> $0, *)"},
      {R"(floor(\.ftz)?\.[fd])", R"(cvt.rmi\1.<out>.<out> $0, *)"},
      {R"(ceil(\.ftz)?\.[fd])", R"(cvt.rpi\1.<out>.<out> $0, *)"},
      {R"(trunc(\.ftz)?\.[fd])", R"(cvt.rzi\1.<out>.<out> $0, *)"},
      {R"(round(\.ftz)?\.[fd])", R"(cvt.rni\1.<out>.<out> $0, *)"},
      {R"(saturate(\.ftz)?\.[fd])", R"(cvt.sat\1.<out>.<out> $0, *)"},

      {R"([fd]2(i|ll)\.(r.)(\.ftz)?)", R"(cvt.\2i\3.s<out>.<in> $0, *)"},
      {R"([fd]2u(i|ll)\.(r.)(\.ftz)?)", R"(cvt.\2i\3.u<out>.<in> $0, *)"},
      {R"((i|ll)2[fd]\.(r.))", R"(cvt.\2.<out>.s<in> $0, *)"},
      {R"(u(i|ll)2[fd]\.(r.))", R"(cvt.\2.<out>.u<in> $0, *)"},
      {R"((d2f|f2b?f16|ff2b?f16x2)(\.r.*))", R"(cvt\2.<out>.<in> $0, *)"},
      {R"(f2h(\.rn.*))", R"(cvt\1.f16.f32 $0, *)"},
      {R"(f2tf32(\..*))", R"(cvt\1.tf32.f32 $0, *)"},
      {R"((ff|f16x2)\.to\.(e4m3x2|e5m2x2)(\..*))", R"(cvt\3.satfinite.\2.<in> $0, *)"},
      {R"((e.m.x2)\.to\.f16x2(\..*))", R"(cvt\2.f16x2.\1 $0, *)"},
      {R"(d2i\.lo)", "mov.b64 {$0, _}, $1"},
      {R"(d2i\.hi)", "mov.b64 {_, $0}, $1"},
      {R"(lohi\.i2d)", "mov.b64 $0, {*}"},

      {R"(mulhi\.u.+)", "mul.hi.u<out> $0, *"},
      {R"(mulhi\..+)", "mul.hi.s<out> $0, *"},
      {R"(mul24\.ui)", "mul24.lo.u32 $0, *"},
      {R"(mul24\.i)", "mul24.lo.s32 $0, *"},
      {R"(sad\.u.+)", "sad.u<out> $0, *"},
      {R"(sad\..+)", "sad.s<out> $0, *"},
      {R"(idp4a\.(.)\.(.))", R"(dp4a.\1<out>.\2<out> $0, *)"},
      {R"(prmt(\.(f4e|b4e))?)", R"(prmt.b32\1 $0, *)"},
      {R"(prmt(\.(rc8|rc16|ecl|ecr)))", R"(prmt.b32\1 $0, $1, 0, $2)"},
      {R"(fsh([lr])\.clamp)", R"(shf.\1.clamp.b32 $0, $2, $1, $3)"},
      {R"((fns|bmsk\..*))", R"(\1.b32 $0, *)"},
      {R"(sext\.(.*))", R"(szext.\1.s32 $0, *)"},
      {R"(zext\.(.*))", R"(szext.\1.u32 $0, *)"}};
  return spellings;
}

// __shfl_sync and its like pass (32 - width) << 8 in the last operand. PTX defines every value of that, but CUDA only
// widths that are powers of two up to 32.
void demand_width(Builder& b, Value* control) {
  Value* width = b.CreateNSWSub(b.getInt32(ir::kWarpSize), b.CreateAShr(control, 8));
  Value* is_valid = b.CreateICmpEQ(width, b.getInt32(1));
  for (int valid = 2; valid <= ir::kWarpSize; valid *= 2)
    is_valid = b.CreateOr(is_valid, b.CreateICmpEQ(width, b.tag(valid)));
  if (is_valid == b.getFalse()) throw Refusal{"a shuffle whose width is not a power of two up to 32"};
  if (is_valid != b.getTrue()) assert_that(b, is_valid, "the width of this shuffle is not a power of two up to 32");
}

// Writes the operands of a tensor instruction: the results, and then the arguments, a few at a time.
class OperandList {
 public:
  void add_vector(size_t count) {
    std::vector<std::string> names(count);
    for (std::string& name : names) name = next();
    items_.push_back("{" + llvm::join(names, ", ") + "}");
  }
  void add_address() { items_.push_back("[" + next() + "]"); }
  void add_scalar() { items_.push_back(next()); }
  std::string text() const { return " " + llvm::join(items_, ", "); }

 private:
  std::string next() { return "$" + std::to_string(used_++); }
  std::vector<std::string> items_;
  size_t used_ = 0;
};

// wmma.m16n16k16.load.a.row.stride.f16, ldmatrix.sync.aligned.m8n8.x4.b16 and their stores.
Values move_matrix(const Site& site, std::string mnemonic) {
  const size_t stride = mnemonic.find(".stride"), results = site.result_types().size();
  const bool has_stride = stride != std::string::npos;
  if (has_stride) mnemonic.erase(stride, std::strlen(".stride"));
  if (mnemonic.starts_with("wmma")) mnemonic += ".sync";
  OperandList operands;
  if (results > 0) operands.add_vector(results);
  operands.add_address();
  if (results == 0) operands.add_vector(site.args.size() - (has_stride ? 2 : 1));
  if (has_stride) operands.add_scalar();
  return site.run(mnemonic + operands.text());
}

// The types of d, a, b and c. The intrinsic names only those that vary: d and c if the factors are f16, or else the
// factors.
std::vector<std::string> product_types(std::vector<std::string> named, const llvm::Type* result) {
  if (named.size() != 1 && named.size() != 2) return named;
  if (named[0] == "f16" || named[0] == "f32") return {named[0], "f16", "f16", named.back()};
  const std::string sum = result->isFloatTy() ? "f32" : (result->isDoubleTy() ? "f64" : "s32");
  return {sum, named[0], named.back(), sum};
}

Values multiply_matrices(const Site& site, llvm::StringRef name) {
  std::string mnemonic;
  std::vector<std::string> types;
  for (const llvm::StringRef word : llvm::split(name, '.')) {
    const bool is_type = !word.starts_with("m") && word.find_first_of("123468") != llvm::StringRef::npos;
    if (is_type) types.push_back(word.str());
    if (!is_type) mnemonic += word.str() + ".";
  }
  const std::vector<llvm::Type*> results = site.result_types();
  if (types.empty()) throw Refusal{"the intrinsic `llvm.nvvm." + name.str() + "`"};
  types = product_types(types, results[0]);

  // The factors have registers in the ratio of m to n, but wmma's f16 has as many for each. How they are grouped
  // matters only for the forms whose values are modelled, where c is as d.
  const size_t sums = std::min(results.size(), site.args.size() - 2), factors = site.args.size() - sums;
  size_t left = name.contains("m16n8") ? factors * 2 / 3 : factors / 2;
  if (types[1] != "f16" && name.contains("m32n8")) left = factors * 4 / 5;
  if (types[1] != "f16" && name.contains("m8n32")) left = factors / 5;
  OperandList operands;
  for (const size_t count : {results.size(), left, factors - left, sums}) operands.add_vector(count);
  return site.run(mnemonic + "sync." + llvm::join(types, ".") + operands.text());
}

}  // namespace

Results lower_nvvm(const Site& site, llvm::StringRef name) {
  if (name.starts_with("mma.m") || (name.starts_with("wmma.") && name.contains(".mma.")))
    return multiply_matrices(site, name);
  if (name.starts_with("wmma.") || name.starts_with("ldmatrix.") || name.starts_with("stmatrix."))
    return move_matrix(site, name.str());
  if (name.starts_with("shfl.sync.")) demand_width(site.b, site.args[3]);
  if (name.starts_with("move.")) return site.args;
  return nvvm_spellings().run(site, name);
}

}  // namespace kv::importer::library
