#include "execute/run/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>

#include "base/diagnostics/input_error.hpp"
#include "checker/ir/target.hpp"

namespace kv::run {
namespace {

using ir::Type;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxDimensions = 64;  // NumPy's own limit
constexpr size_t kHeaderAlignment = 64;

// The ml_dtypes package saves bfloat16 as two opaque bytes, float8_e4m3fn as one, and float8_e5m2 as a float.
const std::map<std::string_view, Type> kDtypes = {
    {"b1", Type::Bool}, {"i1", Type::I8},  {"u1", Type::U8},   {"i2", Type::I16},  {"u2", Type::U16},
    {"i4", Type::I32},  {"u4", Type::U32}, {"i8", Type::I64},  {"u8", Type::U64},  {"f2", Type::F16},
    {"f4", Type::F32},  {"f8", Type::F64}, {"V2", Type::BF16}, {"V1", Type::E4M3}, {"f1", Type::E5M2}};

struct Header {
  std::string_view dtype;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  Header read() {
    std::optional<std::string_view> dtype;
    std::optional<bool> fortran_order;
    std::optional<std::vector<int64_t>> shape;
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (take("[")) throw UsageError("its dtype is a record, not a number");
        dtype = quoted();
      } else if (key == "fortran_order") {
        fortran_order = take("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = tuple();
      } else {
        damaged("'descr', 'fortran_order' or 'shape'");
      }
      if (!take(",") && !rest_.starts_with('}')) damaged("`,`");
    }
    if (!dtype || !fortran_order || !shape) damaged("'descr', 'fortran_order' and 'shape'");
    return {*dtype, *fortran_order, *shape};
  }

 private:
  [[noreturn]] static void damaged(std::string_view expected) {
    throw UsageError(fmt::format("its header is damaged: expected {}", expected));
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) damaged(fmt::format("`{}`", token));
  }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) damaged("a string");
    const std::string_view text = rest_.substr(0, end);
    if (text.size() > 32 || !std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }))
      damaged("a short name");
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<int64_t> tuple() {
    std::vector<int64_t> numbers;
    expect("(");
    while (!take(")")) {
      int64_t number = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
      if (error != std::errc() || number < 0) damaged("an extent");
      if (numbers.size() == kMaxDimensions) damaged("at most 64 dimensions");
      numbers.push_back(number);
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2
      if (!take(",") && !rest_.starts_with(')')) damaged("`,`");
    }
    return numbers;
  }

  std::string_view rest_;
};

// Removes the magic, the version and the header from the front of the file.
Header take_header(std::string_view& file) {
  const auto take = [&](size_t count) {
    if (file.size() < count) throw UsageError("it is truncated inside its header");
    const std::string_view taken = file.substr(0, count);
    file.remove_prefix(count);
    return taken;
  };
  if (file.empty()) throw UsageError("it is empty");
  if (file.starts_with("PK")) throw UsageError("it is a zip archive such as .npz, not a .npy file; use numpy.save");
  if (!kMagic.starts_with(file.substr(0, kMagic.size()))) throw UsageError("it is not a .npy file");
  const int version = static_cast<uint8_t>(take(kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) throw UsageError(fmt::format("its .npy version is {}, not 1, 2 or 3", version));
  size_t length = 0, shift = 0;
  for (const uint8_t byte : take(version == 1 ? 2 : 4)) {
    length |= size_t{byte} << shift;
    shift += 8;
  }
  return HeaderReader(take(length)).read();
}

}  // namespace

Array parse_npy(std::string_view file) {
  const Header header = take_header(file);
  const auto dtype = kDtypes.find(header.dtype.substr(std::min(header.dtype.find_first_not_of("<>|="), size_t{1})));
  if (dtype == kDtypes.end()) {
    throw UsageError(fmt::format("its dtype '{}' is not a bool, an integer or a float of up to 64 bits", header.dtype));
  }
  const int width = ir::bytes(dtype->second);
  Integer needed = width, extent_product = 1;
  for (const int64_t extent : header.shape) {
    needed *= extent;
    extent_product *= std::max<int64_t>(extent, 1);
  }
  if (needed != file.size()) {
    throw UsageError(fmt::format("it {}: the shape {} needs {} bytes of data, and there are {}",
                                 needed > file.size() ? "is truncated" : "has bytes after its array",
                                 list_text(header.shape), needed.get_str(), file.size()));
  }
  if (extent_product > ir::kMaxBufferBytes) throw UsageError("its shape " + list_text(header.shape) + " is too large");

  Array array = {dtype->second, header.shape, {file.begin(), file.end()}};
  if (header.dtype.starts_with('>')) {
    for (auto at = array.bytes.begin(); at != array.bytes.end(); at += width) std::reverse(at, at + width);
  }
  if (array.type == Type::Bool) {
    for (uint8_t& byte : array.bytes) byte = byte != 0 ? 1 : 0;
  }
  if (!header.fortran_order) return array;
  std::vector<int64_t> strides(array.shape.size(), 1);
  for (size_t d = 1; d < strides.size(); ++d) strides[d] = strides[d - 1] * array.shape[d - 1];
  return gathered(array.type, array.shape, strides, array.bytes.data());
}

std::string npy_bytes(const Array& array) {
  const Array widened = is_saved_as_f32(array.type) ? converted(array, Type::F32) : Array();
  const Array& saved = is_saved_as_f32(array.type) ? widened : array;
  const auto dtype = std::ranges::find(kDtypes, saved.type, [](const auto& entry) { return entry.second; });
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   ir::bytes(saved.type) == 1 ? '|' : '<', dtype->first, fmt::join(saved.shape, ", "),
                                   saved.shape.size() == 1 ? "," : "");
  const size_t preamble = kMagic.size() + 4;
  header.append(kHeaderAlignment - 1 - (preamble + header.size()) % kHeaderAlignment, ' ') += '\n';
  std::string file(kMagic);
  file += {'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return file.append(header).append(saved.bytes.begin(), saved.bytes.end());
}

}  // namespace kv::run
