#include "kernels/generator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <random>
#include <utility>
#include <vector>

namespace kv::test {
namespace {

using Text = std::string;

// An i32 expression and bounds on its value.
struct Number {
  Text text;
  int64_t low = 0, high = 0;
  bool uniform = true;  // in a block
};

struct Context {
  bool uniform = true;                      // all threads of the block get here together
  bool in_loop = false, may_leave = false;  // `may_leave`: threads may leave the loop one by one
  int depth = 0;
  std::vector<Number> numbers;
};

const std::map<char, Text> kParameters = {{'X', "in X: f32[N]"},        {'I', "in I: i32[N]"},
                                          {'J', "in J: i32[N]"},        {'P', "in P: f32[M, N]"},
                                          {'A', "in A: f16[M, N]"},     {'Y', "inout Y: f32[N]"},
                                          {'F', "inout F: f32[M * N]"}, {'V', "inout V: f32[M, N] stride(pitch, 1)"},
                                          {'H', "inout H: i32[4]"},     {'Z', "out Z: f32[N]"}};

// In a template, $T is the number of threads and `right|wrong|wrong` is a choice that may slip.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {
    slips_ = pick<int>({0, 0, 3, 6, 12, 25});
    threads_ = pick<int>({1, 2, 4, 4, 8, 8, 32, 32, 64, 64, 40});
    covers_ = chance(70);
  }

  Text kernel() {
    Context context{.numbers = {{"t", 0, threads_ - 1, false}, {"n", 0, 6}}};
    Text body = statements(context, 1 + below(3));
    body += each_element(chance(70) ? "Z[$i] = acc;" : "Y[$i] += acc;");
    const bool square = threads_ % 2 == 0 && chance(20);
    Text clauses = expand("  requires N <= `1 << 20|1 << 30` && `0|-1` <= n && n <= 6\n");
    if (body.find('M') != Text::npos) clauses += expand("  requires M <= `1000|1 << 20`\n");
    std::vector<Text> parameters = {"n: i32"};
    for (const auto& [name, declaration] : kParameters) {
      if (body.find(Text{name, '['}) != Text::npos) parameters.push_back(declaration);
    }
    if (body.find("J[") != Text::npos)
      clauses += expand("  requires forall j in `0|1`..N: 0 <= J[j] && J[j] `<|<=` N\n");
    if (body.find("V[") != Text::npos) {
      parameters.emplace_back("pitch: i32");
      clauses += expand("  requires pitch >= `N|N - 1|0`\n");
    }
    if (body.find('M') != Text::npos && body.find("P[") == Text::npos) parameters.push_back(kParameters.at('P'));
    if (multiple_ > 1) clauses += expand(fmt::format("  requires N % `{}|{}` == 0\n", multiple_, multiple_ / 2));
    const Text grid =
        covers_ ? "`ceil_div(N, $T)|N / $T|N / $T + 1`" : pick<Text>({"1", "2", "3", "min(ceil_div(N, $T), 4)"});
    return fmt::format(
        "kernel generated({})\n{}  grid({})\n  block({})\n{{\nlet t = {};\n{}var acc: f32 = 0.0;\n{}{}}}\n",
        fmt::join(parameters, ", "), clauses, expand(grid),
        square ? fmt::format("2, {}", threads_ / 2) : std::to_string(threads_),
        square ? "threadIdx.y * 2 + threadIdx.x" : "threadIdx.x", expand("let g = blockIdx.x * $T + t;\n"), hoisted_,
        body);
  }

 private:
  int below(int64_t end) { return static_cast<int>(random_() % end); }
  bool chance(int percent) { return below(100) < percent; }
  bool slip() { return chance(slips_); }
  template <class Item>
  Item pick(const std::vector<Item>& items) {
    return items[below(std::ssize(items))];
  }

  static Text with(Text text, const Text& name, const Text& value) {
    for (size_t at = text.find(name); at != Text::npos; at = text.find(name, at + value.size()))
      text.replace(at, name.size(), value);
    return text;
  }

