// Sums 256 floats a block. The last steps leave out the barrier, since they run in one warp.
__global__ void block_sum(const float* in, float* out) {
  __shared__ float part[256];
  unsigned t = threadIdx.x;
  part[t] = in[blockIdx.x * 256 + t];
  for (unsigned half = 128; half > 0; half /= 2) {
    if (half >= 32) __syncthreads();
    if (t < half) part[t] += part[t + half];
  }
  if (t == 0) out[blockIdx.x] = part[0];
}

void run(const float* in, float* out, int blocks) { block_sum<<<blocks, 256>>>(in, out); }
