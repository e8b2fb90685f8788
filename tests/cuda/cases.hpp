// The kernels whose emitted text is tested, with what they should compute.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "checker/safety/check.hpp"
#include "execute/run/prepare.hpp"

namespace kv::test {

struct Tensor {
  std::vector<int64_t> shape;
  std::vector<double> cells;

  // With fewer indices than dimensions, the last one runs through all the rest.
  double& operator()(int i) { return cells.at(i); }
  double& operator()(int i, int j) { return cells.at(i * (cells.size() / shape[0]) + j); }
  int rows() const { return static_cast<int>(shape[0]); }
  int columns() const { return static_cast<int>(cells.size() / shape[0]); }
};

// A launch in plain doubles. A reference turns the buffers' first contents into their last.
struct Model {
  std::map<std::string, Tensor> buffers;
  std::map<std::string, double> arguments;

  Tensor& operator[](const std::string& name) { return buffers.at(name); }
  int size(const std::string& name) const { return static_cast<int>(arguments.at(name)); }
};

struct Case {
  enum class Inputs {
    Random,
    Edges,  // X and Y hold every pair of their type's edge values, and results must equal the interpreter's exactly
  };

  std::string path;
  std::vector<std::string> launches;        // "M=37 K=19 N=45"
  std::function<void(Model&)> reference{};  // shares no code with the product; if empty, only the interpreter judges
  std::map<std::string, std::function<double(int)>> contents{};  // by element, in place of random ones
  std::string kernel{}, settings{};
  Inputs inputs = Inputs::Random;
  bool needs_rising_order = false;  // of the atomics, for the result to be the reference's; a GPU has no such order
  std::function<void(ir::Kernel&)> rewrite{};  // into a form that the language does not have, before the proof
};

inline constexpr int kEdgeValues = 20;

std::vector<Case> corpus_cases();
std::vector<Case> steered_cases();  // some of those, by their paths within the corpus
std::vector<Case> example_cases();
std::vector<Case> construct_cases();
std::vector<Case> pipeline_cases();  // up to sm_90a

// Shared by them.
void product(Model& model);
void transposition(Model& model);
void normalised_rows(Model& model);
// Query `row` of the head whose cells begin at `base`, over its first `keys` keys.
void attend(Model& model, int base, int row, int keys, int depth);

struct Emitted {
  Case test;
  checker::Accepted accepted;
  std::string symbol, source;
  bool is_pipeline = false;
};

// Every case, proved and emitted once. Those of pipeline_cases() are apart, as they compile for another target.
const std::vector<Emitted>& all_emitted();
const std::vector<Emitted>& emitted_pipelines();
const Emitted& emitted(const std::string& path, const std::string& kernel = "");
std::string joined_sources(const std::vector<Emitted>& kernels = all_emitted());

// One of the case's launches, with its contents.
run::Prepared prepared_launch(const Emitted& emitted, const std::string& arguments);

}  // namespace kv::test
