// Any bytes give errors with a place in the file, or valid IR.
#include "language/frontend/frontend.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <random>

#include "checker/ir/validate.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

bool in_word(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_' || byte == '.'; }

struct Piece {
  size_t start = 0, length = 0;
};

template <class Predicate>
Piece piece_around(const std::string& text, size_t position, Predicate belongs) {
  size_t start = position, end = position;
  while (start > 0 && belongs(text[start - 1])) --start;
  while (end < text.size() && belongs(text[end])) ++end;
  return {start, end - start};
}

}  // namespace

// Changing bytes seldom gets past the parser, so most mutations swap whole words and lines.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  static const std::vector<std::string> words = {"0",
                                                 "1",
                                                 "-1",
                                                 "4",
                                                 "2147483647",
                                                 "(1 << 40)",
                                                 "0.5",
                                                 "inf",
                                                 "true",
                                                 "false",
                                                 "bool",
                                                 "u8",
                                                 "i8",
                                                 "u32",
                                                 "i64",
                                                 "u64",
                                                 "f16",
                                                 "f64",
                                                 "~1",
                                                 "i64(1)",
                                                 "u8(3)",
                                                 "ballot",
                                                 "popc",
                                                 "isnan",
                                                 "old",
                                                 "abs",
                                                 "ceil_div",
                                                 "bitcast",
                                                 "let",
                                                 "var",
                                                 "const",
                                                 "while",
                                                 "if",
                                                 "assert",
                                                 "return",
                                                 "inout",
                                                 "in",
                                                 "out",
                                                 "break",
                                                 "continue",
                                                 "shuffle",
                                                 "ensures",
                                                 "threadIdx.x",
                                                 "blockDim.y",
                                                 "(1 << threadIdx.x)",
                                                 "(threadIdx.x > 0 ? 1 : 2)",
                                                 "(forall q in 0..2: q > 0)",
                                                 "wrapping_add",
                                                 "atomic_exch"};
  std::mt19937 random(seed);
  if (size == 0 || random() % 6 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::string text(data, data + size);
  const auto word = [&] { return piece_around(text, random() % size, in_word); };
  const auto line = [&] { return piece_around(text, random() % size, [](char byte) { return byte != '\n'; }); };
  const auto copy = [&](const Piece& piece) { return text.substr(piece.start, piece.length); };
  const unsigned choice = random() % 5;
  Piece target = choice < 3 ? word() : line();
  for (int tries = 0; tries < 8 && target.length == 0; ++tries) target = word();
  const std::string& fixed = words[random() % words.size()];
  const std::string replacement = choice == 0   ? fixed
                                  : choice == 1 ? copy(word())
                                  : choice == 2 ? fixed + "(" + copy(target) + ")"
                                  : choice == 3 ? copy(line()) + "\n" + copy(target)
                                                : "";
  text.replace(target.start, target.length, replacement);
  text.resize(std::min(text.size(), max_size));
  std::ranges::copy(text, data);
  return text.size();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string bytes(data, data + size);
  if (bytes.find("import") != std::string::npos) return 0;  // it would read this machine's files
  const kv::frontend::Compilation compiled = kv::frontend::compile("fuzz.kv", std::move(bytes), {.describe = true});
  for (const kv::InputError& error : compiled.errors) {
    const int width = kv::code_points(compiled.sources.at(error.span.file).line(error.span.line));
    if (error.message.empty() || error.span.length < 0 || error.span.column > width + 1) std::abort();
  }
  for (const kv::ir::Kernel& kernel : compiled.kernels) kv::ir::validate(kernel);
  return 0;
}
