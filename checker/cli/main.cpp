// kverify-check: replays certificates, with no solver and no parser of the language.
#include <algorithm>
#include <fstream>
#include <iostream>

#include "checker/ensures/check.hpp"
#include "checker/ir/text.hpp"
#include "checker/program/check.hpp"
#include "checker/safety/certificate.hpp"
#include "checker/safety/check.hpp"

namespace {

enum Status { kAccepted = 0, kRejected = 1, kUnreadable = 2 };

constexpr std::string_view kUsage =
    "usage: kverify-check FILE.kcert...\n"
    "Checks each certificate and prints what it proves. Exit status: 0 accepted, 1 rejected, 2 unreadable or stale.\n";

std::string read_certificate(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (file && text.size() <= kv::checker::kMaxCertificateBytes) {
    file.read(chunk.data(), chunk.size());
    text.append(chunk.data(), static_cast<size_t>(file.gcount()));
  }
  if (!file && !file.eof()) throw kv::checker::Unreadable("the file cannot be opened or read");
  return text;
}

void describe(const std::string& title, const std::vector<std::string>& contract,
              const std::map<kv::Property, int>& counts) {
  std::cout << title << '\n';
  for (const std::string& line : contract) std::cout << "  " << line << '\n';
  std::cout << "  proved, with the number of obligations:";
  for (size_t i = 0; i < kv::kPropertyNames.size(); ++i) {
    const auto property = static_cast<kv::Property>(i);
    if (property == kv::Property::Ensures) continue;
    std::cout << (i == 0 ? " " : ", ") << name(property) << ' '
              << (counts.contains(property) ? counts.at(property) : 0);
  }
  std::cout << '\n';
}

void describe_ensures(const kv::ir::Kernel& kernel, bool ensured) {
  if (kernel.postconditions.empty()) return;
  std::cout << (ensured ? "  proved, with floats read as real numbers: ensures\n" : "  not proved: ensures\n");
}

void check_kernel(const std::string& path, std::string text) {
  const kv::checker::Accepted accepted = kv::checker::check(std::move(text));
  const kv::ir::Kernel& kernel = accepted.kernel();
  const bool ensured = kv::ensures::check(accepted);
  describe(path + ": accepted: kernel " + kernel.name, contract_lines(kernel), accepted.obligation_counts());
  describe_ensures(kernel, ensured);
}

void check_program(const std::string& path, std::string text) {
  const kv::program::Accepted accepted = kv::program::check(std::move(text));
  const kv::program::Program& program = accepted.program();
  describe(path + ": accepted: program " + program.frame.name, contract_lines(program), accepted.obligation_counts());
  describe_ensures(program.frame, accepted.is_ensured());
}

Status check_file(const std::string& path) {
  try {
    std::string text = read_certificate(path);
    const auto check = kv::program::is_certificate(text) ? check_program : check_kernel;
    check(path, std::move(text));
    return kAccepted;
  } catch (const kv::checker::Rejected& error) {
    std::cerr << path << ": rejected: " << error.what() << '\n';
    return kRejected;
  } catch (const kv::checker::Stale& error) {
    std::cerr << path << ": stale: " << error.what() << '\n';
    return kUnreadable;
  } catch (const std::exception& error) {
    std::cerr << path << ": unreadable: " << error.what() << '\n';
    return kUnreadable;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> paths(argv + 1, argv + argc);
  if (paths.empty() || paths[0] == "--help" || paths[0] == "-h") {
    (paths.empty() ? std::cerr : std::cout) << kUsage;
    return paths.empty() ? kUnreadable : kAccepted;
  }
  Status worst = kAccepted;
  for (const std::string& path : paths) worst = std::max(worst, check_file(path));
  return worst;
}
