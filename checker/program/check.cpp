#include "checker/program/check.hpp"

#include <nlohmann/json.hpp>

#include "checker/ir/json.hpp"
#include "checker/ir/validate.hpp"
#include "checker/program/rules.hpp"
#include "checker/safety/certificate.hpp"

namespace kv::program {
namespace {

using checker::Rejected;
using checker::Unreadable;

// Gives `use` the document and its validated program.
template <class Use>
void open_certificate(std::string_view text, Use use) {
  try {
    const nlohmann::json document = checker::parse_document(text);
    if (document.at("format").get<std::string>() != kCertificateFormat) throw Unreadable("not a program's certificate");
    checker::require_known_ir(document);
    Program program = program_from_json(document.at("program"));
    for (const nlohmann::json& each : document.at("kernels")) {
      program.kernels.push_back(ir::kernel_from_json(each.at("kernel")));
    }
    validate(program);
    use(document, std::move(program));
  } catch (const nlohmann::json::exception& error) {
    throw Unreadable(std::string("malformed certificate: ") + error.what());
  } catch (const ir::InvalidKernel& error) {
    throw Unreadable(std::string("invalid program: ") + error.what());
  }
}

checker::Accepted check_part(const nlohmann::json& certificate, const ir::Kernel& expected, const std::string& part) {
  try {
    checker::Accepted accepted = checker::check(certificate.dump());
    if (ir::to_json(accepted.kernel()) != ir::to_json(expected)) throw Rejected("the proof is of something else");
    return accepted;
  } catch (const Rejected& error) {
    throw Rejected(part + ": " + error.what());
  }
}

}  // namespace

bool is_certificate(std::string_view text) {
  return text.find('"' + std::string(kCertificateFormat) + '"') != std::string_view::npos;
}

Accepted check(std::string certificate) {
  Accepted accepted;
  open_certificate(certificate, [&](const nlohmann::json& document, Program program) {
    checker::require_current_rules(document);
    if (const std::vector<Violation> broken = violations(program); !broken.empty()) {
      throw Rejected(std::string(name(broken[0].property)) + ": " + broken[0].message);
    }
    for (size_t i = 0; i < program.kernels.size(); ++i) {
      const ir::Kernel& kernel = program.kernels[i];
      accepted.kernels_.push_back(check_part(document.at("kernels").at(i), kernel, "kernel " + kernel.name));
      for (const auto& [property, count] : accepted.kernels_.back().obligation_counts()) {
        accepted.counts_[property] += count;
      }
    }
    if (document.at("guards").size() != program.launches.size()) throw Rejected("each launch needs one guard");
    for (size_t i = 0; i < program.launches.size(); ++i) {
      const Guard expected = guard(program, i);
      check_part(document.at("guards").at(i), expected.kernel, "the guard of launch " + std::to_string(i + 1));
      accepted.counts_[Property::Launch] += static_cast<int>(expected.claims.size());
    }
    accepted.program_ = std::make_shared<const Program>(std::move(program));
  });
  accepted.certificate_ = std::make_shared<const std::string>(std::move(certificate));
  return accepted;
}

Program unproved_program(std::string_view certificate) {
  Program found;
  open_certificate(certificate,
                   [&](const nlohmann::json& /*document*/, Program program) { found = std::move(program); });
  return found;
}

}  // namespace kv::program
