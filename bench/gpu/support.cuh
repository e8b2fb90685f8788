// Device arrays, comparison and timing.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <vector>

// For the runtime, cuBLAS and launchers alike: 0 is success.
#define MUST(call)                                                           \
  do {                                                                       \
    if (const int status = static_cast<int>(call); status != 0) {            \
      std::fprintf(stderr, "error: %s gave the status %d\n", #call, status); \
      std::exit(1);                                                          \
    }                                                                        \
  } while (false)

// NaNs in an output show what a kernel did not write, but compute-sanitizer's initcheck takes them for written.
inline bool poisons_outputs = true;

template <typename T>
class DeviceArray {
 public:
  // An output.
  explicit DeviceArray(size_t size) : size_(size) {
    MUST(cudaMalloc(&data_, bytes()));
    if (poisons_outputs) MUST(cudaMemset(data_, 0xff, bytes()));
  }
  // Random values between -1 and 1.
  DeviceArray(size_t size, unsigned seed) : size_(size) {
    std::mt19937 engine(seed);
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::vector<T> values(size);
    for (T& value : values) value = T(uniform(engine));
    MUST(cudaMalloc(&data_, bytes()));
    MUST(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
  }
  ~DeviceArray() { cudaFree(data_); }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;

  T* data() const { return data_; }
  size_t bytes() const { return size_ * sizeof(T); }

  std::vector<double> values() const {
    std::vector<T> held(size_);
    MUST(cudaMemcpy(held.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    std::vector<double> wide(size_);
    std::transform(held.begin(), held.end(), wide.begin(), [](T value) { return float(value); });
    return wide;
  }

 private:
  T* data_ = nullptr;
  size_t size_;
};

// Ends the program unless each element is within `tolerance` of the reference, relative to it plus its mean magnitude.
inline void require_close(const char* name, const std::vector<double>& result, const std::vector<double>& reference,
                          double tolerance) {
  double typical = 0;
  for (const double value : reference) typical += std::abs(value) / reference.size();
  for (size_t i = 0; i < result.size(); ++i) {
    if (std::abs(result[i] - reference[i]) <= tolerance * (typical + std::abs(reference[i]))) continue;
    std::fprintf(stderr, "error: element %zu of %s is %g instead of %g\n", i, name, result[i], reference[i]);
    std::exit(1);
  }
}

// The median of 9 batches of 10 launches, after one batch to warm up.
inline double seconds(const std::function<void()>& launch) {
  constexpr int kBatches = 9, kLaunches = 10;
  cudaEvent_t start, stop;
  MUST(cudaEventCreate(&start));
  MUST(cudaEventCreate(&stop));
  std::vector<float> times(kBatches + 1);
  for (float& milliseconds : times) {
    MUST(cudaEventRecord(start));
    for (int i = 0; i < kLaunches; ++i) launch();
    MUST(cudaEventRecord(stop));
    MUST(cudaEventSynchronize(stop));
    MUST(cudaEventElapsedTime(&milliseconds, start, stop));
  }
  MUST(cudaEventDestroy(start));
  MUST(cudaEventDestroy(stop));
  std::sort(times.begin() + 1, times.end());
  return times[1 + kBatches / 2] / 1e3 / kLaunches;
}
