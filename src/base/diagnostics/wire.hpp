// What passes between the processes of one run. JSON of the IR would cost almost as much as a proof does.
#pragma once

#include <cstring>
#include <map>
#include <set>
#include <stdexcept>
#include <type_traits>

#include "base/diagnostics/diagnostic.hpp"

// For use in the namespace kv::wire.
// The binding must name every field, so a new one stops this file from compiling until it is listed.
#define KVERIFY_FIELDS(Type, ...)                           \
  template <class Archive, class Value>                     \
  requires std::is_same_v<std::remove_const_t<Value>, Type> \
  void each_field(Archive& archive, Value& whole) {         \
    auto& [__VA_ARGS__] = whole;                            \
    archive(__VA_ARGS__);                                   \
  }

namespace kv::wire {

KVERIFY_FIELDS(ir::Span, file, line, column, length)
KVERIFY_FIELDS(ir::Setting, name, value)
KVERIFY_FIELDS(ir::Expr, op, type, args, value, symbol, span)
KVERIFY_FIELDS(ir::Fragment, role, m, n, k, column_major)
KVERIFY_FIELDS(ir::Symbol, name, space, type, shape, strides, direction, offset, fragment, span, allows_zero,
               is_mbarrier, swizzle)
KVERIFY_FIELDS(ir::Box, extents, transposed, swizzle, leading, stride)
KVERIFY_FIELDS(ir::Place, symbol, indices, width, span, box)
KVERIFY_FIELDS(ir::Stmt, kind, mode, target, sources, values, body, otherwise, count, span, reach, ordering)
KVERIFY_FIELDS(ir::Clause, condition, text)
KVERIFY_FIELDS(ir::Kernel, name, files, settings, target, symbols, preconditions, postconditions, grid, block,
               min_blocks, body, span, cluster, registers)
KVERIFY_FIELDS(SourceFile, path, text, line_end)
KVERIFY_FIELDS(Label, span, text)
KVERIFY_FIELDS(TextEdit, span, text)
KVERIFY_FIELDS(Fix, description, edits, kind, precondition)
KVERIFY_FIELDS(NamedInteger, name, value)
KVERIFY_FIELDS(TraceStep, action, span, text, tile_cell, is_barrier)
KVERIFY_FIELDS(ThreadTrace, name, block, thread, steps, steps_left_out)
KVERIFY_FIELDS(TilePicture, symbol, shape, origin, columns, cells, fault_cell)
KVERIFY_FIELDS(RingPicture::Stage, is_initialised, phase, count, pending, bytes, waiting)
KVERIFY_FIELDS(RingPicture, symbol, stages)
KVERIFY_FIELDS(Diagnostic, kind, code, message, labels, sizes, launch, notes, help, fixes, threads, tile, symbol,
               listing, is_repeat, is_unusual, rings)
KVERIFY_FIELDS(InputError, message, span, hint)

// Equal values give equal bytes.
class Packer {
 public:
  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  std::string bytes;

 private:
  template <class Value>
  void put(const Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.begin(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      each_field(*this, value);
    }
  }
  template <class Value>
  void put(const std::optional<Value>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class Key, class Value>
  void put(const std::pair<Key, Value>& pair) {
    (*this)(pair.first, pair.second);
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  void put(const Integer& number) { put(number.get_str()); }
  void put(const ir::Target& target) { put(std::string(target.name)); }
  void put(const Code& code) {
    put(code.which.index());
    std::visit([this](auto each) { this->put(each); }, code.which);
  }
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  template <class Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

 private:
  std::string_view take(size_t count) {
    if (count > rest_.size()) throw std::logic_error("a message from another process is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else if constexpr (requires { value.begin(); }) {
      const auto count = next<size_t>();
      if constexpr (requires { value.resize(count); }) value.resize(count);
      for (auto& item : value) get(item);
    } else {
      each_field(*this, value);
    }
  }
  template <class Value>
  void get(std::optional<Value>& value) {
    if (next<bool>()) value = next<Value>();
  }
  template <class Key, class Value>
  void get(std::map<Key, Value>& map) {
    for (auto left = next<size_t>(); left > 0; --left) get(map[next<Key>()]);
  }
  template <class Value>
  void get(std::set<Value>& set) {
    for (auto left = next<size_t>(); left > 0; --left) set.insert(next<Value>());
  }
  void get(std::string& text) { text = take(next<size_t>()); }
  void get(Integer& number) { number = next<std::string>(); }
  void get(ir::Target& target) { target = ir::find_target(next<std::string>()).value(); }
  void get(Code& code) { code = next<size_t>() == 0 ? Code(next<Cause>()) : Code(next<Property>()); }

  std::string_view rest_;
};

template <class Value>
std::string packed(const Value& value) {
  Packer packer;
  packer(value);
  return std::move(packer.bytes);
}

}  // namespace kv::wire
