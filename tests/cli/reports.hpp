// Reading the JSON report of `verify`.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/kernels.hpp"

namespace kv::test {

using Names = std::vector<std::string>;

inline nlohmann::json report_of(const Workspace& folder, const std::string& arguments, int status) {
  const Execution run = folder.run("kverify --format json " + arguments);
  INFO(arguments << "\n" << run.out << run.err);
  CHECK(run.status == status);
  return nlohmann::json::parse(run.out);
}

// "file name verdict" for each kernel.
inline Names verdicts(const nlohmann::json& report) {
  Names lines;
  for (const auto& kernel : report.at("kernels")) {
    lines.push_back(kernel.value("file", "") + " " + kernel.value("name", "") + " " + kernel.value("verdict", ""));
  }
  return lines;
}

// "file reason" for each.
inline Names passed_over(const nlohmann::json& report) {
  Names lines;
  for (const auto& each : report.at("passed_over"))
    lines.push_back(each.value("file", "") + " " + each.value("reason", ""));
  CHECK(report.at("summary").at("passed_over") == lines.size());
  return lines;
}

}  // namespace kv::test
