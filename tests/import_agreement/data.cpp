#include <fmt/format.h>

#include "writer.hpp"

namespace kv::test {
namespace {

std::string pointee(const Object& object) { return (object.is_writable ? "" : "const ") + spelling(object.type); }

bool is_array(const Object& object) { return object.length >= 2 && object.is_addressable; }

// Whether one pointer can point to either.
auto is_like(const Object& model) {
  return [=](const Object& other) {
    return other.type == model.type && other.length >= model.length && (other.length == 0) == (model.length == 0) &&
           other.is_addressable && (other.is_writable || !model.is_writable);
  };
}

}  // namespace

void KernelWriter::assignment() {
  const std::optional<Object> target = find([](const Object& object) { return object.is_writable; });
  if (!target) return variable();
  const std::string place = random_.element(*target);
  const char type = target->type;
  // Types narrower than int are computed in int, and converted back.
  const bool wraps = std::string_view("cCsSIL").find(type) != std::string_view::npos;
  std::string update = fmt::format(" = ${};", type);
  if (random_.below(2) == 0) {
    update =
        type == 'b'     ? random_.one_of({" ^= $b;", " = $i;", " = $f;"})
        : is_real(type) ? random_.one_of({" += $f;", " *= $d;", " -= $i;", " = $L;", "++;"})
        : wraps
            ? random_.one_of({" += $s;", " -= $I;", " *= $c;", " /= $C + 1;", " >>= $i & 7;", "++;", "--;", " = $l;"})
            : random_.one_of({" ^= $i;", " |= $C;", " &= $l;", " /= 3;", " %= $S + 1;", " += $I;", " = $L;"});
    // A signed 64-bit sum could overflow.
    if (type == 'l' && update == " += $I;") update = " += $L;";
    if (type == 'i' && !target->is_addressable && update == " += $I;") update = " += $c;";
  }
  line(place + update);
}

void KernelWriter::variable() {
  const std::string name = fresh("v");
  const char type = random_.pick(kAllTypes);
  switch (random_.below(6)) {
    case 0:
      line(fmt::format("{} {};", spelling(type), name));
      line(fmt::format("if ($b) {0} = ${1}; else {0} = ${1};", name, type));
      return declare({name, type});
    case 1: line(fmt::format("const {} {} = ${};", spelling(type), name, type)); return declare({name, type, 0, false});
    default: line(fmt::format("{} {} = ${};", spelling(type), name, type)); return declare({name, type});
  }
}

void KernelWriter::aggregate() {
  const std::string name = fresh("a");
  const char type = random_.pick(kAllTypes), other = random_.pick(kAllTypes);
  // {0} is the name, {1} and {3} are types, and {2} and {4} values of them.
  const auto write = [&](const std::string& pattern) {
    line(fmt::format(fmt::runtime(pattern), name, spelling(type), std::string{'$', type}, spelling(other),
                     std::string{'$', other}));
  };
  const bool is_in_kernel = find([](const Object& object) { return object.text == "words"; }).has_value();
  switch (random_.below(is_in_kernel ? 10 : 8)) {
    case 0:
      write(random_.one_of({"{1} {0}[4] = {{{2}, {2}}};", "{1} {0}[4] = {{}};", "{1} {0}[4] = {{1, 0, 1, 1}};",
                            "{1} {0}[4]; for (auto& cell : {0}) cell = {2};"}));
      return declare({name, type, 4});
    case 1:
      write("{1} {0}[2][4];");
      write("for (int y = 0; y < 2; ++y) for (int x = 0; x < 4; ++x) {0}[y][x] = x > y ? {2} : ({1})x;");
      declare({name + "[threadIdx.x & 1]", type, 4});
      return declare({name + "[1]", type, 4});
    case 2:
      write("Record<{1}, {3}> {0} = {{{2}, {{{4}, {4}}}}};");
      write(random_.one_of({"if ($b) {0} = {0}.turned();", "{0}($b) = {0}.last();",
                            "{{ auto copy = {0}; copy.head = {2}; {0} = $b ? copy : {0}.turned(); }}"}));
      declare({name + ".head", type});
      return declare({name + ".tail", other, 2});
    case 3:
      write("Record<{1}, {3}> {0}[2] = {{{{{2}, {{{4}, {4}}}}}}};");
      write(random_.one_of(
          {"exchange({0}[0], {0}[$b]);", "{0}[$b] = {0}[0].turned();", "memcpy({0} + 1, {0}, sizeof({0}[0]));"}));
      declare({name + "[threadIdx.x % 2].head", type});
      return declare({name + "[1].tail", other, 2});
    case 4:
    case 5:
      write("Word {0} = {{$I}};");
      declare({name + ".whole", 'I', 0, true, false});
      declare({name + ".halves", 's', 2, true, false});
      declare({name + ".bytes", 'C', 4, true, false});
      return assignment();
    case 6:
      write("Fields {0} = {{}}; {0}.high = $I; {0}.middle = $i;");
      declare({name + ".low", 'C', 0, true, false});
      return declare({name + ".middle", 'c', 0, true, false});
    case 7:
      write("Counted<{1}> {0}(h, {2});");
      declare({name + ".head", type});
      return declare({name + ".tail", 's', 2});
    case 8:
      write("auto {0} = reinterpret_cast<const Quad<unsigned>*>(words)[$I % 64];");
      return declare({name + ".cells", 'I', 4});
    default:
      write("const auto* {0} = reinterpret_cast<const unsigned char*>(words + ($i & 15));");
      return declare({name, 'C', 8, false});
  }
}

void KernelWriter::pointer() {
  const std::string name = fresh("p");
  const std::optional<Object> first = find([](const Object& object) { return object.is_addressable; });
  if (!first) return variable();
  const Object second = find(is_like(*first)).value_or(*first);
  Object made{name, first->type, first->length, first->is_writable};
  // {0} is the name, {1} the type, {2} and {3} are objects, and {4} is half of the length.
  const auto write = [&](const std::string& pattern) {
    line(fmt::format(fmt::runtime(pattern), name, pointee(*first), first->text, second.text, first->length / 2));
  };
  if (first->length == 0) {
    write(random_.one_of({"{1}& {0} = {2};", "{1}& {0} = $b ? {2} : {3};",
                          "{1}* {0}_at = &{2}; if ($b) {0}_at = &{3}; {1}& {0} = *{0}_at;"}));
  } else if (first->length >= 4 && random_.below(3) == 0) {
    write(random_.one_of(
        {"{1}* {0} = {2} + ($i & {4});", "{1}* {0} = &{2}[{4}] - $b;", "{1}* {0} = &View<{1}>({2}, $b).at(1);"}));
    write(random_.one_of({"note(h, {0} - {2});", "note(h, {0} > {2});", "note(h, {0} == {2} + {4});"}));
    made.length /= 2;
  } else {
    write(
        random_.one_of({"{1}* {0} = $b ? {2} : {3};", "{1}* {0} = nullptr; if ($b) {0} = {2}; if (!{0}) {0} = {3};",
                        "{1}* {0}_all[2] = {{{2}, {3}}}; {1}* {0} = {0}_all[$b];",
                        "View<{1}> {0}_view({2}, 0); if ($b) {0}_view = View<{1}>({3}, 0); {1}* {0} = {0}_view.cells;",
                        "{1}* {0} = {2}; {1}** {0}_at = &{0}; if ($b) *{0}_at = {3};"}));
  }
  declare(made);
  assignment();
}

void KernelWriter::pointer_loop() {
  std::optional<Object> first = find(is_array);
  if (!first) return loop();
  first->length = std::min(first->length, 4);
  const Object second = find(is_like(*first)).value_or(*first);
  const std::string name = fresh("p");
  const auto write = [&](const std::string& pattern) {
    line(fmt::format(fmt::runtime(pattern), name, pointee(*first), first->text, second.text, first->length));
  };
  const Exits outer = exits_;
  exits_.breaks = exits_.continues = true;
  if (random_.below(3) == 0) {
    write("{1} *{0} = {2}, *{0}_next = {3};");
    write("for (int pass = $i & 3; pass > 0; --pass, exchange({0}, {0}_next)) {{");
    block({{name, first->type, first->length, first->is_writable}});
  } else {
    write(random_.one_of({"for ({1}* {0} = {2}; {0} != {2} + {4}; ++{0}) {{",
                          "for ({1}* {0} = {2} + $b; {0} < &{2}[0] + {4}; {0} += 1) {{",
                          "for ({1}* {0}_end = {2} + {4}; {0}_end > {2};) {{ {1}* {0} = --{0}_end;"}));
    block({{"(*" + name + ")", first->type, 0, first->is_writable}});
  }
  line("}");
  exits_ = outer;
}

}  // namespace kv::test