  // Fills in $T, and decides each choice.
  Text expand(Text text) {
    text = with(text, "$T", std::to_string(threads_));
    for (size_t open = text.find('`'); open != Text::npos; open = text.find('`')) {
      const size_t close = text.find('`', open + 1);
      std::vector<Text> options(1);
      for (const char letter : text.substr(open + 1, close - open - 1)) {
        if (letter == '|') options.emplace_back();
        if (letter != '|') options.back() += letter;
      }
      text.replace(open, close + 1 - open, options[slip() ? 1 + below(std::ssize(options) - 1) : 0]);
    }
    return text;
  }

  Text fresh(const char* stem) { return stem + std::to_string(names_++); }

  // Random draws are made one statement at a time, because C++ leaves the order of arguments open.
  Number number(const Context& context, bool uniform, int depth = 2) {
    if (depth == 0 || chance(25)) {
      const int constant = below(12) - 3;
      Number chosen = pick(context.numbers);
      if (chance(20) || (uniform && !chosen.uniform))
        return {fmt::format("(n * 0 + {})", constant), constant, constant};
      return chosen;
    }
    const Number a = number(context, uniform, depth - 1);
    const Number b = number(context, uniform, depth - 1);
    const int64_t c = 1 + below(7), shift = below(4), mask = (int64_t{2} << shift) - 1;
    const auto both = [&](const char* form, int64_t low, int64_t high) {
      return Number{fmt::format(fmt::runtime(form), a.text, b.text), low, high, a.uniform && b.uniform};
    };
    const auto one = [&](const char* form, int64_t operand, int64_t low, int64_t high) {
      return Number{fmt::format(fmt::runtime(form), a.text, operand), low, high, a.uniform};
    };
    const auto [least, most] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    const int64_t reach = std::max(-a.low, a.high);
    switch (below(14)) {
      case 0: return both("({} + {})", a.low + b.low, a.high + b.high);
      case 1: return both("({} - {})", a.low - b.high, a.high - b.low);
      case 2: return reach < 1000 && b.high < 1000 ? both("({} * {})", least, most) : a;
      case 3: return both("min({}, {})", std::min(a.low, b.low), std::min(a.high, b.high));
      case 4: return both("max({}, {})", std::max(a.low, b.low), std::max(a.high, b.high));
      case 5: return one("({} / {})", c, a.low / c, a.high / c);
      case 6: return one("({} % {})", c, a.low < 0 && !slip() ? 1 - c : 0, c - 1);
      case 7: return one("({} >> {})", shift, a.low >> shift, a.high >> shift);
      case 8: return one("({} & {})", mask, 0, mask);
      case 9: return one("({} ^ {})", mask, a.low & ~mask, a.high | mask);
      case 10: return one("i32(u32({}) % {})", c, 0, c - 1);
      case 11: return one("ceil_div({}, {})", c, a.low / c, (a.high + c - 1) / c + (a.high < 0 ? 1 : 0));
      case 12:
        return b.low > 0 || (slip() && b.high > b.low) ? both("({} / {})", -reach, reach)
                                                       : one("(abs({}) << {})", shift, 0, reach << shift);
      default: return both("({0} < {1} ? {1} : {0} - 1)", std::min(a.low - 1, b.low), std::max(a.high - 1, b.high));
    }
  }

  // An expression in 0..extent.
  Text index(const Context& context, int64_t extent, bool uniform = false) {
    const Number value = number(context, uniform);
    if ((value.low >= 0 && value.high < extent) || slip()) return value.text;
    if (value.low >= 0 || slip()) return fmt::format("{} % {}", value.text, extent + (slip() ? 1 : 0));
    return fmt::format("min(max({}, 0), {})", value.text, extent - (slip() ? 0 : 1));
  }

