// An expression is [op, type, span, symbol?, value?, operands...], and a span is [file, line, column, length] or [].
// The rest are objects that leave out each field with its default value. specs/certificate.schema.json has the details.
#include "checker/ir/json.hpp"

#include <algorithm>
#include <concepts>
#include <nlohmann/json.hpp>
#include <utility>

#include "checker/ir/names.hpp"
#include "checker/ir/query.hpp"
#include "checker/ir/validate.hpp"

namespace kv::ir {
namespace {

using Json = nlohmann::json;

bool stores_symbol(Op op) { return op == Op::Read || op == Op::Extent || is_binder(op); }
bool stores_axis(Op op) { return op >= Op::Extent && op <= Op::GridDim; }

struct Writer {
  template <typename Range>
  static Json all(const Range& items) {
    Json array = Json::array();
    for (const auto& item : items) array.push_back(write(item));
    return array;
  }

  template <typename T>
  static void put(Json& object, const char* key, const std::vector<T>& items) {
    if (!items.empty()) object[key] = all(items);
  }

  static Json object_at(const Span& span) {
    Json object = Json::object();
    if (span != Span{}) object["span"] = write(span);
    return object;
  }

  static Json write(const std::string& text) { return text; }
  static Json write(const Setting& setting) { return Json::array({setting.name, setting.value}); }
  static Json write(const Span& s) {
    return s == Span{} ? Json::array() : Json::array({s.file, s.line, s.column, s.length});
  }

  static Json write(const Expr& e) {
    Json array = Json::array({name(e.op), name(e.type), write(e.span)});
    if (stores_symbol(e.op)) array.push_back(e.symbol);
    if (stores_axis(e.op)) array.push_back(e.value.get_si());
    if (e.op == Op::Constant) array.push_back(e.value.get_str());  // JSON numbers lose digits in many readers
    if (e.op == Op::Math) array.push_back(math_functions().at(e.value.get_ui()).name);
    for (const Expr& arg : e.args) array.push_back(write(arg));
    return array;
  }

  static Json write(const Clause& clause) {
    Json object;
    object["condition"] = write(clause.condition);
    object["text"] = clause.text;
    return object;
  }

  static Json write(const Symbol& s) {
    Json object = object_at(s.span);
    object["name"] = s.name;
    object["space"] = name(s.space);
    object["type"] = name(s.type);
    put(object, "shape", s.shape);
    put(object, "strides", s.strides);
    if (s.direction != Direction::In) object["direction"] = name(s.direction);
    if (s.allows_zero) object["allows_zero"] = true;
    if (s.is_mbarrier) object["mbarrier"] = true;
    if (s.swizzle != 0) object["swizzle"] = s.swizzle;
    if (s.offset != 0) object["offset"] = s.offset;
    if (const auto& f = s.fragment)
      object["fragment"] = Json::array({name(f->role), f->m, f->n, f->k, f->column_major});
    return object;
  }

  static Json write(const Place& place) {
    Json object = object_at(place.span);
    object["symbol"] = place.symbol;
    put(object, "indices", place.indices);
    if (place.width != 1) object["width"] = place.width;
    if (const auto& b = place.box)
      object["box"] = Json::array({b->extents, b->transposed, b->swizzle, b->leading, b->stride});
    return object;
  }

