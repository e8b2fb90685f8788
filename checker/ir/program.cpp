#include "checker/ir/program.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "checker/ir/effects.hpp"
#include "checker/ir/json.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/text.hpp"
#include "checker/ir/validate.hpp"

namespace kv::program {
namespace {

using ir::Space;
using ir::SymbolId;

void need(bool holds, const char* problem) {
  if (!holds) throw ir::InvalidKernel(problem);
}

const ir::Symbol& frame_buffer(const Program& program, SymbolId id) {
  const auto& symbols = program.frame.symbols;
  need(id >= 0 && std::cmp_less(id, symbols.size()) && symbols[id].space == Space::Buffer, "no such buffer");
  return symbols[id];
}

void validate_launch(const Program& program, const Launch& launch) {
  need(launch.kernel < program.kernels.size(), "no such kernel");
  const ir::Kernel& kernel = program.kernels[launch.kernel];
  size_t arguments = 0;
  for (SymbolId id = 0; std::cmp_less(id, kernel.symbols.size()); ++id) {
    const ir::Symbol& parameter = kernel.symbols[id];
    if (parameter.space == Space::Buffer) {
      need(launch.buffers.contains(id), "an argument is missing");
      const ir::Symbol& given = frame_buffer(program, launch.buffers.at(id));
      need(given.type == parameter.type, "an argument has the wrong type");
      need(given.direction != ir::Direction::In || parameter.direction == ir::Direction::In, "writes an `in` buffer");
      need(given.shape.size() == parameter.shape.size() || (given.strides.empty() && parameter.strides.empty()),
           "a strided view changes its rank");
    } else if (parameter.space == Space::Size || parameter.space == Space::Scalar) {
      need(launch.values.contains(id), "an argument is missing");
      const ir::Expr& value = launch.values.at(id);
      need(value.type == (is_integer(parameter.type) ? ir::Type::Exact : parameter.type),
           "an argument has the wrong type");
      need(!reads_buffer(program.frame, value), "an argument reads a buffer");
    } else {
      continue;
    }
    ++arguments;
  }
  need(launch.buffers.size() + launch.values.size() == arguments, "too many arguments");
}

std::string launch_text(const Program& program, const Launch& launch) {
  const ir::Kernel& kernel = program.kernels[launch.kernel];
  std::string arguments;
  const auto add = [&](SymbolId id, const std::string& given) {
    arguments += (arguments.empty() ? "" : ", ") + kernel.symbols[id].name + " = " + given;
  };
  for (const auto& [id, buffer] : launch.buffers) add(id, program.frame.symbols[buffer].name);
  for (const auto& [id, value] : launch.values) add(id, ir::text(program.frame, value));
  return "launch " + kernel.name + "(" + arguments + ")";
}

}  // namespace

void validate(const Program& program) {
  const ir::Kernel& frame = program.frame;
  need(frame.body.empty(), "a program's frame has a body");
  need(!program.launches.empty() && program.launches.size() <= kMaxLaunches, "too few or too many launches");
  ir::validate(frame);
  // An argument and a span are well formed if a precondition may hold them.
  ir::Kernel with_arguments = frame;
  for (const Launch& launch : program.launches) {
    with_arguments.preconditions.push_back({{.type = ir::Type::Bool, .span = launch.span}});
    for (const auto& [id, value] : launch.values) {
      with_arguments.preconditions.push_back({{.op = ir::Op::Equal, .type = ir::Type::Bool, .args = {value, value}}});
    }
  }
  ir::validate(with_arguments);
  for (const auto& [id, region] : program.regions) {
    const ir::Symbol& temporary = frame_buffer(program, id);
    need(temporary.direction == ir::Direction::Out && temporary.strides.empty(), "a temporary is not a plain buffer");
    need(region < program.regions.size(), "no such region");
  }
  for (const ir::Kernel& kernel : program.kernels) {
    ir::validate(kernel);
    need(kernel.target == frame.target, "a kernel has another target");
  }
  for (const Launch& launch : program.launches) validate_launch(program, launch);
}

std::optional<Lifetime> lifetime(const Program& program, SymbolId buffer) {
  std::optional<Lifetime> found;
  for (size_t i = 0; i < program.launches.size(); ++i) {
    for (const auto& [parameter, given] : program.launches[i].buffers) {
      if (given == buffer) found = Lifetime{found ? found->first : i, i};
    }
  }
  return found;
}

std::vector<std::vector<SymbolId>> workspace_layout(const Program& program) {
  std::vector<std::vector<SymbolId>> layout;
  for (const auto& [temporary, region] : program.regions) {
    layout.resize(std::max(layout.size(), region + 1));
    layout[region].push_back(temporary);
  }
  return layout;
}

int64_t required_alignment(const Program& program, SymbolId buffer) {
  int64_t alignment = bytes(program.frame.symbols[buffer].type);
  for (const Launch& launch : program.launches) {
    for (const auto& [parameter, given] : launch.buffers) {
      if (given != buffer) continue;
      alignment = std::max(alignment, ir::required_alignments(program.kernels[launch.kernel])[parameter]);
    }
  }
  return alignment;
}

std::vector<std::string> contract_lines(const Program& program) {
  const ir::Kernel& frame = program.frame;
  std::vector<std::string> lines = ir::contract_lines(frame);
  const std::string target = lines.back();
  lines.resize(lines.size() - 3);  // the grid, the block and the target
  size_t line = 0;                 // buffers come first
  for (SymbolId id = 0; std::cmp_less(id, frame.symbols.size()); ++id) {
    const ir::Symbol& symbol = frame.symbols[id];
    if (symbol.space != Space::Buffer) continue;
    if (program.regions.contains(id)) lines[line] = "buffer " + symbol.name + ": " + type_text(frame, symbol);
    ++line;
  }
  for (const Launch& launch : program.launches) lines.push_back(launch_text(program, launch));
  lines.push_back(target);
  return lines;
}

nlohmann::json to_json(const Program& program) {
  nlohmann::json document;
  document["frame"] = ir::to_json(program.frame);
  document["regions"] = program.regions;
  document["launches"] = nlohmann::json::array();
  for (const Launch& launch : program.launches) {
    nlohmann::json& entry = document["launches"].emplace_back();
    entry["kernel"] = launch.kernel;
    entry["buffers"] = launch.buffers;
    entry["values"] = nlohmann::json::array();
    for (const auto& [id, value] : launch.values)
      entry["values"].push_back(nlohmann::json::array({id, to_json(value)}));
    entry["span"] = {launch.span.file, launch.span.line, launch.span.column, launch.span.length};
  }
  return document;
}

Program program_from_json(const nlohmann::json& document) {
  const auto number = [](const nlohmann::json& json) {
    need(json.is_number_unsigned() && std::in_range<int>(json.get<uint64_t>()), "a number is not an integer in range");
    return json.get<int>();
  };
  Program program{.frame = ir::kernel_from_json(document.at("frame"))};
  for (const auto& pair : document.at("regions")) program.regions[number(pair.at(0))] = number(pair.at(1));
  for (const auto& entry : document.at("launches")) {
    Launch& launch = program.launches.emplace_back();
    launch.kernel = number(entry.at("kernel"));
    for (const auto& pair : entry.at("buffers")) launch.buffers[number(pair.at(0))] = number(pair.at(1));
    for (const auto& pair : entry.at("values")) launch.values[number(pair.at(0))] = ir::expr_from_json(pair.at(1));
    const nlohmann::json& span = entry.at("span");
    launch.span = {number(span.at(0)), number(span.at(1)), number(span.at(2)), number(span.at(3))};
  }
  need(to_json(program) == document, "the program is not in canonical form");
  return program;
}

}  // namespace kv::program
