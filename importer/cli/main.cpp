// kverify starts this program for each CUDA file. It reads a lifted::Request, and writes a lifted::File.
#include <unistd.h>

#include <iostream>
#include <iterator>

#include "base/io/files.hpp"
#include "importer/cli/import.hpp"

int main(int count, char** /*arguments*/) {
  if (count > 1 || isatty(STDIN_FILENO) != 0) {
    std::cerr << "kverify-import is a part of kverify. Run `kverify verify FILE.cu` or `kverify import FILE.cu`.\n";
    return 2;
  }
  try {
    const std::string bytes(std::istreambuf_iterator<char>(std::cin), {});
    kv::io::write_stdout(kv::lifted::encode(kv::importer::import_file(kv::lifted::decode_request(bytes))));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