  Text condition(const Context& context, bool uniform) {
    uniform = uniform && !slip();
    const Number a = number(context, uniform, 1);
    const Number b = number(context, uniform, 1);
    const Text relation = pick<Text>({" < ", " == ", " != ", " >= "});
    switch (below(8)) {
      case 0: return uniform ? "I[0] > " + b.text : "g < N && I[g] > " + b.text;
      case 1: return uniform ? "X[N - 1] < 0.5" : "acc > 0.0";
      case 2: return (uniform ? "blockIdx.x" : "g") + relation + (chance(50) ? "N" : b.text);
      case 3: return a.text + " % 2 == 0";
      default: return a.text + relation + b.text;
    }
  }

  Text barrier(const Context& context) {
    if (!slip()) return chance(5) ? "if n > 2 { sync; } else { sync; }\n" : "sync;\n";
    const Text guard = condition(context, true);
    return pick<Text>({"", "", "warp_sync;\n", "if " + guard + " { sync; }\n", "for again in 0..n { sync; }\n"});
  }

  // Runs `action` once for each $i in 0..N.
  Text each_element(Text action) {
    action = expand(action);
    if (covers_ && chance(70)) return expand("if g `<|<=|+ 1 <` N { " + with(action, "$i", "`g|t|g / 2`") + " }\n");
    const Text i = fresh("e"), body = with(action, "$i", i), stride = "`gridDim.x * $T|$T|gridDim.x * $T + 1`";
    if (chance(70)) return expand(fmt::format("for {} in `g|t|g + 1`..N step {} {{ {} }}\n", i, stride, body));
    return expand(fmt::format("var {0} = g;\nwhile {0} `<|<=` N {{ {1} {0} += {2}; }}\n", i, body, stride));
  }

  Text statements(Context context, int count) {
    ++context.depth;
    Text text;
    for (int i = 0; i < count; ++i) text += statement(context);
    return text;
  }

  Text statement(Context& context) {
    const int kind = below(context.depth > 3 ? 60 : 100);
    if (kind >= 75) return loop(context);
    if (kind >= 60) return branch(context);
    if (kind < 12 && context.in_loop) return exit(context);
    if (kind < 26 || !(context.uniform || slip())) return solitary(context);
    if (kind < 34 && threads_ % 32 == 0) return by_warp(context);
    if (kind < 42 && threads_ >= 32) return by_lanes(context);
    if (kind >= 56) return in_series(context);
    if (kind >= 52 && !std::exchange(has_dynamic_slot_, true)) return sized_at_launch(context);
    return cooperative(context);
  }

  Text branch(Context context) {
    const bool uniform = chance(60);
    Text text = "if " + condition(context, uniform) + " {\n";
    context.uniform = context.uniform && uniform;
    text += statements(context, 1 + below(2));
    if (chance(40)) text += "} else {\n" + statements(context, 1);
    return text + "}\n";
  }

  Text exit(const Context& context) {
    if (!context.uniform && !context.may_leave && !slip()) return "acc += 1.0;\n";
    const Text guard = condition(context, !context.may_leave);
    return "if " + guard + " { " + (slip() ? "return" : pick<Text>({"break", "continue"})) + "; }\n";
  }

  Text loop(Context context) {
    context.may_leave = chance(30);
    context.uniform = context.uniform && !context.may_leave;
    context.in_loop = true;
    const Text k = fresh("k");
    const Number start = number(context, !context.may_leave, 0);
    const int form = below(6), step = 1 + below(3);
    const Text end = pick<Text>({"n", "n", "3", "min(N, 6)", "min(I[0], 6)"});
    Text head = fmt::format("for {} in {}..{} step {} {{\n", k, start.text, end, step);
    Number counter{k, std::min<int64_t>(start.low, 5), 5, start.uniform && !context.may_leave};
    if (form == 0) {
      head = fmt::format("var {0} = 0;\nwhile {0} < {1} {{\n{0} += {2};\n", k, end, step);
      counter = {k, 1, 5 + step, !context.may_leave};
    } else if (form == 1) {
      head = fmt::format("var {0} = n;\nwhile {0} > 0 {{\n{0} /= 2;\n", k);
      counter = {k, 0, 3, !context.may_leave};
    } else if (form < 4) {
      head = fmt::format("for {} in 0..{} {{\n", k, end);
      counter = {k, 0, 5, !context.may_leave};
    }
    context.numbers.insert(context.numbers.end(), 2, counter);
    return head + statements(context, 1 + below(3)) + "}\n";
  }

