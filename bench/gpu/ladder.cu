// `ladder check` tests the emitted examples at small and ragged sizes. `ladder time N` tests and times them at size N.
// Two more numbers are the seconds of PyTorch's attention at that size, without a mask and causal.
// `ladder check-unfilled` is `check` with outputs and workspaces as cudaMalloc leaves them.
#include <cublas_v2.h>

#include <array>
#include <numeric>
#include <string>
#include <type_traits>

#include "attention.h"
#include "attention_hopper.h"
#include "causal_attention_hopper.h"
#include "gemm_double_buffer.h"
#include "gemm_double_buffer_pipelined.h"
#include "gemm_hopper.h"
#include "gemm_mma.h"
#include "gemm_mma_pipelined.h"
#include "gemm_naive.h"
#include "gemm_register_tiles.h"
#include "gemm_wmma.h"
#include "matmul.h"
#include "mlp.h"
#include "reduce_sum.h"
#include "rmsnorm.h"
#include "softmax.h"
#include "support.cuh"
#include "transpose.h"

int plain_gemm(const float* a, const float* b, float* c, int64_t rows, int64_t depth, int64_t columns,
               cudaStream_t stream);

namespace {

bool timed = false;

// The launchers take their sizes in the order of declaration: M, K, N.
template <typename T, typename Result = float>
struct Rung {
  const char* name;
  int (*launch)(const T*, const T*, Result*, int64_t, int64_t, int64_t, cudaStream_t);
};

template <typename T>
constexpr cudaDataType kDataType = std::is_same_v<T, float>    ? CUDA_R_32F
                                   : std::is_same_v<T, __half> ? CUDA_R_16F
                                                               : CUDA_R_16BF;

template <typename T, typename Result = float>
void products(const char* baseline_name, const std::vector<Rung<T, Result>>& rungs, int m, int k, int n) {
  const DeviceArray<T> a(size_t(m) * k, 1), b(size_t(k) * n, 2);
  const DeviceArray<Result> c(size_t(m) * n, 3);  // filled, as the sanitizer does not watch cuBLAS write it
  cublasHandle_t handle;
  MUST(cublasCreate(&handle));
  // cuBLAS is column-major, so it is asked for the transpose, B^T x A^T. CUBLAS_COMPUTE_32F does not use TF32.
  const auto library = [&] {
    const float one = 1, zero = 0;
    const cudaDataType input = kDataType<T>;
    MUST(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b.data(), input, n, a.data(), input, k, &zero,
                      c.data(), kDataType<Result>, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  };
  library();
  const std::vector<double> reference = c.values();
  const double baseline = timed ? seconds(library) : 0;
  const auto report = [&](const char* name, double time) {
    std::printf("%-28s %9.3f ms %8.1f TFLOP/s %6.1f%% of cuBLAS\n", name, 1e3 * time, 2e-12 * m * k * n / time,
                100 * baseline / time);
  };
  if (timed) report(baseline_name, baseline);
  for (const Rung<T, Result>& rung : rungs) {
    const DeviceArray<Result> result(size_t(m) * n);
    const auto launch = [&] { MUST(rung.launch(a.data(), b.data(), result.data(), m, k, n, nullptr)); };
    launch();
    require_close(rung.name, result.values(), reference, std::is_same_v<Result, float> ? 1e-3 : 2e-2);
    if (timed) report(rung.name, seconds(launch));
  }
  MUST(cublasDestroy(handle));
}

void all_products(int m, int k, int n) {
  std::vector<Rung<float>> single = {{"gemm_naive", gemm_naive},
                                     {"matmul", matmul},
                                     {"gemm_register_tiles", gemm_register_tiles},
                                     {"gemm_double_buffer", gemm_double_buffer},
                                     {"gemm_double_buffer_pipelined", gemm_double_buffer_pipelined}};
  if (m % 128 == 0 && k % 128 == 0 && n % 128 == 0) single.push_back({"the same in plain CUDA", plain_gemm});
  products("cuBLAS f32", single, m, k, n);
  products<__half>("cuBLAS f16",
                   {{"gemm_wmma", gemm_wmma}, {"gemm_mma", gemm_mma}, {"gemm_mma_pipelined", gemm_mma_pipelined}}, m, k,
                   n);
}

void memory_bound(int rows, int columns) {
  const size_t size = size_t(rows) * columns;
  const DeviceArray<float> x(size, 1), x_turned(size), y(size), total(1, 3);
  const DeviceArray<__half> x16(size, 4), y16(size), weights(columns, 6);
  const auto copy = [&] { MUST(cudaMemcpyAsync(y.data(), x.data(), x.bytes(), cudaMemcpyDeviceToDevice)); };
  const double copy_rate = timed ? 2 * x.bytes() / seconds(copy) : 0;
  // `bytes` is the least that the kernel must move.
  const auto test = [&](const char* name, size_t bytes, const auto& output, const std::vector<double>& reference,
                        double tolerance, const std::function<void()>& launch) {
    launch();
    require_close(name, output.values(), reference, tolerance);
    if (!timed) return;
    const double time = seconds(launch);
    std::printf("%-28s %9.3f ms %8.1f GB/s    %6.1f%% of a copy\n", name, 1e3 * time, 1e-9 * bytes / time,
                100 * bytes / time / copy_rate);
  };

  const std::vector<double> in = x.values(), in16 = x16.values(), w = weights.values();
  std::vector<double> turned(size), soft(size), normed(size);
  for (size_t r = 0; r < size_t(rows); ++r) {
    double exponentials = 0, squares = 0;
    for (size_t e = r * columns; e < (r + 1) * columns; ++e) {
      exponentials += std::exp(in[e]);
      squares += in16[e] * in16[e];
    }
    for (size_t c = 0, e = r * columns; c < size_t(columns); ++c, ++e) {
      turned[c * rows + r] = in[e];
      soft[e] = std::exp(in[e]) / exponentials;
      normed[e] = in16[e] * w[c] / std::sqrt(squares / columns + 1e-5);
    }
  }
  test("transpose", 2 * x.bytes(), x_turned, turned, 0,
       [&] { MUST(transpose(x.data(), x_turned.data(), rows, columns, nullptr)); });
  test("softmax", 2 * x.bytes(), y, soft, 1e-4, [&] { MUST(softmax(x.data(), y.data(), rows, columns, nullptr)); });
  // The softmax of each row adds up to 1, which makes a sum that does not cancel.
  test("reduce_sum", y.bytes(), total, {total.values()[0] + rows}, 1e-4,
       [&] { MUST(reduce_sum(y.data(), total.data(), size, nullptr)); });
  test("rmsnorm", 2 * x16.bytes(), y16, normed, 2e-3,
       [&] { MUST(rmsnorm(x16.data(), weights.data(), y16.data(), rows, columns, 1e-5f, nullptr)); });
}

struct Attention {
  const char* name;
  int depth;
  bool is_causal;
  std::function<int(const __half*, const __half*, const __half*, __half*, int64_t, int64_t, cudaStream_t)> launch;
  double torch_seconds = 0;  // if known
};

// Only the last head is compared, as the reference is slow.
void attend(const Attention& kernel, int heads, int length) {
  const size_t depth = kernel.depth, head = length * depth, base = (heads - 1) * head;
  const DeviceArray<__half> q(heads * head, 1), k(heads * head, 2), v(heads * head, 3), o(heads * head);
  const auto launch = [&] { MUST(kernel.launch(q.data(), k.data(), v.data(), o.data(), heads, length, nullptr)); };
  launch();
  const std::vector<double> qs = q.values(), ks = k.values(), vs = v.values(), result = o.values();
  std::vector<double> reference(head);
  for (size_t row = 0; row < head; row += depth) {
    double total = 0;
    for (size_t key = 0; key < (kernel.is_causal ? row + depth : head); key += depth) {
      const double* query = &qs[base + row];
      const double weight = std::exp(std::inner_product(query, query + depth, &ks[base + key], 0.0) / std::sqrt(depth));
      total += weight;
      for (size_t d = 0; d < depth; ++d) reference[row + d] += weight * vs[base + key + d];
    }
    for (size_t d = 0; d < depth; ++d) reference[row + d] /= total;
  }
  require_close(kernel.name, {result.begin() + base, result.end()}, reference, 2e-2);
  if (!timed) return;
  const double time = seconds(launch);
  std::printf("%-28s %9.3f ms %8.1f TFLOP/s", kernel.name, 1e3 * time,
              (kernel.is_causal ? 2e-12 : 4e-12) * heads * length * head / time);
  if (kernel.torch_seconds > 0) std::printf(" %6.1f%% of PyTorch", 100 * kernel.torch_seconds / time);
  std::printf("\n");
}

void causal_attention(int heads, int length) {
  const auto launch = [](auto q, auto k, auto v, auto o, int64_t h, int64_t s, cudaStream_t stream) {
    return attention(q, k, v, o, h, s, 0.125f, stream);
  };
  attend({"attention", 64, true, launch}, heads, length);
}

// TMA needs rows of a multiple of 16 bytes.
void hopper(int m, int k, int n, int heads, std::array<double, 2> torch_seconds = {}) {
  products<__nv_bfloat16, __nv_bfloat16>("cuBLAS bf16", {{"gemm_hopper", gemm_hopper}}, m, (k + 7) / 8 * 8,
                                         (n + 7) / 8 * 8);
  attend({"attention_hopper", 128, false, attention_hopper, torch_seconds[0]}, heads, m);
  attend({"attention_hopper, causal", 128, true, causal_attention_hopper, torch_seconds[1]}, heads, m);
}

// x w + bias, with rows as long as the bias.
std::vector<double> dense(const std::vector<double>& x, const std::vector<double>& w, const std::vector<double>& bias) {
  const size_t columns = bias.size(), depth = w.size() / columns;
  std::vector<double> y(x.size() / depth * columns);
  for (size_t e = 0; e < y.size(); ++e) {
    y[e] = bias[e % columns];
    for (size_t k = 0; k < depth; ++k) y[e] += x[e / columns * depth + k] * w[k * columns + e % columns];
  }
  return y;
}

// A program, run as a CUDA graph: the capture would fail if its launcher allocated or synchronised.
void perceptron(int batch, int inputs, int hidden) {
  constexpr int kOutputs = 7;
  const int64_t bytes = mlp_workspace(batch, inputs, hidden, kOutputs);
  const DeviceArray<float> x(batch * inputs, 1), w1(inputs * hidden, 2), b1(hidden, 3), w2(hidden * kOutputs, 4),
      b2(kOutputs, 5), y(batch * kOutputs), workspace(bytes / sizeof(float));
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  MUST(cudaStreamCreate(&stream));
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  MUST(mlp(x.data(), w1.data(), b1.data(), w2.data(), b2.data(), y.data(), batch, inputs, hidden, kOutputs,
           workspace.data(), bytes, stream));
  MUST(cudaStreamEndCapture(stream, &graph));
  MUST(cudaGraphInstantiate(&instance, graph));
  MUST(cudaGraphLaunch(instance, stream));
  std::vector<double> layer = dense(x.values(), w1.values(), b1.values());
  for (double& value : layer) value = std::max(value, 0.0);
  require_close("mlp", y.values(), dense(layer, w2.values(), b2.values()), 1e-4);
  MUST(cudaGraphExecDestroy(instance));
  MUST(cudaGraphDestroy(graph));
  MUST(cudaStreamDestroy(stream));
}

}  // namespace

int main(int argc, char** argv) {
  cudaDeviceProp device;
  MUST(cudaGetDeviceProperties(&device, 0));
  const bool is_hopper = device.major == 9 && device.minor == 0;
  if (!is_hopper) std::fprintf(stderr, "SKIPPED: the kernels for sm_90a\n");
  timed = argc >= 3 && std::string(argv[1]) == "time";
  poisons_outputs = argc != 2 || std::string(argv[1]) != "check-unfilled";
  if (timed) {
    const int size = std::atoi(argv[2]);
    std::printf("%s, size %d\n", device.name, size);
    all_products(size, size, size);
    memory_bound(4 * size, size);  // well beyond the L2 cache
    causal_attention(32, size);
    if (is_hopper)
      hopper(size, size, size, 32, {argc == 5 ? std::atof(argv[3]) : 0, argc == 5 ? std::atof(argv[4]) : 0});
    return 0;
  }
  for (const auto [m, k, n] : {std::array{1, 1, 1}, {37, 19, 45}, {130, 264, 136}, {256, 384, 128}}) {
    all_products(m, k, n);
    memory_bound(m, k * 9);
    causal_attention(2, m);
    perceptron(m, k, n);
    if (is_hopper) hopper(m, k, n, 2);
  }
  if (is_hopper) hopper(700, 328, 6000, 1);  // more tiles than clusters, and rings that wrap
  std::printf("%s: every kernel agrees with its reference\n", device.name);
}
