#include "expressions.hpp"

#include <fmt/format.h>

#include <array>
#include <map>

namespace kv::test {
namespace {

using Patterns = std::vector<std::string_view>;

// Signed arithmetic gets operands that are too narrow to overflow it.
// clang-format off
const std::map<char, Patterns> kOperations = {
    {'b', {"($i < $i)", "($i >= $s)", "($I < $I)", "($i <= $I)", "($l > $I)", "($L >= $l)", "($C == $c)", "($S != $C)",
           "($f < $f)", "($d >= $f)", "!($f <= $f)", "($f != $f)", "($f == $i)", "($b && $b)", "($b || $b)", "!$b",
           "($b != $b)", "($b && $b || $b)", "(($b || $b) && ($b || $b))", "(($i & 3) == 1)", "($I % 3 == 0)", "!$l"}},
    {'i', {"($s + $S)", "($c - $s)", "($s * $s)", "($C * $S + $c)", "($i / (($i & 15) + 1))", "($i % (-2 - $C))",
           "($s / ($s | 1))", "($i / 4)", "($i % 8)", "($i % 7)", "($i >> ($i & 31))", "($c >> 2)", "($C << ($I & 15))",
           "($i & $i)", "($i | $S)", "($i ^ $c)", "~$i", "~$C", "(-$s)", "($b + $b)", "(-$b)", "($b & $b)", "min($i, $i)",
           "max($i, $i)", "abs(+$s)", "__popc($I)", "__clz($i)", "__ffsll($l)", "(($i & 0xff00) | ($i & 0xff))",
           "($s * 4 / 2)", "(($s + 3) / 4 * 4)", "($i & -8)"}},
    {'I', {"($I + $I)", "($I - $i)", "($I * $I)", "($I / ($I | 1))", "($I % ($C + 1))", "($I / 8)", "($I % 32)",
           "($I << ($i & 31))", "($I >> ($L & 31))", "($I << 7 >> 7)", "($I << 5 | $I >> 27)", "($I & $I)", "($I | $c)",
           "($I ^ $I)", "~$I", "(-$I)", "min($I, $I)", "max($I, $I)", "(threadIdx.x - $C)", "(threadIdx.x * 4 + $b)",
           "(blockIdx.x * blockDim.x + $i)", "($I + 0xffffffffu)", "bits_of($f)"}},
    {'l', {"((long long)$i + $I)", "((long long)$c - $i)", "((long long)$i * $i)", "($l / ($S + 1))", "($l % (-2 - $C))",
           "($l / 16)", "($l >> ($i & 63))", "((long long)$S << ($I & 31))", "($l & $i)", "($l | $I)", "($l ^ $l)", "~$l",
           "(-(long long)$i)", "min($l, $l)"}},
    {'L', {"($L + $i)", "($L - $L)", "($L * $l)", "($L / ($L | 1))", "($L % 1000003)", "($L << ($i & 63))",
           "($L >> ($I & 63))", "($L >> 32)", "((unsigned long long)$I << 32 | $I)", "($L & $c)", "($L ^ $L)", "~$L",
           "(-$L)", "max($L, $L)"}},
    {'f', {"($f + $f)", "($f - $s)", "($f * $f)", "($f / $f)", "($f * $f + $f)", "(-$f)", "fabsf($f)", "sqrtf($f)",
           "floorf($f)", "fmaf($f, $f, $f)", "($f + $I)", "($f * 0.0f)", "($f + 0.0f)"}},
    {'d', {"($d + $f)", "($d - $l)", "($d * $d)", "($d / $i)", "(-$d)", "fabs($d)", "trunc($d)", "($f * 0.1)"}},
};

const std::map<char, Patterns> kLiterals = {
    {'b', {"true", "false"}},
    {'i', {"0", "1", "2", "7", "(-1)", "(-129)", "255", "65536", "2147483647", "(-2147483647 - 1)"}},
    {'I', {"0u", "1u", "5u", "0x80000000u", "0xfffffffeu", "2654435761u"}},
    {'l', {"3ll", "(-1ll)", "4294967296ll", "(-0x7fffffffffffffffll - 1)"}},
    {'L', {"0ull", "9ull", "0x8000000000000000ull", "0xfffffffffffffff1ull"}},
    {'f', {"0.0f", "(-0.0f)", "1.0f", "0.1f", "(-2.5f)", "1e30f"}},
    {'d', {"0.5", "(-3.0)", "1e-3", "16777217.0"}},
};
// clang-format on

std::string converted(const std::string& text, char from, char to) {
  if (from == to) return text;
  if (!is_real(from) || is_real(to) || to == 'b') return fmt::format("({}){}", spelling(to), text);
  const bool is_unsigned = std::isupper(to) != 0, is_narrow = kIntegerTypes.find(to) < kIntegerTypes.find('i');
  const int most = is_narrow ? 100 : 1'000'000'000;
  return fmt::format("({})clamped({}, {}, {})", spelling(to), text, is_unsigned ? 0 : -most, most);
}

}  // namespace

std::string spelling(char type) {
  constexpr std::array<const char*, kAllTypes.size()> kSpellings = {
      "bool",     "signed char", "unsigned char",      "short", "unsigned short", "int",
      "unsigned", "long long",   "unsigned long long", "float", "double"};
  return kSpellings.at(kAllTypes.find(type));
}

std::string Expressions::expanded(std::string_view pattern, int depth) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i)
    text += pattern[i] == '$' ? of(pattern[++i], depth) : std::string{pattern[i]};
  return text;
}

std::string Expressions::element(const Object& object, int depth) {
  if (object.length == 0) return object.text;
  const int form = depth < 0 ? 0 : below(6);
  if (form < 2) return fmt::format("{}[{}]", object.text, below(object.length));
  if (form == 2)
    return fmt::format("{}[{} % {}]", object.text, of(pick(std::string_view("CSIL")), depth), object.length);
  const std::string index = fmt::format("{} & {}", of(pick(kIntegerTypes), depth), object.length - 1);
  if (form == 3 && object.is_addressable) return fmt::format("(*({} + ({})))", object.text, index);
  return fmt::format("{}[{}]", object.text, index);
}

std::string Expressions::leaf(char type, int depth) {
  if (kLiterals.contains(type) && below(6) == 0) return std::string(pick(kLiterals.at(type)));
  Object object = pick(visible.objects);
  for (int tries = 0; tries < 2 && object.type != type; ++tries) object = pick(visible.objects);
  const std::string text = element(object, depth - 1);
  // A bit-field would be promoted to int.
  return object.is_addressable || object.type != type ? converted(text, object.type, type)
                                                      : fmt::format("({}){}", spelling(type), text);
}

std::string Expressions::of(char type, int depth) {
  const int form = depth <= 0 ? 0 : below(12);
  if (form < 2) return leaf(type, depth);
  if (form == 2) return expanded(fmt::format("($b ? ${0} : ${0})", type), depth - 1);
  if (form == 3 && !visible.functions.empty()) {
    const Callable function = pick(visible.functions);
    return converted(expanded(function.call, depth - 2), function.type, type);
  }
  if (form > 4 && kOperations.contains(type)) return expanded(pick(kOperations.at(type)), depth - 1);
  const char from = pick(std::string_view("biiIIlLfd"));
  return converted(of(from, depth - (form == 4 ? 1 : 0)), from, type);
}

}  // namespace kv::test
