// A file with `main` that calls into another file, which may write its variables but is not taken to call back.
void parse_options();

int visible_threads = 64;
static int private_threads = 128;

__global__ void configured(int, int, int) {}
void run_configured(int n) { configured<<<1, 32>>>(n, visible_threads, private_threads); }
//= configured: <<<1, 32>>>(1, visible_threads, 128)

int main() {
  parse_options();
  run_configured(1);
}
