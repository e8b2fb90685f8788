// What NVIDIA's compilers make of the emitted text. None of it needs a GPU.
#include <fmt/core.h>

#include <future>

#include "backend/cuda/names.hpp"
#include "backend/gpu/nvrtc.hpp"
#include "on_shim.hpp"
#include "support/catch.hpp"
#include "support/proved.hpp"
#include "support/tools.hpp"

namespace kv::test {
namespace {

// From the first `start` to the next `end`, or to the end of the text.
std::string section(const std::string& text, const std::string& start, const std::string& end) {
  const size_t from = text.find(start);
  INFO(start);
  REQUIRE(from != std::string::npos);
  return text.substr(from, text.find(end, from + start.size()) - from);
}

// A multiprocessor has 65536 registers, and gives a thread a multiple of 8.
void check_registers(const std::string& log, const std::string& entry, int threads) {
  std::istringstream words(section(log.substr(log.find("Function properties for " + entry)), "Used", "registers"));
  std::string used;
  int registers = 0;
  words >> used >> registers;
  INFO(entry << " takes " << registers << " registers");
  CHECK(registers > 0);
  CHECK((registers + 7) / 8 * 8 * threads <= 65536);
}

void check_compiled(const std::string& log, const std::string& ptx) {
  const std::map<std::string, std::vector<std::string>> meant = {
      {"gemm_naive", {"fma.rn.f32"}},
      {"matmul", {"fma.rn.f32", "ld.global.nc"}},
      {"gemm_register_tiles", {"ld.global.nc.v4", "ld.shared.v4", "st.shared.v4", "st.global.v4"}},
      {"gemm_double_buffer", {"ld.global.nc.v4", "ld.shared.v4", "st.shared.v4", "st.global.v4"}},
      {"gemm_wmma", {"cp.async.cg", "wmma.load.a", "wmma.mma.sync"}},
      {"gemm_mma", {"cp.async.cg", "cp.async.wait_group 1", "ldmatrix.sync", "x4.trans", "mma.sync.aligned.m16n8k16"}},
      {"attention", {"cp.async.cg", "ldmatrix.sync", "mma.sync.aligned.m16n8k16"}},
      {"reduce_sum", {"ld.global.nc.v4", "shfl.sync.bfly"}},
      {"short_rows", {"shfl.sync.bfly", "bar.red.popc"}},
      {"softmax", {"ld.global.nc.v4", "st.global.v4"}},
      {"rmsnorm", {"ld.global.nc.v4", "st.global.v4"}}};
  // The threads of two blocks.
  const std::map<std::string, int> resident = {{"gemm_register_tiles", 512},
                                               {"gemm_double_buffer", 512},
                                               {"gemm_wmma", 512},
                                               {"gemm_mma", 256},
                                               {"attention", 256}};
  for (const Emitted& each : all_emitted()) {
    const std::string entry = cuda::entry_symbol(each.symbol);
    const std::string properties = section(log, "Function properties for " + entry, "Used");
    if (!meant.contains(each.accepted.kernel().name)) continue;
    INFO(properties);
    CHECK(properties.find(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") != std::string::npos);
    if (const auto threads = resident.find(each.accepted.kernel().name); threads != resident.end()) {
      check_registers(log, entry, threads->second);
    }
    const std::string code = section(ptx, ".entry " + entry, ".entry");
    for (const std::string& instruction : meant.at(each.accepted.kernel().name)) {
      INFO(instruction);
      CHECK(code.find(instruction) != std::string::npos);
    }
  }
}

}  // namespace

TEST_CASE("every kernel compiles to a cubin, and the fast ones as they were meant", "[needs-nvcc]") {
  if (!has_program("nvcc")) return;
  const std::string source = joined_sources();
  auto at_run_time = std::async(std::launch::async, [&] { return gpu::Nvrtc().compile(source, "sm_90"); });
  const Workspace folder;
  folder.write("all.cu", source);
  const Execution ahead = must_run(folder, "nvcc -arch=sm_80 -c -Werror all-warnings -Xptxas -v --keep all.cu");
  check_compiled(ahead.err, folder.read("all.ptx"));
  const gpu::Nvrtc::Output output = at_run_time.get();
  CHECK(output.cubin.starts_with("\177ELF"));
  check_compiled(output.log, output.ptx);
}

TEST_CASE("pipelines assemble for sm_90a with no spill, and no wgmma is serialised", "[needs-nvcc][pipelines]") {
  if (!has_program("nvcc")) return;
  const Workspace folder;
  // With constant operands, only one branch of an arrival would reach the assembler.
  const auto helpers_of = [](const char* kernel) {
    return cuda::code_namespace(emitted("copies.kv", kernel).symbol) + "::ptx";
  };
  folder.write("all.cu",
               joined_sources(emitted_pipelines()) + fmt::format(R"(
    __global__ void any_arrivals(int arrivals, int bytes, int rank) {{
      __shared__ uint64_t barrier;
      {}::arrive_cta(&barrier, arrivals, bytes);
      {}::arrive_cluster(&barrier, arrivals, bytes, rank);
    }})",
                                                                 helpers_of("ring"), helpers_of("neighbours")));
  const std::string log =
      must_run(folder, "nvcc -gencode arch=compute_90a,code=sm_90a -c -Werror all-warnings -Xptxas -v --keep all.cu")
          .err;
  for (const char* complaint : {"Performance Loss", "is injected", "ignored"}) {
    if (const size_t at = log.find(complaint); at != std::string::npos)
      FAIL_CHECK(log.substr(at, log.find('\n', at) - at));
  }
  for (const Emitted& each : emitted_pipelines()) {
    const std::string properties =
        section(log, "Function properties for " + cuda::entry_symbol(each.symbol), "registers");
    INFO(properties);
    CHECK(properties.find(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") != std::string::npos);
    // setmaxnreg was proved from this count.
    if (const int registers = each.accepted.kernel().registers; registers > 0)
      CHECK(properties.ends_with(fmt::format("Used {} ", registers)));
  }
  const std::string ptx = folder.read("all.ptx");
  for (const char* instruction :
       {".reqnctapercluster 2, 1, 1", "setmaxnreg.dec.sync.aligned.u32 40", "setmaxnreg.inc.sync.aligned.u32 232",
        "m64n256k16.f32.bf16.bf16", "multicast::cluster", "mbarrier.arrive.release.cta.shared::cluster"}) {
    INFO(instruction);
    const std::string entry = cuda::entry_symbol(emitted("examples/gemm_hopper.kv").symbol);
    CHECK(section(ptx, ".entry " + entry, ".entry").find(instruction) != std::string::npos);
  }

  const Emitted& product = emitted("products.kv", "from_slots");
  CHECK(gpu::Nvrtc().image(product.accepted, 90).starts_with("\177ELF"));
  folder.write("one.cu", product.source);
  CHECK(folder.run("nvcc -arch=sm_90 -E one.cu").err.find("needs -gencode arch=compute_90a,code=sm_90a") !=
        std::string::npos);
}

TEST_CASE("two emitted files and a C caller link together", "[needs-nvcc]") {
  if (!has_program("nvcc")) return;
  const Workspace folder;
  for (const char* name : {"matmul", "rmsnorm"}) {
    const checker::Accepted& accepted = emitted(fmt::format("examples/{}.kv", name)).accepted;
    folder.write(fmt::format("{}.cu", name), cuda::source(accepted));
    folder.write(fmt::format("{}.h", name), cuda::header(accepted));
  }
  folder.write("main.c", R"(
    #include <stdio.h>
    #include "matmul.h"
    #include "rmsnorm.h"
    int main(void) {
      __half* none = NULL;
      puts(matmul_error(matmul(NULL, NULL, NULL, 1 << 24, 1, 1, NULL)));
      puts(rmsnorm_error(rmsnorm(none, none, none, 1, 0, 1e-5f, NULL)));
    })");
  CHECK(must_run(folder, "nvcc matmul.cu rmsnorm.cu main.c -o main && ./main").out ==
        "`requires M <= 65535 * TILE` does not hold\n`1 <= D <= 2^30` does not hold\n");
}

TEST_CASE("no macro of the headers that emitted text includes can take a user's name", "[needs-nvcc]") {
  if (!has_program("nvcc")) return;
  const Workspace folder;
  folder.write(
      "headers.cu",
      "#include <math.h>\n#include <stdint.h>\n#include <cuda_bf16.h>\n#include <cuda_fp8.h>\n#include <mma.h>\n");
  std::istringstream lines(must_run(folder, "nvcc -arch=sm_80 -E -Xcompiler -dM headers.cu").out);
  int macros = 0;
  for (std::string directive, name, rest; lines >> directive >> name && std::getline(lines, rest); ++macros) {
    INFO(name);
    if (name.find('(') == std::string::npos) CHECK(cuda::is_reserved(name));
  }
  CHECK(macros > 1000);
}

}  // namespace kv::test
