#include "generator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "writer.hpp"

namespace kv::test {

// The shim tells collectives apart by their lines.
void KernelWriter::line(std::string_view pattern) {
  text_ += std::string(2 * static_cast<size_t>(depth_), ' ') + random_.expanded(pattern) + "\n";
}

std::optional<Object> KernelWriter::find(const std::function<bool(const Object&)>& suits) {
  std::vector<Object> found;
  std::ranges::copy_if(random_.visible.objects, std::back_inserter(found), suits);
  return found.empty() ? std::nullopt : std::optional(random_.pick(found));
}

void KernelWriter::helper() {
  const std::string name = name_ + fresh("_f");
  const char result = random_.pick(kAllTypes), first = random_.pick(kAllTypes), second = random_.pick(kAllTypes);
  budget_ = 2;
  if (random_.below(2) == 0) {
    line(fmt::format("__device__ {} {}({} a, const {}& b, Record<{}, int> r) {{", spelling(result), name,
                     spelling(first), spelling(second), spelling(result)));
    function_body(result, {{"a", first}, {"b", second, 0, false}, {"r.head", result}, {"r.tail", 'i', 2}});
    random_.visible.functions.push_back(
        {fmt::format("{}(${}, ${}, {{${}, {{$i, 5}}}})", name, first, second, result), result});
  } else {
    line(fmt::format("__device__ void {}(Hash& h, {} a, int* row, unsigned& u) {{", name, spelling(first)));
    function_body(0, {{"a", first}, {"row", 'i', 4}, {"u", 'I'}});
    random_.visible.procedures.push_back(
        fmt::format("{}(h, ${}, {}, state);", name, first, random_.one_of({"own", "rows[t]", "row"})));
  }
  line("}");
}

// All threads of the block are here.
void KernelWriter::collective() {
  const std::string name = fresh("got");
  const char moved = random_.pick(std::string_view("iIlLfd"));
  const auto get = [&](char type, const std::string& value) {
    line(fmt::format("{} {} = {};", spelling(type), name, value));
    declare({name, type});
  };
  switch (random_.below(7)) {
    case 0:
    case 1: {
      const std::string form = random_.one_of({"", "_up", "_down", "_xor"}),
                        width = random_.one_of({"", "", ", 8", ", 16"});
      return get(moved, fmt::format("__shfl{}_sync(0xffffffff, ${}, {}{})", form, moved,
                                    random_.one_of({"1", "5", "$i & 7", "$I % 32"}), width));
    }
    case 2:
      return get('I',
                 random_.one_of({"__ballot_sync(0xffffffff, $b)", "__any_sync(0xffffffff, $i) != 0",
                                 "__all_sync(0xffffffff, $b) != 0", "__syncthreads_count($b)",
                                 "__syncthreads_or($b) != 0", "t % 32 < 16 ? __shfl_xor_sync(0xffff, $I, 3) : 7"}));
    case 3:
      line(fmt::format("__shared__ {} {}_tile[{}];", spelling(moved), name, kGeneratedThreads));
      line(fmt::format("{}_tile[t] = ${};", name, moved));
      line("__syncthreads();");
      get(moved, random_.element({name + "_tile", moved, kGeneratedThreads}));
      return line("__syncthreads();");
    case 4:
      line(fmt::format("__shared__ unsigned {}_total;", name));
      line(fmt::format("if (t == 0) {}_total = $I;", name));
      line("__syncthreads();");
      line(fmt::format("if ($b) atomic{}(&{}_total, $I);", random_.one_of({"Add", "Xor", "Max"}), name));
      line("__syncthreads();");
      get('I', name + "_total");
      return line("__syncthreads();");
    case 5:
      // Each total has one operation, whose order does not matter.
      return line(
          random_.one_of({"atomicAdd(totals, $I);", "atomicXor(totals + 1, $I);", "if ($b) atomicMax(&totals[2], $I);",
                          "atomicMin((int*)&totals[3], $i);", "atomicAdd(&totals[4 + ($i & 3)], 1u);"}));
    default:
      return get('i', random_.one_of({"atomicExch(row, $i)", "atomicCAS(row + 1, row[$I % 2], $i)",
                                      "atomicAnd(&rows[t][2], $i)", "atomicOr(&row[$i & 3], $i)"}));
  }
}

void KernelWriter::section() {
  budget_ = 3;
  const int form = random_.below(6);
  if (form < 2) return collective();
  if (form > 2) return statement();
  const std::string round = fresh("round");
  line(fmt::format(
      fmt::runtime(random_.one_of({"for (int {0} = 0; {0} < n % 3 + 1; ++{0}) {{", "if (blockIdx.x != n % 2) {{",
                                   "for (unsigned {0} = 4; {0} > blockIdx.x; {0} >>= 1) {{"})),
      round));
  scope([&] {
    statement();
    collective();
    statement();
  });
  line("}");
}

std::string KernelWriter::run() {
  constexpr int kSections = 8, kThreads = kGeneratedBlocks * kGeneratedThreads;
  for (int helpers = random_.below(3); helpers > 0; --helpers) {
    // A call of a procedure names the kernel's variables.
    std::vector<std::string> procedures = std::exchange(random_.visible.procedures, {});
    helper();
    std::ranges::move(procedures, std::back_inserter(random_.visible.procedures));
  }
  line(fmt::format("// kverify: in words: u32[256], in reals: f32[64], inout hashes: u64[{}], inout cells: i32[{}]",
                   kThreads * kSections, kThreads * 4));
  line(fmt::format("// kverify: inout totals: u32[8], grid({}) block({})", kGeneratedBlocks, kGeneratedThreads));
  line(fmt::format(
      "extern \"C\" __global__ void {}(const unsigned* words, const float* reals, Hash* hashes, int* cells,", name_));
  line("    unsigned* totals, int n) {");
  depth_ = 1;
  line("const int t = threadIdx.x, id = blockIdx.x * blockDim.x + t;");
  line(fmt::format("__shared__ int rows[{}][4];", kGeneratedThreads));
  line("int own[4] = {t, n, int(words[t]), -t}, *row = cells + 4 * id;");
  line("for (int i = 0; i < 4; ++i) rows[t][i] = words[t + 64 * i];");
  line("unsigned state = words[id];");
  line("Hash h = 0;");
  random_.visible.objects = {{"t", 'i', 0, false},      {"n", 'i', 0, false}, {"words", 'I', 256, false},
                             {"reals", 'f', 64, false}, {"own", 'i', 4},      {"row", 'i', 4},
                             {"rows[t]", 'i', 4},       {"state", 'I'}};
  variable();
  variable();
  for (int i = 0; i < kSections - 1; ++i) {
    section();
    line(fmt::format("hashes[id * {} + {}] = h;", kSections, i));
  }
  // No collective follows, so threads may leave.
  exits_.statements = {"return;"};
  budget_ = 2;
  block();
  for (const Object& object : std::vector(random_.visible.objects))
    line(fmt::format("note(h, {});", random_.element(object)));
  line(fmt::format("hashes[id * {} + {}] = h;", kSections, kSections - 1));
  return text_ + "}\n";
}

std::string generate_cuda(uint64_t seed) { return KernelWriter(seed).run(); }

}  // namespace kv::test
