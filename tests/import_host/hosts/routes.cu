// The ways to reach a kernel, in a file without `main`.
#include <functional>

void opaque();
void register_launcher(void (*)(int));

static __global__ void is_static(int) {}
namespace {
__global__ void anonymous(int) {}
}  // namespace
namespace v2 {
template <int N>
__global__ void numbered(int) {}
}  // namespace v2
extern "C" __global__ void plain_c(int) {}
template <typename F>
__global__ void with_lambda(F) {}
void run_names(int n) {
  is_static<<<1, 32>>>(1);
  anonymous<<<1, 32>>>(2);
  v2::numbered<3><<<1, 32>>>(3);
  plain_c<<<1, 32>>>(4);
  with_lambda<<<1, 32>>>([=] __device__() { return n; });
}
//= is_static: <<<1, 32>>>(1)
//= anonymous: <<<1, 32>>>(2)
//= numbered: <<<1, 32>>>(3)
//= plain_c: <<<1, 32>>>(4)
//= with_lambda: <<<1, 32>>>(n)

__global__ void first_target(int) {}
__global__ void second_target(int) {}
void run_targets(int n) {
  auto kernel = n > 8 ? first_target : second_target;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 1);
  kernel<<<1, 32>>>(n);
}
//= first_target: <<<1, 32>>>(n) if 8 < n
//= second_target: <<<1, 32>>>(n) if n <= 8

__global__ void only_asked_about() {}
void ask() {
  int blocks;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, only_asked_about, 32, 0);
}

__global__ void by_runtime(float*, int) {}
void run_by_runtime(float* x, int n) {
  void* arguments[] = {&x, &n};
  cudaLaunchKernel(by_runtime, dim3(1, 2), 32, arguments, 16);
  cudaLaunchCooperativeKernel((void*)by_runtime, 2, 32, arguments);
  cudaLaunchConfig_t configuration{3, 64, 8};
  cudaLaunchKernelEx(&configuration, by_runtime, x, n);
}
//= by_runtime: <<<(1, 2), 32, 16>>>(@0, n)
//= by_runtime: <<<2, 32>>>(@0, n)
//= by_runtime: <<<3, 64, 8>>>(@0, n)

__global__ void in_graph() {}
void add_node(cudaGraph_t graph) {
  cudaKernelNodeParams parameters{(void*)in_graph};
  cudaGraphNode_t node;
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
}
//= in_graph: unread: its address goes where it cannot be followed

__global__ void returned() {}
auto kernel_to_use() { return returned; }
//= returned: unread: its address goes where it cannot be followed

__global__ void in_variable() {}
void (*current_kernel)() = in_variable;
//= in_variable: unread: its address goes where it cannot be followed

__global__ void in_table() {}
__global__ void beside_in_table() {}
void run_table(int which) {
  static void (*const table[])() = {in_table, beside_in_table};
  table[which]<<<1, 32>>>();
}
//= in_table: <<<1, 32>>>()
//= beside_in_table: <<<1, 32>>>()

__global__ void carried_round() {}
void run_carried_round(void (*kernel)(), int steps) {
  for (int i = 0; i < steps; ++i) {
    kernel<<<1, 32>>>();
    kernel = carried_round;
  }
}
//= carried_round: unread: its address goes where it cannot be followed

__global__ void private_launcher(int) {}
static void launch_private(int n) { private_launcher<<<1, 32>>>(n); }
__global__ void public_launcher(int) {}
void launch_public(int n) { public_launcher<<<1, 32>>>(n); }
__global__ void registered(int) {}
static void launch_registered(int n) { registered<<<1, 32>>>(n); }
void call_launchers() {
  launch_private(1);
  launch_public(2);
  launch_registered(3);
  register_launcher(launch_registered);
}
//= private_launcher: <<<1, 32>>>(1)
//= public_launcher: <<<1, 32>>>(n)
//= public_launcher: <<<1, 32>>>(2)
//= registered: <<<1, 32>>>(3)
//= registered: <<<1, 32>>>(n)

__global__ void recursive(int) {}
static void descend(int n) {
  recursive<<<1, 32>>>(n);
  if (n > 0) descend(n - 1);
}
void run_recursive() { descend(2); }
//= recursive: <<<1, 32>>>(2)
//= recursive: <<<1, 32>>>(n)

__global__ void in_function_object(int) {}
void run_function_object() {
  std::function<void(int)> launch = [](int n) { in_function_object<<<1, 32>>>(n); };
  launch(7);
}
//= in_function_object: <<<1, 32>>>(7)

__global__ void in_method(int) {}
struct Layer {
  virtual void forward() { in_method<<<1, 32>>>(width); }
  int width = 4;
};
Layer* make_layer() { return new Layer; }
//= in_method: <<<1, 32>>>(width)

__global__ void after_throw(int) {}
static void may_throw(int& stage) {
  stage = 1;
  opaque();
  stage = 2;
}
void run_after_throw() {
  int stage = 0;
  try {
    may_throw(stage);
  } catch (...) {
    after_throw<<<1, 32>>>(stage);
  }
}
//= after_throw: <<<1, 32>>>(1)

__global__ void in_destructor(int) {}
void run_in_destructor() {
  struct Guard {
    int n = 1;
    ~Guard() { in_destructor<<<1, 32>>>(n); }
  } guard;
  opaque();
  guard.n = 2;
}
//= in_destructor: <<<1, 32>>>(1)
//= in_destructor: <<<1, 32>>>(2)

__global__ void tangled(int) {}
void run_tangled(int n) {
  if (n > 3) goto inside;
  while (n < 100) {
    tangled<<<1, 32>>>(n);
  inside:
    n += 7;
  }
}
//= tangled: unread: `run_tangled` launches it, and is too intricate to follow

__global__ void at_start(int) {}
static int started = (at_start<<<1, 32>>>(5), 0);
//= at_start: <<<1, 32>>>(5)

__global__ void nested_outer(int) {}
__global__ void nested_inner() {}
static int prepare() { return nested_inner<<<2, 64>>>(), 9; }
void run_nested() { nested_outer<<<1, 32>>>(prepare()); }
//= nested_outer: <<<1, 32>>>(9)
//= nested_inner: <<<2, 64>>>()

__global__ void unconfigured(int) {}
template <typename F>
static void call(F f) { f(1); }
void run_unconfigured() { call(unconfigured); }

__global__ void second_pass(float*, float*) {}
void reduce(float* in, float* out, int n) {
  second_pass<<<n, 32>>>(in, out);
  if (n > 1) reduce(out, out, n / 32);
}
//= second_pass: <<<n, 32>>>(@0, @1)
//= second_pass: unread: two of its pointers may lie in one buffer