  // Fills in a template's $s (a fresh name), $r (an index below `extent`), $u (one that the block agrees on) and $B.
  Text instance(Text text, const Context& context, int64_t extent) {
    text = with(text, "$s", fresh("s"));
    for (const char* hole : {"$r", "$u", "$B", "$S"}) {
      for (size_t at = text.find(hole); at != Text::npos; at = text.find(hole)) {
        Context inner = context;
        inner.in_loop = inner.in_loop && slip();
        text.replace(at, 2,
                     hole[1] == 'B'   ? barrier(context)
                     : hole[1] == 'S' ? (chance(25) && context.depth < 3 ? statements(inner, 1) : "")
                                      : index(context, extent, hole[1] == 'u'));
      }
    }
    // The slot may as well last for the whole kernel, or end early.
    if (text.starts_with("shared ")) {
      const size_t end = text.find('\n') + 1;
      if (chance(30)) {
        hoisted_ += expand(text.substr(0, end));
        text.erase(0, end);
      } else if (chance(40)) {
        text += "free " + text.substr(7, text.find(':') - 7) + ";\n";
      }
    }
    return expand(text);
  }

  Text solitary(Context& context) {
    const Number value = number(context, false, 3);
    const Text name = fresh("v");
    switch (below(13)) {
      case 0:
      case 1:
        context.numbers.push_back({name, value.low, value.high, value.uniform && context.uniform});
        return fmt::format("let {} = {};\n", name, value.text);
      case 2:
      case 3:
        return expand(fmt::format("let {0} = {1};\nassert {2} `<=|<` {0} && {0} `<=|<` {3};\n", name, value.text,
                                  value.low, value.high));
      case 4:
        return each_element(pick<Text>({"Y[$i] += X[N - `1|0` - $i];", "acc += X[`J|I`[$i]];", "acc += Y[`$i|0`];"}));
      case 5: return each_element("for r in 0..M { F[r * `N|M|(N - 1)` + $i] += 1.0; }");
      case 6: return each_element("for r in 0..`M|N` { V[r, $i] = P[r, $i]; }");
      case 7: return instance("var $s: f32[4] = 1.0;\n$s[$r] = acc;\nacc += $s[$r];\n", context, 4);
      case 8: return instance("`atomic_add(H[$r], 1)|H[0] += 1|acc += f32(H[1])`;\n", context, 4);
      case 9:
        return instance("let $s = atomic_max(H[$r], t);\nif `0|-1` <= $s && $s < N { acc += X[$s]; }\n", context, 4);
      case 10:
        multiple_ = std::max(multiple_, 4);
        return instance("if g * 4 + `3|0` < N { let $s = P[M - 1, g * `4|2` +: 4]; acc += $s[$r]; }\n", context, 4);
      case 11:
        return instance("if blockIdx.x < 4 { atomic_add(H[`blockIdx.x|0|blockIdx.x / 2`], 1, scope = block); }\n",
                        context, 4);
      default: return instance("let $s = g - $r;\nacc += `$s >= 0|true` && $s < N ? X[$s] : 0.0;\n", context, 3);
    }
  }

