#include "language/imported/client.hpp"

#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "base/io/process.hpp"

namespace kv::imported {
namespace {

std::string importer_path() {
  std::error_code ignored;
  const auto path = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / "kverify-import";
  if (!is_regular_file(path, ignored)) {
    throw UsageError("reading CUDA needs `" + path.string() +
                     "`, which is built only where Clang and LLVM are found; see docs/import.md");
  }
  return path.string();
}

}  // namespace

lifted::File run_importer(const lifted::Request& request) {
  const std::string program = importer_path();
  const io::Finished end = io::Process({program}, lifted::encode(request)).wait();
  if (end.status == 0) return lifted::decode_file(end.out);

  std::string complaint = end.err;
  complaint.erase(complaint.find_last_not_of('\n') + 1);
  if (!complaint.empty()) complaint.insert(0, ": ");
  if (end.signal == 0) throw UsageError("`" + program + "` failed" + complaint);
  if (end.signal == SIGKILL) throw std::bad_alloc();  // that is how the system ends one that takes too much
  throw std::runtime_error(std::string("kverify-import: ") + strsignal(end.signal) + complaint);
}

}  // namespace kv::imported
