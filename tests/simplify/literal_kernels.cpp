#include "literal_kernels.hpp"

#include <fmt/format.h>

#include <random>
#include <vector>

namespace kv::test {
namespace {

using fmt::format;
using Text = std::string;

bool is_signed_name(const Text& type) { return type[0] == 'i'; }
Text with_sign(const Text& type, char sign) { return sign + type.substr(1); }

// Each draw is a statement of its own, or in a braced list, so that a seed gives one kernel with any compiler.
class LiteralWriter {
 public:
  explicit LiteralWriter(uint64_t seed) : random_(seed) {}

  Text kernel() {
    Text contract = pick({"grid(1) block(1)", "grid(3) block(4)", "grid(ceil_div(n, 8)) block(8) requires n >= 0",
                          "grid((n + m - 1) / m) block(m) requires m > 0 && n + m - 1 <= 2147483647",
                          "grid(n / 32, m) block(32)", "grid(u) block(2, 2)", "grid(m) block(n)"});
    for (int i = below(4); i > 0; --i) {
      contract += "\n  requires " +
                  pick({"n >= 0", "m >= 1", "n <= 32768", "m <= 32768", "n * m <= 2147483647", "n % 4 == 0", "n == m",
                        "m == 4", "u == n", "u <= 65536", "n == 2 * m", "m < n", "w < 1099511627776", "n != 0"});
    }
    variables_ = {{"n", "i32"}, {"m", "i32"}, {"u", "u32"}, {"w", "u64"}};
    statements(4 + below(6), 0);
    return format(
        "kernel k(n: i32, m: i32, u: u32, w: u64, in X: i32[8], inout Y: u64[1024, 2])\n  {}\n{{\n"
        "let row = threadIdx.x + blockDim.x * threadIdx.y;\nvar fuel = 0;\nvar r: i32[4] = 1;\n{}}}\n",
        contract, text_);
  }

 private:
  struct Variable {
    Text name, type;
    bool is_mutable = false;
  };

  int below(int count) { return static_cast<int>(random_() % count); }
  Text pick(const std::vector<Text>& choices) { return choices[random_() % choices.size()]; }
  Text any_type() { return pick({"i32", "i32", "i32", "u32", "u32", "i64", "u64", "u8", "i16"}); }

  Text declare(const Text& type, const Text& value, bool is_mutable = false) {
    Text name = format("v{}", names_++);
    text_ += format("{} {}: {} = {};\n", is_mutable ? "var" : "let", name, type, value);
    variables_.push_back({name, type, is_mutable});
    return name;
  }

  // As C converts.
  static Text converted(const Text& value, const Text& from, const Text& to) {
    if (from == to) return value;
    return is_signed_name(to) ? format("bitcast<{}>({}({}))", to, with_sign(to, 'u'), value)
                              : format("{}({})", to, value);
  }

  Text constant(const Text& type) {
    if (below(10) > 0 || type == "u8")
      return format("{}({})", type, pick({"0", "1", "1", "2", "3", "4", "7", "8", "32"}));
    if (type == "i16") return format("i16({})", pick({"-1", "32767", "-32768"}));
    if (is_signed_name(type)) return format("{}({})", type, pick({"-1", "-4", "2147483647", "-2147483648", "65536"}));
    return format("{}({})", type, pick({"4294967295", "4294967292", "2147483648", "65535", "1073741824"}));
  }

  Text leaf(const Text& type) {
    const int kind = below(10);
    if (kind < 2) return constant(type);
    if (kind < 4) return converted(pick({"threadIdx.x", "blockIdx.x", "blockDim.x", "gridDim.x"}), "i32", type);
    const size_t recent = below(2) == 0 ? std::min<size_t>(variables_.size(), 3) : variables_.size();
    const Variable& variable = variables_[variables_.size() - 1 - random_() % recent];
    return variable.type == "bool" ? format("{}({})", type, variable.name)
                                   : converted(variable.name, variable.type, type);
  }

  Text number(const Text& type, int depth) {
    if (depth == 0) return leaf(type);
    const int kind = below(24);
    if (kind < 3) {
      const Text from = any_type();
      const Text operand = number(from, depth - 1);
      return below(8) == 0 ? format("{}({})", type, operand) : converted(operand, from, type);
    }
    const Text a = number(type, depth - 1);
    const Text b = below(3) == 0 ? constant(type) : number(type, below(depth));
    const Text small = pick({"1", "2", "4", "5", "7"});
    Text result;
    if (kind < 11) {
      result = format("{}({}, {})", pick({"wrapping_add", "wrapping_add", "wrapping_sub", "wrapping_mul"}), a, b);
    } else if (kind < 16) {
      result = format("({} {} {})", a, pick({"+", "+", "+", "-", "*", "&", "|", "^"}), b);
    } else if (kind < 19) {
      result = format("({} {} {})", a, pick({"/", "%", ">>", "<<", "&", "*"}), small);
    } else if (kind == 19) {
      result = below(2) == 0 ? format("({} {} {})", a, pick({"/", "%", ">>", "<<"}), b)
                             : format("(({} * {} + {} * 4) / {})", a, small, b, small);
    } else if (kind == 20) {
      result = below(3) == 0 ? format("{}({})", pick({"~", "-", "abs"}), a)
                             : format("{}({}, {})", pick({"min", "max"}), a, b);
    } else if (kind == 21) {
      const Text test = below(2) == 0 ? condition(depth - 1) : format("{} {} {}", a, pick({"<", "<=", ">"}), b);
      result = format("({} ? {} : {})", test, a, b);
    } else {
      const Text array = pick({"X", "r"});
      result = converted(format("{}[{}]", array, index(a)), "i32", type);
    }
    return below(3) == 0 ? declare(type, result) : result;
  }