  Text cooperative(const Context& context) {
    const Text owner = pick<Text>({"t", "$T - 1 - t", "(t + 1) % $T", "(t + n) % $T"});
    // clang-format off
    const std::vector<Text> idioms = {
        "shared $s: f32[$T];\n$s[" + owner + "] = acc;\n$S$Bacc += $s[$r];\n$S$B",
        "shared $s: f32[$T];\n$s[`t|t / 2|$r`] = acc;\n$Bacc += $s[$r];\n$B",
        "shared $s: f32[$T + 2];\nfor j in t..$T + `2|1` step $T { $s[j] = 1.0; }\n$Bacc += $s[t + `2|3`] + $s[$r];\n$B",
        "shared $s: f32[$T];\nif t `==|>=|>` 0 { for j in 0..$T { $s[j] = acc; } }\n$Bacc += $s[$r];\n$B",
        "shared $s: f32[2, $T];\nload $s from P[0, blockIdx.x * $T] `else 0.0|`;\n$B{ let w = materialize $s; acc += w[1, $r]; }\n$B",
        "shared $s: f32[2, $T];\nfor j in 0..n {\n$s[j % `2|1`, t] = acc;\n$Bacc += $s[`j|(j + 1)` % 2, $r];\n}\n$B",
        "shared $s: f32[$T];\n$s[t] = acc;\n$Bvar $sw = $T / 2;\nwhile $sw > 0 {\nif t `<|<=` $sw { $s[t] += $s[t + $sw]; }\n$B$sw /= 2;\n}\nacc += $s[0];\n$B",
        "shared $s: i32[$T];\n`$s[t] = 0;|`\n$Batomic_add($s[$r], 1);\n$Bacc += f32($s[$r]);\n$B",
        "shared $s: i32[1];\nif t == 0 { $s[0] = n; }\n$Bif $s[0] > `2|t` { acc += 1.0; }\n$B",
        "shared $s: f32[$T * 4];\nvar $sv: f32[4] = acc;\n$s[t * `4|2` +: 4] = $sv;\n$Bacc += $s[$r + 2];\n$B",
        "shared $s: f32[$T];\ncopy_async $s[t +: 1] from X[g +: 1] `else 0.0|`;\n`commit;|`\nwait `0|1`;\n$Bacc += $s[$r];\n$B",
        "shared $s: f32[$T * 2];\ncopy_async $s[t * 2 +: 2] from X[g * 2 - `2|1` +: 2] else 0.0;\ncommit;\n`wait 0;|`\nacc += $s[`t * 2|0` + 1];\n$B",
        "shared $s: f32[2, $T];\ncopy_async $s[0, t +: 1] from X[t +: 1] else 0.0;\ncommit;\nfor j in 0..n {\ncopy_async $s[(j + `1|2`) % 2, t +: 1] from X[j + t +: 1] else 0.0;\n`commit;|if j > 0 { commit; }`\nwait `1|2`;\n$Bacc += $s[j % 2, $r];\n$B}\nwait `0|1`;\n$B",
        "shared $s: f32[$T * 2];\ncopy_async $s[t * 2 +: 2] from X[g * `2|1` +: 2], bytes = `4|5` * max(`0|-1|1`, min(2, N - g * 2));\ncommit;\n`wait 0;|`\n$Bacc += $s[$r];\n$B",
        "shared $s: f32[$T * 2];\ncopy_async $s[t * 2 +: 2] from Y[g * 2 +: 2], bytes = g * 2 + 1 < N ? min(n, `4|5`) : 0;\nif g * 2 + 1 < N { Y[g * 2 + `1|0`] = acc; }\ncommit;\nwait 0;\n$B",
        "shared $s: f32[$T];\n$s[t] = acc;\nif `sync_any|any`(acc > 0.0) { acc += $s[$r]; $B}\n$B",
        "var $s: f32[$T + `1|0`] = 1.0;\nacc += $s[sync_count(t `<|>=` n)];\nif `sync_all|`(t < n) { sync; }\n",
        "shared $s: f32[$T];\nif g < N { copy_async $s[t +: 1] from Y[g +: 1]; }\ncommit;\n`wait 0;|`\nif g < N { Y[g] = acc; }\nwait 0;\n$B"};
    // clang-format on
    return instance(pick(idioms), context, threads_);
  }

