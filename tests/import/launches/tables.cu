// Sizes that the host keeps in a long array. Each kernel races unless `n` is a positive multiple of 256.

// expect: proved
__global__ void in_steps(int* a, int n) { a[n > 0 && n % 256 == 0 ? threadIdx.x : 0] = 0; }
void run_in_steps(int* a) {
  int all[64];
  for (int i = 0; i < 64; ++i) all[i] = (i + 1) * 256;
  for (int j = 0; j < 64; ++j) in_steps<<<1, 32>>>(a, all[j]);
}

// expect: proved
__global__ void squares(int* a, int n) { a[n > 0 && n % 256 == 0 ? threadIdx.x : 0] = 0; }
void run_squares(int* a) {
  int all[64];
  for (int i = 0; i < 64; ++i) all[i] = (i + 1) * (i + 1) * 256;
  for (int j = 0; j < 64; ++j) squares<<<1, 32>>>(a, all[j]);
}

// expect: race | n = 0
__global__ void down_to_zero(int* a, int n) { a[n > 0 && n % 256 == 0 ? threadIdx.x : 0] = 0; }
void run_down_to_zero(int* a) {
  int all[64];
  for (int i = 0; i < 64; ++i) all[i] = (63 - i) * 256;
  for (int j = 0; j < 64; ++j) down_to_zero<<<1, 32>>>(a, all[j]);
}

// expect: race
__global__ void half_steps(int* a, int n) { a[n > 0 && n % 256 == 0 ? threadIdx.x : 0] = 0; }
void run_half_steps(int* a) {
  int all[64];
  for (int i = 0; i < 64; ++i) all[i] = (i + 2) * 128;
  for (int j = 0; j < 64; ++j) half_steps<<<1, 32>>>(a, all[j]);
}

// expect: race | does not follow exactly
__global__ void one_odd(int* a, int n) { a[n > 0 && n % 256 == 0 ? threadIdx.x : 0] = 0; }
void run_one_odd(int* a) {
  int all[64];
  for (int i = 0; i < 64; ++i) all[i] = i == 40 ? 257 : (i + 1) * 256;
  for (int j = 0; j < 64; ++j) one_odd<<<1, 32>>>(a, all[j]);
}

// expect: race
__global__ void overwritten(int* a, int n) { a[n > 0 && n % 256 == 0 ? threadIdx.x : 0] = 0; }
void run_overwritten(int* a) {
  int all[64];
  for (int i = 0; i < 64; ++i) all[i] = (i + 1) * 256;
  for (int j = 0; j < 64; ++j) {
    overwritten<<<1, 32>>>(a, all[j]);
    all[63] = 1;
  }
}