  static Json write(const Stmt& s) {
    Json object = object_at(s.span);
    object["kind"] = name(s.kind);
    if (s.mode != Mode::None) object["mode"] = name(s.mode);
    if (s.target) object["target"] = write(*s.target);
    put(object, "sources", s.sources);
    put(object, "values", s.values);
    put(object, "body", s.body);
    put(object, "otherwise", s.otherwise);
    if (s.count != 0) object["count"] = s.count;
    if (s.reach != Reach::Device) object["reach"] = name(s.reach);
    if (s.ordering != Ordering::Relaxed) object["ordering"] = name(s.ordering);
    return object;
  }
};

// Reads leniently; kernel_from_json() then refuses whatever Writer would not have written.
class Reader {
 public:
  void read(const Json& json, Kernel& k) {
    field(json, "name", k.name);
    field(json, "files", k.files);
    field(json, "settings", k.settings);
    const auto target = find_target(string(json.at("target")));
    if (!target) throw InvalidKernel("unknown target");
    k.target = *target;
    field(json, "symbols", k.symbols);
    field(json, "preconditions", k.preconditions);
    field(json, "postconditions", k.postconditions);
    for (size_t axis = 0; axis < 3; ++axis) {
      read(json.at("grid").at(axis), k.grid.at(axis));
      read(json.at("block").at(axis), k.block.at(axis));
    }
    field(json, "min_blocks", k.min_blocks);
    for (size_t axis = 0; axis < 3 && json.contains("cluster"); ++axis)
      read(json.at("cluster").at(axis), k.cluster.at(axis));
    field(json, "registers", k.registers);
    field(json, "body", k.body);
    field(json, "span", k.span);
  }

  Expr expr(const Json& json) {
    Expr e;
    read(json, e);
    return e;
  }

 private:
  static const std::string& string(const Json& json) { return json.get_ref<const std::string&>(); }

  template <typename Enum, size_t N>
  static void choose(const Json& json, const std::array<std::string_view, N>& names, Enum& out) {
    const auto found = std::ranges::find(names, string(json));
    if (found == names.end())
      throw InvalidKernel("unknown name " +
                          Json(string(json).substr(0, 40)).dump(-1, ' ', true, Json::error_handler_t::replace));
    out = static_cast<Enum>(found - names.begin());
  }

  template <typename T>
  void field(const Json& object, const char* key, T& out) {
    if (const auto found = object.find(key); found != object.end()) read(*found, out);
  }

  // All recursion passes through here.
  template <typename T>
  void read(const Json& array, std::vector<T>& out, size_t first = 0) {
    if (++depth_ > kMaxDepth + 1) throw InvalidKernel("nested too deeply");
    for (size_t i = first; i < array.size(); ++i) {
      if (++nodes_ > kMaxNodes) throw InvalidKernel("too many nodes");
      read(array.at(i), out.emplace_back());
    }
    --depth_;
  }

  template <std::signed_integral T>
  static void read(const Json& json, T& out) {
    const bool fits = json.is_number_unsigned() ? std::in_range<T>(json.get<uint64_t>())
                                                : json.is_number_integer() && std::in_range<T>(json.get<int64_t>());
    if (!fits) throw InvalidKernel("a number is not an integer in range");
    out = json.get<T>();
  }

  static void read(const Json& json, std::string& out) { out = string(json); }
  static void read(const Json& json, Setting& out) { out = {string(json.at(0)), string(json.at(1))}; }

  static void read(const Json& json, Span& span) {
    if (json.empty()) return;
    read(json.at(0), span.file);
    read(json.at(1), span.line);
    read(json.at(2), span.column);
    read(json.at(3), span.length);
  }

  void read(const Json& json, Expr& e) {
    choose(json.at(0), kOpNames, e.op);
    choose(json.at(1), kTypeNames, e.type);
    read(json.at(2), e.span);
    size_t next = 3;
    if (stores_symbol(e.op)) read(json.at(next++), e.symbol);
    if (stores_axis(e.op)) {
      int axis = 0;
      read(json.at(next++), axis);
      e.value = axis;
    } else if (e.op == Op::Constant) {
      const std::string& digits = string(json.at(next++));
      if (digits.size() > kMaxConstantBits || e.value.set_str(digits, 10) != 0) throw InvalidKernel("a bad constant");
    } else if (e.op == Op::Math) {
      const auto found = std::ranges::find(math_functions(), string(json.at(next++)), &MathFunction::name);
      if (found == math_functions().end()) throw InvalidKernel("no such function");
      e.value = found - math_functions().begin();
    }
    read(json, e.args, next);
  }

