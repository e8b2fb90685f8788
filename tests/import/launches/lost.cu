// A contract is not assumed of a number that the file decides, even where kverify loses sight of it.
#include <cstdio>
#include <map>
#include <numeric>
#include <string>
#include <vector>

void opaque();

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void pushed(int* a, int k) { a[k] = 0; }
void run_pushed(int* a) {
  std::vector<int> all;
  all.push_back(100);
  pushed<<<1, 1>>>(a, all[0]);
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void length(int* a, int k) { a[k] = 0; }
void run_length(int* a) {
  std::vector<int> all(100);
  length<<<1, 1>>>(a, all.size());
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void mapped(int* a, int k) { a[k] = 0; }
void run_mapped(int* a) {
  std::map<int, int> by_key;
  by_key[1] = 100;
  mapped<<<1, 1>>>(a, by_key[1]);
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void long_array(int* a, int k) { a[k] = 0; }
void run_long_array(int* a, int j) {
  int all[1000];
  for (int i = 0; i < 1000; ++i) all[i] = i;
  long_array<<<1, 1>>>(a, all[j]);
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void table(int* a, int k) { a[k] = 0; }
void run_table(int* a, int j) {
  int all[100];
  for (int i = 0; i < 100; ++i) all[i] = i;
  table<<<1, 1>>>(a, all[j]);
}

// expect: proved
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void table_within(int* a, int k) { a[k] = 0; }
void run_table_within(int* a, int j) {
  int all[64];
  for (int i = 0; i < 64; ++i) all[i] = i;
  table_within<<<1, 1>>>(a, all[j]);
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void variable(int* a, int k) { a[k] = 0; }
int shared_with_others = 100;
void run_variable(int* a) { variable<<<1, 1>>>(a, shared_with_others); }

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void forgotten(int* a, int k) { a[k] = 0; }
void run_forgotten(int* a, int* cell) {
  *cell = 100;
  opaque();
  forgotten<<<1, 1>>>(a, *cell);
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void managed(int* a, int k) { a[k] = 0; }
void run_managed(int* a) {
  int* cell;
  cudaMallocManaged(&cell, 4);
  *cell = 100;
  managed<<<1, 1>>>(a, *cell);
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void set_by_callee(int* a, int k) { a[k] = 0; }
static void set(int* cell, ...) { *cell = 100; }
void run_set_by_callee(int* a) {
  int k;
  set(&k);
  set_by_callee<<<1, 1>>>(a, k);
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void passed_on(int* a, int k) { a[k] = 0; }
static void go_passed_on(int* a, int k, ...) { passed_on<<<1, 1>>>(a, k); }
void run_passed_on(int* a) { go_passed_on(a, 100); }

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void thrown(int* a, int k) { a[k] = 0; }
void run_thrown(int* a) {
  try {
    throw 100;
  } catch (int k) {
    thrown<<<1, 1>>>(a, k);
  }
}

// expect: unknown | could not rule out that this launch breaks the kernel's contract
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void by_template(int* a, int k) { a[k] = 0; }
void run_by_template(int* a) { by_template<<<1, 1>>>(a, std::lcm(25, 4)); }

// expect: proved
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void callers_container(int* a, int k) { a[k] = 0; }
void run_callers_container(int* a, const std::vector<int>& all) {
  for (const int k : all) callers_container<<<1, 1>>>(a, k);
}

// expect: proved
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void parsed(int* a, int k) { a[k] = 0; }
void run_parsed(int* a, const char* text) { parsed<<<1, 1>>>(a, std::stoi(text)); }

// expect: proved
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void scanned(int* a, int k) { a[k] = 0; }
void run_scanned(int* a) {
  int k;
  scanf("%d", &k);
  scanned<<<1, 1>>>(a, k);
}

// expect: proved
// kverify: inout a: i32[64], requires k >= 0 && k < 64, grid(1) block(1)
__global__ void queried(int* a, int k) { a[k] = 0; }
void run_queried(int* a) {
  int k = 0;
  cudaDeviceGetAttribute(&k, cudaDevAttrWarpSize, 0);
  queried<<<1, 1>>>(a, k);
}