  Text index(const Text& value) { return format("{} {}", value, pick({"& 3", "& 3", "& 3", "& 0", "% 4", "& 4"})); }

  Text condition(int depth) {
    const int kind = depth == 0 ? 9 : below(10);
    if (kind < 2) {
      const std::vector<Text> parts = {condition(depth - 1), pick({"&&", "||"}), condition(depth - 1)};
      return format("({} {} {})", parts[0], parts[1], parts[2]);
    }
    if (kind == 2) return "!" + condition(depth - 1);
    if (kind == 3) return flag(depth - 1);
    const Text type = any_type();
    const std::vector<Text> parts = {number(type, depth), pick({"<", "<", "<=", ">", ">=", "==", "!="}), leaf(type)};
    return format("({} {} {})", parts[0], parts[1], parts[2]);
  }

  // What `&&`, `||` or a jump is lifted to.
  Text flag(int depth) {
    Text name = declare("bool", pick({"true", "false"}), true);
    const Text test = condition(depth);
    const size_t outer = variables_.size();
    text_ += format("if {} {{{}\n", test, pick({"", "} else {"}));
    if (below(2) == 0) observe();
    const Text value = below(2) == 0 ? condition(depth) : pick({"true", "false"});
    text_ += format("{} = {};\n}}\n", name, value);
    variables_.resize(outer);
    return name;
  }

  void observe() {
    const Text value = number(any_type(), below(3));
    text_ += format("Y[row, {0}] = Y[row, {0}] * 31 + u64({1});\n", below(2), value);
  }

  void assign() {
    const Variable variable = variables_[random_() % variables_.size()];
    const Text value = variable.type == "bool" ? condition(1) : number(variable.type, below(3));
    if (variable.is_mutable) {
      text_ += format("{} = {};\n", variable.name, value);
    } else if (variable.type == "i32") {
      text_ += format("r[{}] = {};\n", index(leaf("i32")), value);
    }
  }

  void scope(int depth, bool may_jump) {
    const size_t outer = variables_.size();
    statements(below(3), depth + 1);
    if (may_jump && below(4) == 0)
      text_ += loops_ > 0 ? pick({"break;\n", "break;\n", "continue;\n", "return;\n"}) : "return;\n";
    variables_.resize(outer);
  }

  Text stepped(const Text& name, const Text& type, bool falls) {
    const Text step = below(2) == 0 ? pick({"1", "1", "2", "4"}) : leaf(type);
    if (below(6) == 0)
      return format("{} {}", name, falls ? pick({"/ 2", ">> 1"}) : pick({"* 2", "<< 1", "^ 1", "% 3 + 1"}));
    if (below(2) == 0) return format("{} {} {}", name, falls ? "-" : "+", step);
    return format("wrapping_{}({}, {})", falls ? "sub" : "add", name, step);
  }

  void loop(int depth) {
    const Text type = any_type(), other_type = any_type();
    const bool falls = below(4) == 0;
    const Text other = declare(other_type, leaf(other_type), true);
    const Text end = falls || below(3) == 0 ? constant(type) : number(type, below(2));
    const Text counter = declare(type, number(type, below(2)), true);
    variables_.back().is_mutable = below(8) == 0;
    const Text relation = falls ? pick({">", ">=", "!="}) : pick({"<", "<", "<", "<=", "!="});
    const Text test = format("{} {} {}", below(8) == 0 ? format("({} + 1)", counter) : counter, relation, end);
    const size_t outer = variables_.size();
    const bool tests_first = below(6) > 0;
    const Text exit = format("if {} {{}} else {{ {}break; }}\n", test, pick({"", "", "", other + " = 3; "}));
    text_ += "while true {\n" + (tests_first ? exit : "");
    text_ += format("fuel = fuel + 1; if fuel > 24 {{ {}; }}\n", pick({"return", "break"}));
    ++loops_;
    scope(depth, false);
    observe();
    --loops_;
    variables_.resize(outer);
    const Text next = declare(type, stepped(counter, type, falls));
    const Text other_next = declare(other_type, stepped(other, other_type, below(4) == 0));
    text_ += format("{}{} = {};\n{} = {};\n}}\n", tests_first ? "" : exit, counter, next, other, other_next);
    variables_.resize(outer);
  }

  void statements(int count, int depth) {
    for (; count > 0; --count) {
      const int kind = below(depth < 3 ? 20 : 12);
      if (kind < 4) {
        const Text type = any_type();
        const Text value = number(type, 1 + below(3));
        declare(type, value, below(2) == 0);
      } else if (kind < 7) {
        assign();
      } else if (kind < 11) {
        observe();
      } else if (kind == 11) {
        if (below(3) == 0) text_ += format("assert {};\n", declare("bool", condition(1)));
      } else if (kind < 17) {
        const Text test = condition(2);
        text_ += format("if {} {{\n", test);
        scope(depth, true);
        text_ += "} else {\n";
        if (below(2) == 0) scope(depth, true);
        text_ += "}\n";
      } else {
        loop(depth);
      }
    }
  }

  std::mt19937_64 random_;
  Text text_;
  std::vector<Variable> variables_;
  int names_ = 0, loops_ = 0;
};

}  // namespace

std::string literal_kernel(uint64_t seed) { return LiteralWriter(seed).kernel(); }

}  // namespace kv::test