  void read(const Json& json, Clause& clause) {
    read(json.at("condition"), clause.condition);
    field(json, "text", clause.text);
  }

  void read(const Json& json, Symbol& s) {
    field(json, "name", s.name);
    choose(json.at("space"), kSpaceNames, s.space);
    choose(json.at("type"), kTypeNames, s.type);
    field(json, "shape", s.shape);
    field(json, "strides", s.strides);
    if (json.contains("direction")) choose(json.at("direction"), kDirectionNames, s.direction);
    field(json, "offset", s.offset);
    s.allows_zero = json.contains("allows_zero");
    s.is_mbarrier = json.contains("mbarrier");
    field(json, "swizzle", s.swizzle);
    if (json.contains("fragment")) read(json.at("fragment"), s.fragment.emplace());
    field(json, "span", s.span);
  }

  static void read(const Json& json, Fragment& f) {
    choose(json.at(0), kRoleNames, f.role);
    read(json.at(1), f.m);
    read(json.at(2), f.n);
    read(json.at(3), f.k);
    f.column_major = json.at(4).get<bool>();
  }

  void read(const Json& json, Box& box) {
    read(json.at(0), box.extents);
    box.transposed = json.at(1).get<bool>();
    read(json.at(2), box.swizzle);
    read(json.at(3), box.leading);
    read(json.at(4), box.stride);
  }

  void read(const Json& json, Place& place) {
    if (json.contains("box")) read(json.at("box"), place.box.emplace());
    field(json, "symbol", place.symbol);
    field(json, "indices", place.indices);
    field(json, "width", place.width);
    field(json, "span", place.span);
  }

  void read(const Json& json, Stmt& s) {
    choose(json.at("kind"), kStmtNames, s.kind);
    if (json.contains("mode")) choose(json.at("mode"), kModeNames, s.mode);
    if (json.contains("target")) read(json.at("target"), s.target.emplace());
    field(json, "sources", s.sources);
    field(json, "values", s.values);
    field(json, "body", s.body);
    field(json, "otherwise", s.otherwise);
    field(json, "count", s.count);
    if (json.contains("reach")) choose(json.at("reach"), kReachNames, s.reach);
    if (json.contains("ordering")) choose(json.at("ordering"), kOrderingNames, s.ordering);
    field(json, "span", s.span);
  }

  int depth_ = 0, nodes_ = 0;
};

}  // namespace

nlohmann::json to_json(const Kernel& kernel) {
  Json object = Writer::object_at(kernel.span);
  object["name"] = kernel.name;
  object["target"] = kernel.target.name;
  Writer::put(object, "files", kernel.files);
  Writer::put(object, "settings", kernel.settings);
  Writer::put(object, "symbols", kernel.symbols);
  Writer::put(object, "preconditions", kernel.preconditions);
  Writer::put(object, "postconditions", kernel.postconditions);
  object["grid"] = Writer::all(kernel.grid);
  object["block"] = Writer::all(kernel.block);
  if (kernel.min_blocks != 0) object["min_blocks"] = kernel.min_blocks;
  if (kernel.cluster != Kernel().cluster) object["cluster"] = kernel.cluster;
  if (kernel.registers != 0) object["registers"] = kernel.registers;
  Writer::put(object, "body", kernel.body);
  return object;
}

Kernel kernel_from_json(const nlohmann::json& document) {
  Kernel kernel;
  Reader().read(document, kernel);
  // One kernel has one form, so no unknown, missing or oddly spelt field can go unnoticed.
  if (to_json(kernel) != document) throw InvalidKernel("the kernel is not in canonical form");
  return kernel;
}

nlohmann::json to_json(const Expr& expr) { return Writer::write(expr); }

Expr expr_from_json(const nlohmann::json& document) {
  Expr expr = Reader().expr(document);
  if (to_json(expr) != document) throw InvalidKernel("an expression is not in canonical form");
  return expr;
}

}  // namespace kv::ir
