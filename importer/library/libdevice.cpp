// NVIDIA's libdevice, and the other `__nv_` functions that CUDA's headers leave to the compiler.
#include "importer/library/site.hpp"

namespace kv::importer::library {
namespace {

const Spellings& libdevice_spellings() {
  static const Spellings spellings = {{"[fd](add|sub|mul|div|rcp|sqrt)_(r.)", R"(\1.\2.<out> $0, *)"},
                                      {"fmaf?(_ieee)?_(r.)", R"(fma.\2.<out> $0, *)"},
                                      {"frsqrt_rn", "rsqrt.approx.f32 $0, *"},
                                      {"(float|double)2(int|ll)_(r.)", R"(cvt.\3i.s<out>.<in> $0, *)"},
                                      {"(float|double)2u(int|ll)_(r.)", R"(cvt.\3i.u<out>.<in> $0, *)"},
                                      {"(int|ll)2(float|double)_(r.)", R"(cvt.\3.<out>.s<in> $0, *)"},
                                      {"u(int|ll)2(float|double)_(r.)", R"(cvt.\3.<out>.u<in> $0, *)"},
                                      {"double2float_(r.)", R"(cvt.\1.f32.f64 $0, *)"},
                                      {"float2half_rn", "cvt.rn.f16.f32 $0, *"},
                                      {"half2float", "cvt.f32.f16 $0, *"},
                                      {"double2loint", "mov.b64 {$0, _}, $1"},
                                      {"double2hiint", "mov.b64 {_, $0}, $1"},
                                      {"hiloint2double", "mov.b64 $0, {$2, $1}"},

                                      {"(ll)?(min|max)", R"(\2.s<out> $0, *)"},
                                      {"u(ll)?(min|max)", R"(\2.u<out> $0, *)"},
                                      {"(popc|clz|brev)(ll)?", R"(\1.b<in> $0, *)"},
                                      {"mul(64)?hi", "mul.hi.s<out> $0, *"},
                                      {"umul(64)?hi", "mul.hi.u<out> $0, *"},
                                      {"mul24", "mul24.lo.s32 $0, *"},
                                      {"umul24", "mul24.lo.u32 $0, *"},
                                      {"sad", "sad.s32 $0, *"},
                                      {"usad", "sad.u32 $0, *"},
                                      {"byte_perm", "and.b32 $0, $3, 0x7777; prmt.b32 $0, $1, $2, $0"},

                                      {"isGlobal_impl", ".reg .pred p; isspacep.global p, $1; selp.u32 $0, 1, 0, p"},
                                      {"isShared_impl", ".reg .pred p; isspacep.shared p, $1; selp.u32 $0, 1, 0, p"},
                                      {"isConstant_impl", ".reg .pred p; isspacep.const p, $1; selp.u32 $0, 1, 0, p"},
                                      {"isLocal_impl", ".reg .pred p; isspacep.local p, $1; selp.u32 $0, 1, 0, p"},
                                      {"threadfence_cluster_impl", "fence.sc.cluster"}};
  return spellings;
}

// __hadd and its like: the mean, rounded down or up.
Value* mean(const Site& site, bool is_signed, bool rounds_up) {
  Builder& b = site.b;
  const auto wide = [&](size_t index) { return b.as(site.args[index], b.getInt64Ty(), is_signed); };
  return b.CreateAShr(b.CreateNSWAdd(b.CreateNSWAdd(wide(0), wide(1)), b.getInt64(rounds_up ? 1 : 0)), 1);
}

}  // namespace

Results lower_libdevice(const Site& site, llvm::StringRef name) {
  Builder& b = site.b;
  if (name.contains("_as_") || name == "associate_access_property_impl") return Values{site.args.at(0)};
  if (name == "abs" || name == "llabs")
    return Values{b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, site.args[0], b.getTrue())};
  if (name == "ffs" || name == "ffsll") return Values{b.math("ffs", site.args)};
  if (llvm::is_contained({"hadd", "rhadd", "uhadd", "urhadd"}, name))
    return Values{mean(site, !name.starts_with("u"), name.contains('r'))};
  if (name.starts_with("bswap")) return lower_intrinsic(site, "bswap");

  std::string spelled = name.str();
  if (name.ends_with("_rd")) spelled.back() = 'm';
  if (name.ends_with("_ru")) spelled.back() = 'p';
  if (Results results = libdevice_spellings().run(site, spelled)) return results;

  if (name == "finitef") name = "isfinitef";
  name.consume_front("fast_");
  if (site.args.empty()) return std::nullopt;
  // The name ends in the type for floats, and for the tests of doubles.
  const bool is_test = name.starts_with("is") || name.starts_with("signbit");
  const bool is_of_floats = site.call.getType()->isFloatTy() || site.args[0]->getType()->isFloatTy();
  return lower_maths(site, name.drop_back(is_test || is_of_floats ? 1 : 0));
}

}  // namespace kv::importer::library
