#include "kernels/mutator.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <random>
#include <sstream>
#include <vector>

namespace kv::test {
namespace {

const std::vector<std::pair<std::string, std::string>> kSwaps = {
    {" < ", " <= "},         {" <= ", " < "},      {" > ", " >= "},       {" >= ", " > "},
    {" == ", " != "},        {" != ", " == "},     {" + ", " - "},        {" - ", " + "},
    {" * ", " + "},          {" / ", " % "},       {" % ", " / "},        {" && ", " || "},
    {" || ", " && "},        {" ^ ", " | "},       {" & ", " | "},        {" << ", " >> "},
    {" += ", " = "},         {".x", ".y"},         {".y", ".x"},          {" sync;", " warp_sync;"},
    {"min(", "max("},        {"max(", "min("},     {"phase {", "{"},      {"break", "continue"},
    {"continue", "break"},   {"break", "return"},  {" else 0.0", ""},     {"blockIdx", "threadIdx"},
    {"gridDim", "blockDim"}, {"in 0..", "in 1.."}, {"inout ", "out "},    {" sync;", " if threadIdx.x == 0 { sync; }"},
    {"]", " + 1]"},          {"]", " - 1]"},       {"sync_any(", "any("}, {"shuffle_down(", "shuffle_xor("}};

class Mutator {
 public:
  Mutator(const std::string& source, uint64_t seed) : random_(seed) {
    std::istringstream text(source);
    for (std::string line; std::getline(text, line);) {
      line = line.substr(0, line.find("//"));
      if (!line.empty() && line.find("ensures ") == std::string::npos) lines_.push_back(line);
    }
  }

  std::string run() {
    for (size_t edits = below(4) == 0 ? 2 : 1; edits > 0;) {
      const std::vector<std::string> before = lines_;
      edit(below(lines_.size() - 1));
      if (lines_ != before) --edits;
    }
    std::string text;
    for (const std::string& line : lines_) text += line + "\n";
    return text;
  }

 private:
  size_t below(size_t end) { return random_() % end; }

  // The start and length of each number, or of each name.
  static std::vector<std::pair<size_t, size_t>> words(const std::string& line, bool numbers) {
    std::vector<std::pair<size_t, size_t>> found;
    const auto in_word = [&](size_t i) {
      return std::isalnum(static_cast<unsigned char>(line[i])) != 0 || line[i] == '_';
    };
    for (size_t start = 0, end = 0; start < line.size(); start = end + 1) {
      for (end = start; end < line.size() && in_word(end);) ++end;
      if (end > start && (std::isdigit(static_cast<unsigned char>(line[start])) != 0) == numbers)
        found.emplace_back(start, end - start);
    }
    return found;
  }

  void edit(size_t at) {
    std::string& line = lines_[at];
    const size_t kind = below(16);
    if (kind < 2) {
      if (line.ends_with(";") || line.find("requires") != std::string::npos) line.clear();
    } else if (kind == 2) {
      if (line.ends_with(";")) std::swap(line, lines_[at + 1]);
    } else if (kind < 5) {
      change_number(line);
    } else if (kind < 8) {
      change_name(line, lines_[below(lines_.size())]);
    } else {
      swap_text(line);
    }
  }

  void change_number(std::string& line) {
    const auto numbers = words(line, true);
    if (numbers.empty()) return;
    const auto [start, length] = numbers[below(numbers.size())];
    const bool fraction =
        line.compare(start + length, 2, ".0") == 0 || (start > 1 && line[start - 1] == '.' && line[start - 2] != '.');
    const int64_t value = std::strtoll(line.substr(start, std::min<size_t>(length, 16)).c_str(), nullptr, 0);
    if (!fraction)
      line.replace(start, length, std::to_string(std::array{value + 1, value - 1, 2 * value, value / 2}[below(4)]));
  }

  void change_name(std::string& line, const std::string& donor) {
    const auto names = words(line, false), others = words(donor, false);
    if (names.empty() || others.empty()) return;
    const auto [start, length] = names[below(names.size())];
    const auto [other_start, other_length] = others[below(others.size())];
    line.replace(start, length, donor.substr(other_start, other_length));
  }

  void swap_text(std::string& line) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      const auto& [from, to] = kSwaps[below(kSwaps.size())];
      std::vector<size_t> places;
      for (size_t at = line.find(from); at != std::string::npos; at = line.find(from, at + 1)) places.push_back(at);
      if (places.empty()) continue;
      line.replace(places[below(places.size())], from.size(), to);
      return;
    }
  }

  std::mt19937_64 random_;
  std::vector<std::string> lines_;
};

}  // namespace

std::string mutate(const std::string& source, uint64_t seed) { return Mutator(source, seed).run(); }

}  // namespace kv::test
