namespace project {
  // Clears a column.
  __global__ void clear_column(float* a, int width) { a[(int)threadIdx.x * width] = 0; }
}
