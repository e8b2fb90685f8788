#include <fmt/format.h>

#include <utility>

#include "writer.hpp"

namespace kv::test {

void KernelWriter::scope(const std::function<void()>& contents) {
  const Visible outer = random_.visible;
  ++depth_;
  contents();
  for (size_t i = outer.objects.size(); i < random_.visible.objects.size(); ++i) {
    line(fmt::format("note(h, {});", random_.element(Object(random_.visible.objects[i]), 0)));
  }
  --depth_;
  random_.visible = outer;
}

void KernelWriter::block(const std::vector<Object>& given) {
  scope([&] {
    for (const Object& object : given) declare(object);
    for (int count = 1 + random_.below(3); count > 0; --count) statement();
  });
}

// With a result it has no effects, and so a hash of its own.
void KernelWriter::function_body(char result, const std::vector<Object>& parameters) {
  const Visible outer = random_.visible;
  const std::string returning = result == 0 ? "return;" : fmt::format("return ${};", result);
  const Exits outer_exits = std::exchange(exits_, {{returning}});
  if (result != 0) {
    for (Object& object : random_.visible.objects) object.is_writable = false;
    random_.visible.procedures.clear();
    line("  Hash h = 1;");
  }
  for (const Object& parameter : parameters) declare(parameter);
  block();
  if (result != 0) line(fmt::format("  return h % 3 == 0 ? ${} : ({})(h >> 7);", result, spelling(result)));
  exits_ = outer_exits;
  random_.visible = outer;
}

void KernelWriter::statement() {
  constexpr std::array kPlain = {&KernelWriter::assignment, &KernelWriter::assignment, &KernelWriter::variable,
                                 &KernelWriter::aggregate,  &KernelWriter::pointer,    &KernelWriter::leave,
                                 &KernelWriter::leave};
  constexpr std::array kNesting = {&KernelWriter::conditional, &KernelWriter::conditional, &KernelWriter::loop,
                                   &KernelWriter::loop,        &KernelWriter::loop,        &KernelWriter::selection,
                                   &KernelWriter::jump_target, &KernelWriter::lambda,      &KernelWriter::pointer_loop};
  if (budget_ > 0 && random_.below(3) > 0) {
    --budget_;
    return (this->*random_.pick(kNesting))();
  }
  if (!random_.visible.procedures.empty() && random_.below(6) == 0)
    return line(random_.pick(random_.visible.procedures));
  (this->*random_.pick(kPlain))();
}

void KernelWriter::conditional() {
  line(random_.one_of({"if ($b) {", "if ($b) {", "if ($i) {", "if ($b && noted(h, $b)) {",
                       "if (noted(h, $b) || $b && noted(h, $b)) {", "if ($b ? noted(h, $b) : !noted(h, $b)) {"}));
  block();
  for (int arms = random_.below(3); arms > 0; --arms) {
    line(arms > 1 ? "} else if ($b) {" : "} else {");
    block();
  }
  line("}");
}

void KernelWriter::loop() {
  // {0} is the counter and {1} a label.
  struct Form {
    char type;
    const char *before, *head, *tail;
  };
  constexpr std::array<Form, 16> kForms = {{
      {'i', "", "for (int {0} = 0; {0} < 3; ++{0}) {{", "}}"},
      {'i', "", "for (int {0} = 0; {0} < ($i & 3); {0}++) {{", "}}"},
      {'i', "", "for (int {0} = $i % 4; {0} >= -1; {0} -= 2) {{", "}}"},
      {'I', "", "for (unsigned {0} = threadIdx.x; {0} <= 150; {0} += blockDim.x) {{", "}}"},
      {'I', "", "for (unsigned {0} = $I % 3; {0} != ~0u; --{0}) {{", "}}"},
      {'I', "", "for (unsigned {0} = 0xfffffffdu + $b; {0} > 5; {0}++) {{", "}}"},
      {'C', "", "for (unsigned char {0} = 254; {0} != 1; ++{0}) {{", "}}"},
      {'l', "", "for (long long {0} = 1; {0} < 20 && $b; {0} *= 3) {{", "}}"},
      {'L', "", "for (unsigned long long {0} = $C; {0} > 0; {0} >>= 3) {{", "}}"},
      {'s', "", "for (short {0} = 0, {1} = 5; {0} < {1}; ++{0}, --{1}) {{", "}}"},
      {'f', "", "for (float {0} = 0.25f; {0} < 1; {0} += 0.25f) {{", "}}"},
      {'i', "int {0} = $i & 3;", "while ({0}-- > 0) {{", "}}"},
      {'i', "int {0} = 0;", "while (++{0} < 4 && ($b || noted(h, $b))) {{", "}}"},
      {'I', "unsigned {0} = $I % 4;", "do {{", "}} while (++{0} < 3);"},
      {'i', "int {0} = 0;", "for (;;) {{ if (++{0} > 3 || $b) break;", "}}"},
      {'i', "int {0} = 0;", "{1}: do {{", "}} while (0); if (++{0} < 3 && $b) goto {1};"},
  }};
  const Form form = random_.pick(kForms);
  const std::string counter = fresh("i"), label = fresh("again");
  const auto write = [&](const char* pattern) { line(fmt::format(fmt::runtime(pattern), counter, label)); };
  const Object count{counter, form.type, 0, false};
  if (*form.before != 0) {
    write(form.before);
    declare(count);
  }
  const Exits outer = exits_;
  exits_.breaks = exits_.continues = true;
  write(form.head);
  block({count});
  write(form.tail);
  exits_ = outer;
}

void KernelWriter::selection() {
  line(random_.one_of({"switch ($i & 7) {", "switch ($c % 4) {", "switch ($L % 6) {", "switch ($C >> 5) {"}));
  const Exits outer = exits_;
  exits_.breaks = true;
  const int cases = 2 + random_.below(3), otherwise = random_.below(cases + 1);
  for (int i = 0; i < cases; ++i) {
    line(i == otherwise ? "default: {" : i == 1 ? "case 1: case 5: {" : fmt::format("case {}: {{", i));
    block();
    line(random_.below(3) == 0 ? "}" : "} break;");
  }
  line("}");
  exits_ = outer;
}

void KernelWriter::jump_target() {
  const std::string label = fresh("done");
  exits_.statements.push_back("goto " + label + ";");
  line("{");
  scope([&] {
    statement();
    leave();
    statement();
  });
  line("}");
  line(label + ":;");
  exits_.statements.pop_back();
}

void KernelWriter::leave() {
  std::vector<std::string> ways = exits_.statements;
  if (exits_.breaks) ways.emplace_back("break;");
  if (exits_.continues) ways.emplace_back("continue;");
  if (ways.empty()) return assignment();
  const std::string way = random_.pick(ways);
  line(random_.below(2) == 0 ? "if ($b) " + way : "if ($b && $b) { note(h, $i); " + way + " }");
}

void KernelWriter::lambda() {
  const std::string name = fresh("lambda"), parameter = fresh("x");
  const char type = random_.pick(kAllTypes), result = random_.below(2) == 0 ? random_.pick(kAllTypes) : '\0';
  const std::string call = fmt::format("{}(${})", name, type);
  line(fmt::format("auto {} = [{}]({} {}) -> {} {{", name, result != 0 && random_.below(2) == 0 ? '=' : '&',
                   spelling(type), parameter, result == 0 ? "void" : spelling(result)));
  function_body(result, {{parameter, type}});
  line("};");
  assignment();
  line(result == 0 ? call + ";" : "note(h, " + call + ");");
  if (result == 0) return random_.visible.procedures.push_back(call + ";");
  random_.visible.functions.push_back({call, result});
}

}  // namespace kv::test