  Text sized_at_launch(const Context& context) {
    // clang-format off
    const std::vector<Text> idioms = {
        "shared $s: f32[$T + n];\nfor j in t..$T + `n|1|n + 1` step $T { $s[j] = acc; }\n$Bacc += $s[t + n] + $s[$r];\n$B",
        "shared $s: f32[`n|n - 1`, $T];\nfor j in `0|1`..n { $s[j, t] = acc; }\n$B{ let w = materialize $s; if n `>|>=` 0 { acc += w[0, $r]; } }\n$B",
        "shared $s: f32[min(N, `40000|50000`)];\nload $s from X[`0|1`];\n$Bif t `<|<=` N { acc += $s[t]; }\n$B"};
    // clang-format on
    return instance(pick(idioms), context, threads_);
  }

  Text by_warp(const Context& context) {
    const Text warps = std::to_string(threads_ / 32);
    const Text fragments =
        "var $sa: fragment<a, 16, 16, 16, f16, row_major> = 0.0;\nvar $sb: fragment<b, 16, 16, 16, f16, col_major> = "
        "0.0;\n"
        "var $sc: fragment<acc, 16, 16, 16, f32> = 0.0;\n";
    // clang-format off
    const std::vector<Text> idioms = {
        "acc += shuffle_xor(acc, $r);\n",
        "if t `< 32|< 16|% 2 == 0` { acc += shuffle_down(acc, $u); }\n",
        "if `any(acc > 0.0)|acc > 0.0` { acc += shuffle(acc, `31|32`); }\n",
        "let $s = shuffle(t, 0);\nif $s < N { acc += X[`$s|t`]; }\nif ballot(t < n) == 0 { acc += 1.0; }\n",
        "shared $s: f32[$T];\n$s[t] = acc;\n`warp_sync;|acc += shuffle(acc, 0);`\nacc += $s[`t / 32 * 32|0` + $r];\n$B",
        "shared $s: f16[16, `24|20`];\nload $s from A[0, 0] else 0.0;\n$B" + fragments +
            "load_fragment($sa, $s[`0|1`, `0|8|t / 16 * 16`]);\nload_fragment($sb, $s[0, 0]);\nmma($sc, $sa, $sb);\n$B",
        "shared $s: f32[16 * " + warps + ", 16];\n" + fragments +
            "store_fragment($s[`t / 32 * 16|0`, 0], $sc, row_major);\n`warp_sync;|`\nacc += $s[`t / 32 * 16|0` + t % 16, 3];\n$B",
        "shared $s: f32[16 * 40];\n" + fragments +
            "store_fragment($s[t / 32 * `16|8`], $sc, row_major, pitch = `40|24|42|40 - t / 32 * 8`);\n$Bacc += $s[t % 16 * 40 + `15|32`];\nload_fragment($sc, $s[`0|24`], col_major, pitch = `40|32`);\n$B",
        fragments + "if M >= `16|15` && N % `16|8` == 0 && g / 32 * 16 < N { store_fragment(F[g / 32 * 16], $sc, row_major, pitch = `N|16`); }\n",
        "var $sc: fragment<acc, 16, 16, 16, i32> = n;\nvar $s: i32[8] = 0;\n$s = $sc;\n$s[1] = t;\n$sc = $s;\nif `0 <= $s[7] && $s[7] < N|$s[1] < N` { acc += X[$s[7]]; }\n",
        fragments + "if M >= `16|15` && N >= 32 && N % `8|4` == 0 { load_fragment($sa, A[0, `16|8`]); }\n",
        "shared $s: f16[16, 16];\nload $s from A[0, 0] else 0.0;\n$Bvar $sa: f16[8] = 0.0;\nvar $sb: f16[4] = 0.0;\nvar $sc: f32[4] = 0.0;\nldmatrix($sa, $s[t % `16|32`, (t / 16 % 2 ^ t % 2) * `8|4` +: 8]);\nmma($sc, $sa, $sb);\nacc += $sc[0];\n$B"};
    // clang-format on
    return instance(pick(idioms), context, 32);
  }

