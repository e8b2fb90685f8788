// A function of another file is not NVIDIA's just by its name.
extern "C" void cudaConfigureMyApp();

int threads = 64;

__global__ void configured(int) {}
//= configured: <<<1, 32>>>(threads)

int main() {
  cudaConfigureMyApp();
  configured<<<1, 32>>>(threads);
}
