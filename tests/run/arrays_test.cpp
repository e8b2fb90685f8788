// .npy files, conversions, inferred sizes and comparison.
#include <cmath>

#include "execute/run/npy.hpp"
#include "execute/run/sizes.hpp"
#include "fixtures.hpp"
#include "support/catch.hpp"

namespace kv::test {
namespace {

using ir::Type;
using namespace std::string_literals;

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  const std::string length = static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, '\0');
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string header_of(const std::string& dtype, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': " + dtype + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

// The sizes that these shapes give a kernel with these parameters.
std::string inferred(const std::string& parameters, const std::map<std::string, std::vector<int64_t>>& shapes,
                     const std::string& arguments = "") {
  const ir::Kernel kernel =
      pipeline::load("k.kv", "kernel k(" + parameters + ") grid(1) block(1) {}", {}).kernels.at(0);
  std::map<std::string, run::Array> inputs;
  for (const auto& [name, shape] : shapes) inputs[name] = array_of(Type::F32, shape);
  try {
    const interpreter::Launch launch = {run::infer_sizes(kernel, request_of(kernel, arguments, inputs))};
    return interpreter::values_text(interpreter::named_sizes(kernel, launch));
  } catch (const UsageError& error) {
    return error.what();
  }
}

}  // namespace

TEST_CASE("a .npy file is written as NumPy writes it, and read back") {
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  CHECK(run::npy_bytes(array_of(Type::I16, {2}, {1, -2})) ==
        npy_file(header + std::string(117 - header.size(), ' ') + "\n", "\1\0\xfe\xff"s));
  for (int type = 0; type < static_cast<int>(Type::Exact); ++type) {
    for (const std::vector<int64_t>& shape : {std::vector<int64_t>{}, {3}, {2, 0}, {2, 3, 4}}) {
      const run::Array array = array_of(static_cast<Type>(type), shape, {1, 0, 0});
      CHECK(run::parse_npy(run::npy_bytes(array)) ==
            (run::is_saved_as_f32(array.type) ? run::converted(array, Type::F32) : array));
    }
  }
}

TEST_CASE("other layouts of a .npy file are read right") {
  const run::Array wanted = array_of(Type::U8, {2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(run::parse_npy(npy_file(header_of("'|u1'", "(2, 3)", "True"), "\1\4\2\5\3\6")) == wanted);
  CHECK(run::parse_npy(npy_file(R"({"shape":(2L,3L),"fortran_order":False,"descr":"u1"})", "\1\2\3\4\5\6", 3)) ==
        wanted);
  CHECK(run::parse_npy(npy_file(header_of("'|u1'", "(2, 2, 2)", "True"), "\1\5\3\7\2\6\4\10")) ==
        array_of(Type::U8, {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
  CHECK(run::parse_npy(npy_file(header_of("'>f4'", "(1,)"), "\xbf\xc0\0\0"s)) == array_of(Type::F32, {1}, {-1.5}));
  CHECK(run::parse_npy(npy_file(header_of("'<V2'", "(1,)"), "\xc0\xbf")) == array_of(Type::BF16, {1}, {-1.5}));
  CHECK(run::parse_npy(npy_file(header_of("'<V1'", "(1,)"), "\xbc")) == array_of(Type::E4M3, {1}, {-1.5}));
  CHECK(run::parse_npy(npy_file(header_of("'<f1'", "(1,)"), "\xbe")) == array_of(Type::E5M2, {1}, {-1.5}));
  CHECK(run::parse_npy(npy_file(header_of("'|b1'", "(1,)"), "\xff")) == array_of(Type::Bool, {1}, {1}));
}

TEST_CASE("a bad .npy file is refused with the cause") {
  const std::string good = header_of("'<f4'", "(2,)");
  const std::vector<std::pair<std::string, std::string>> table = {
      {"", "it is empty"},
      {"1.0, 2.0\n", "it is not a .npy file"},
      {"PK\3\4", "it is a zip archive such as .npz, not a .npy file; use numpy.save"},
      {npy_file(good, "12345678", 4), "its .npy version is 4, not 1, 2 or 3"},
      {npy_file(good, "").substr(0, 20), "it is truncated inside its header"},
      {npy_file(good, "1234567"), "it is truncated: the shape [2] needs 8 bytes of data, and there are 7"},
      {npy_file(good, "123456789"),
       "it has bytes after its array: the shape [2] needs 8 bytes of data, and there are 9"},
      {npy_file(header_of("'<c8'", "(1,)"), "12345678"),
       "its dtype '<c8' is not a bool, an integer or a float of up to 64 bits"},
      {npy_file(header_of("[('x', '<f4')]", "(1,)"), "1234"), "its dtype is a record, not a number"},
      {npy_file(header_of("'<f4'", "(-1,)"), ""), "its header is damaged: expected an extent"},
      {npy_file(header_of("'|u1'", "(4294967296, 4294967296)"), ""),
       "it is truncated: the shape [4294967296, 4294967296] needs 18446744073709551616 bytes of data, and there are 0"},
      {npy_file("{'descr': '<f4'}", ""), "its header is damaged: expected 'descr', 'fortran_order' and 'shape'"}};
  for (const auto& [file, cause] : table) CHECK_THROWS_WITH(run::parse_npy(file), cause);
}

TEST_CASE("a conversion rounds floats and changes nothing else") {
  CHECK(run::converted(array_of(Type::F64, {2}, {0.1, -HUGE_VAL}), Type::F32) ==
        array_of(Type::F32, {2}, {0.1, -HUGE_VAL}));
  CHECK(run::converted(array_of(Type::I64, {2}, {-128, 127}), Type::I8) == array_of(Type::I8, {2}, {-128, 127}));
  CHECK_THROWS_WITH(run::converted(array_of(Type::I64, {2, 2}, {0, 0, -1, 0}), Type::U32),
                    "its dtype is i64, and element [1, 0] is -1, which u32 cannot hold");
  CHECK_THROWS_WITH(run::converted(array_of(Type::F32, {1}, {0.5}), Type::I32),
                    "its dtype is f32, and element [0] is 0.5, which i32 cannot hold");
  CHECK_THROWS_WITH(run::converted(array_of(Type::F32, {1}, {1e5}), Type::F16),
                    "its dtype is f32, and element [0] is 100000, which f16 cannot hold");
}

TEST_CASE("sizes are inferred from shapes") {
  const std::string product = "in A: f32[M, K], in B: f32[K, N]";
  CHECK(inferred(product, {{"A", {37, 19}}, {"B", {19, 45}}}) == "M = 37, K = 19, N = 45");
  CHECK(inferred(product, {{"A", {37, 19}}, {"B", {20, 45}}}) ==
        "B.npy has the shape [20, 45], but `B` is [K, N], and K = 19 from A.npy");
  CHECK(inferred(product, {{"A", {3, 4}}, {"B", {4, 5}}}, "M=2") ==
        "A.npy has the shape [3, 4], but `A` is [M, K], and M = 2 from the command line");
  CHECK(inferred(product, {{"A", {3}}}) == "A.npy has the shape [3], but `A` is [M, K]");
  CHECK(inferred(product, {{"A", {3, 4}}}) == "no value is given or can be inferred for `N`; add --size N=...");
  CHECK(inferred("in A: f32[N]", {{"A", {0}}}) ==
        "A.npy needs `N` to be 0, and no `N` from 1 to 1073741824 gives that");

  CHECK(inferred("in A: f32[R + 1, 100 - C]", {{"A", {8, 3}}}) == "R = 7, C = 97");
  CHECK(inferred("in A: f32[N * N]", {{"A", {7, 7}}}) == "N = 7");
  CHECK(inferred("in A: f32[M * K], in B: f32[K]", {{"A", {12}}, {"B", {4}}}) == "M = 3, K = 4");
  CHECK(inferred("in A: f32[K / 8], in B: f32[K]", {{"A", {2}}, {"B", {17}}}) == "K = 17");
  CHECK(inferred("in A: f32[K / 8]", {{"A", {2}}}) == "no value is given or can be inferred for `K`; add --size K=...");
  CHECK(inferred("in A: f32[n], n: i32", {{"A", {0}}}) == "n = 0");
  CHECK(inferred("in A: f32[M, K] stride(pitch, 1), pitch: i32", {{"A", {3, 4}}}).find("pitch = 4") !=
        std::string::npos);
  CHECK(inferred("in A: f32[M, K] stride(1, pitch), pitch: i32", {{"A", {3, 4}}}).find("pitch = 3") !=
        std::string::npos);
}

TEST_CASE("an input is rounded to a float of one byte, and not saturated") {
  const auto as = [](Type type, double value) {
    return run::converted(array_of(Type::F32, {1}, {value}), type).value(0);
  };
  CHECK(as(Type::E4M3, 460) == 448);
  CHECK(as(Type::E5M2, -HUGE_VAL) == -HUGE_VAL);
  CHECK_THROWS_WITH(as(Type::E4M3, -500), "its dtype is f32, and element [0] is -500, which e4m3 cannot hold");
  CHECK_THROWS_WITH(as(Type::E5M2, 65000), "its dtype is f32, and element [0] is 65000, which e5m2 cannot hold");
}

}  // namespace kv::test
