#include <algorithm>
#include <array>
#include <cstdio>

#include "tools/report/report.hpp"

namespace kv::report {

bool is_report(std::string_view contents) {
  // How each document opens, and something that only kverify's holds.
  constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"{", "\n  \"summary\": {\n    \"files\": "},
      {"{", R"("name": "kverify")"},
      {"<?xml", R"(<testsuites name="kverify")"},
      {"<!DOCTYPE html>", R"(<meta name="generator" content="kverify )"},
  });
  const auto shows = [&](const auto& sign) {
    return contents.starts_with(sign.first) && contents.find(sign.second) != std::string_view::npos;
  };
  if (std::ranges::any_of(kSigns, shows)) return true;
  // The other formats end with the summary.
  const std::string last(contents.substr(contents.rfind('\n', contents.size() - 2) + 1));
  int matched = 0;
  return std::sscanf(last.c_str(), "%*[0-9] kerne%*[ls] in %*[0-9] file%n", &matched) == 0 && matched > 0;
}

}  // namespace kv::report
