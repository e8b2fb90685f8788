namespace project {
  // Clears a column.
  // kverify: requires width >= 1
  __global__ void clear_column(float* a, int width) { a[(int)threadIdx.x * width] = 0; }
}
