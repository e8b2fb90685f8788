#include "checker/program/check.hpp"

#include <nlohmann/json.hpp>
#include <tuple>

#include "checker/ensures/check.hpp"
#include "checker/ir/json.hpp"
#include "checker/ir/validate.hpp"
#include "checker/program/guard.hpp"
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
    // Later launches rely on the clauses, and get what the device computed.
    if (!ensures::check(accepted, ensures::all_clauses(expected))) throw Rejected("its `ensures` has no proof");
    return accepted;
  } catch (const Rejected& error) {
    throw Rejected(part + ": " + error.what());
  }
}

// Gives the number of claims.
int check_guards(const nlohmann::json& document, const Program& program) {
  const nlohmann::json &guards = document.at("guards"), &counts = document.at("guarded");
  const auto number = [](const nlohmann::json& each) { return each.is_number_unsigned() ? each.get<size_t>() : 0; };
  size_t first = 0, claims = 0;
  for (size_t i = 0; i < guards.size(); ++i) {
    const size_t count = number(counts.at(i));
    if (count == 0 || count > program.launches.size() - first) throw Rejected("a guard is for no run of launches");
    const size_t lent = document.contains("lenders") ? number(document.at("lenders").at(i)) : 0;
    const Guard expected = guard(program, first, count, lent);
    check_part(guards.at(i), expected.kernel, "the guard from launch " + std::to_string(first + 1));
    first += count;
    claims += expected.claims.size();
  }
  if (first != program.launches.size() || counts.size() != guards.size()) throw Rejected("each launch needs one guard");
  return static_cast<int>(claims);
}

// The variables of the clauses stand last, so the other symbols keep their numbers.
nlohmann::json without_clauses(ir::Kernel kernel) {
  kernel.postconditions.clear();
  while (!kernel.symbols.empty() && kernel.symbols.back().space == ir::Space::Bound) kernel.symbols.pop_back();
  return ir::to_json(kernel);
}

void check_ensures(const nlohmann::json& section, Program program) try {
  const auto proved = [](const nlohmann::json& certificate) {
    const checker::Accepted accepted = checker::check(certificate.dump());
    if (!ensures::check(accepted)) throw Rejected("a clause has no proof");
    return accepted.kernel();
  };
  const nlohmann::json& kernels = section.at("kernels");
  if (!kernels.is_array() || kernels.size() != program.kernels.size()) throw Rejected("each kernel needs one entry");
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].is_null()) continue;
    ir::Kernel promising = proved(kernels[i]);
    if (without_clauses(promising) != without_clauses(program.kernels[i]))
      throw Rejected("a proof is of another kernel");
    program.kernels[i] = std::move(promising);
  }
  if (ir::to_json(proved(section.at("composition"))) != ir::to_json(composition(program).kernel))
    throw Rejected("the proof is of something else");
} catch (const Rejected& error) {
  throw Rejected(std::string("the program's `ensures`: ") + error.what());
}

}  // namespace

bool is_certificate(std::string_view text) {
  using Event = nlohmann::json::parse_event_t;
  struct Format {
    nlohmann::json value;
  };
  bool at_format = false;
  // It keeps nothing, and stops at the field, which kverify writes first.
  const auto look = [&](int depth, Event event, const nlohmann::json& value) {
    if (at_format && event == Event::value) throw Format{value};
    at_format = depth == 1 && event == Event::key && value == "format";
    return depth == 0 || at_format;
  };
  try {
    std::ignore = nlohmann::json::parse(text, look, false);
  } catch (const Format& format) {
    return format.value == std::string(kCertificateFormat);
  }
  return false;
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
    accepted.counts_[Property::Launch] += check_guards(document, program);
    accepted.is_ensured_ = !program.frame.postconditions.empty() && document.contains("ensures");
    if (accepted.is_ensured_) check_ensures(document.at("ensures"), program);
    accepted.program_ = std::make_shared<const Program>(std::move(program));
  });
  accepted.certificate_ = std::make_shared<const std::string>(std::move(certificate));
  return accepted;
}

Program unproved_program(std::string_view certificate) {
  Program found;
  open_certificate(certificate, [&](const nlohmann::json& document, Program program) {
    // The program's own clauses are proved again from these.
    for (size_t i = 0; document.contains("ensures") && i < program.kernels.size(); ++i) {
      const nlohmann::json& entry = document.at("ensures").at("kernels").at(i);
      if (entry.is_null()) continue;
      ir::Kernel promising = ir::kernel_from_json(entry.at("kernel"));
      if (without_clauses(promising) == without_clauses(program.kernels[i])) program.kernels[i] = std::move(promising);
    }
    validate(program);
    found = std::move(program);
  });
  return found;
}

}  // namespace kv::program