  // Parts of a warp, which may be a partial one.
  Text by_lanes(const Context& context) {
    const Text width = pick<Text>({"2", "4", "8"});
    const Text slot = "shared $s: f32[$T];\n$s[t] = acc;\n";
    // clang-format off
    const std::vector<Text> idioms = {
        slot + "warp_sync(width = `$W|1`);\nacc += $s[t ^ `1|$W`];\n$B",
        slot + "if t % 32 < `8|9|7` { warp_sync(mask = `0xff|0xfe|0x1ff`); acc += $s[t ^ `7|8`]; }\n$B",
        slot + "warp_sync(mask = t % 2 == `0|1` ? 0x55555555 : `0xaaaaaaaa|0xffffffff`);\nacc += $s[t ^ `2|1`];\n$B",
        slot + "warp_sync(mask = u32(`15|7|31`) << (t % 32 / 4 * 4));\nacc += $s[t / `4 * 4|8 * 8`];\n$B",
        slot + "`warp_sync(width = 2);|`\nif t % 2 == 0 && t % 32 < 4 { warp_sync(mask = `5|1`); }\n`warp_sync(width = 2);|`\nif t % 32 < `4|5` { acc += $s[t ^ 3]; }\n$B",
        "if t / `$W|3` % 2 == 0 { acc += shuffle_xor(acc, `1|$W`, width = $W); }\n",
        "if `any(acc > 0.0, width = $W)|acc > 0.0|any(t % 2 == n, width = 1)` { acc += shuffle_down(acc, $r, width = $W); }\n",
        "let $s = shuffle_up(t, $r, width = $W);\nassert $s / $W == t / $W && $s `<=|<` t;\n",
        "let $s = ballot(g `<|<=` N, mask = 0xffffffff);\nif g < N { acc += `shuffle(acc, 0|shuffle_down(acc, 1`, mask = $s); }\n",
        "let $s = ballot(t % 3 == `0|1`, width = 8);\nif t % 3 == 0 && all(acc > 0.0, mask = $s) { acc += 1.0; }\n",
        "acc += shuffle_xor(acc, `7|8`, width = 16, mask = `0xffffffff|0xffff`);\n"};
    // clang-format on
    return instance(with(pick(idioms), "$W", width), context, 32);
  }

  // Accesses of one shape. The loops write an integer array, and so are unrolled.
  Text in_series(const Context& context) {
    const Text slot = "shared $s: f32[$T * 9];\nvar $sr: i32[1] = 0;\n";
    // clang-format off
    const std::vector<Text> idioms = {
        slot + "for j in 0..`9|8` { $sr[0] = j; $s[t * `9|8` + j] = acc; }\n$Bacc += $s[$r];\n$B",
        slot + "for j in `0|1`..9 { $sr[0] = j; $s[j * $T + t] = acc; }\n$Bfor j in 0..9 { $sr[0] = j; $s[j * $T + `t|0`] += 1.0; }\n$B",
        slot + "for j in 0..9 { $sr[0] = j; if n == j `&& t == 0|&& t <= j / 6|+ 1` { $s[0] = acc; } }\n$Bacc += $s[0];\n$B"};
    // clang-format on
    return instance(pick(idioms), context, int64_t{threads_} * 9);
  }

  std::mt19937_64 random_;
  int slips_ = 0;  // the chance, in percent, that a choice comes out wrong
  int threads_ = 1;
  bool covers_ = true;  // the grid has a thread for each of N elements
  int multiple_ = 1;    // of which N must be one
  bool has_dynamic_slot_ = false;
  int names_ = 0;
  Text hoisted_;
};

}  // namespace

std::string generate(uint64_t seed) { return Generator(seed).kernel(); }

}  // namespace kv::test
