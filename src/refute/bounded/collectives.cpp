// What the lanes of a warp do together. A fragment is held once for its warp, as a row-major matrix.
#include "execute/interpreter/matrix_layout.hpp"
#include "refute/bounded/executor.hpp"

namespace kv::ensures_bounded {

using ir::Mode;
using Role = ir::Fragment::Role;

// NOLINTBEGIN(bugprone-unchecked-optional-access): valid IR has these targets and fragments

void Executor::exchange(const ir::Stmt& stmt, int first) {
  std::array<Bits, kWarpSize> given{};
  std::array<int64_t, kWarpSize> operands{};
  const bool votes = stmt.values.size() == 1;
  Bits ballot = 0;
  for (int own = 0; own < kWarpSize; ++own) {
    given[own] = value(stmt.values[0], first + own);
    if (votes) ballot |= given[own] << own;
    if (!votes) operands[own] = number(stmt.values[1], first + own) & (kWarpSize - 1);
  }
  for (int own = 0; own < kWarpSize; ++own) {
    const int64_t n = operands[own];
    int64_t source = own ^ n;
    if (stmt.mode == Mode::Shuffle) source = n;
    if (stmt.mode == Mode::ShuffleUp) source = own - n;
    if (stmt.mode == Mode::ShuffleDown) source = own + n;
    Bits result = given[source >= 0 && source < kWarpSize ? source : own];
    if (stmt.mode == Mode::Ballot) result = ballot;
    if (stmt.mode == Mode::Any) result = ballot != 0 ? 1 : 0;
    if (stmt.mode == Mode::All) result = ballot == 0xffffffff ? 1 : 0;
    store(stmt.target->symbol, 0, first + own, result);
  }
}

void Executor::move_tile(const ir::Stmt& stmt, int first) {
  const bool loads = stmt.kind == ir::StmtKind::LoadTile;
  const ir::Place& memory = loads ? stmt.sources[0] : *stmt.target;
  const ir::Place& held = loads ? *stmt.target : stmt.sources[0];
  const ir::Fragment& fragment = *symbol(held.symbol).fragment;
  const int64_t corner = offset(memory.symbol, memory.indices, first);
  const int64_t start = offset(held.symbol, held.indices, first);
  const int64_t pitch = storage_[memory.symbol].strides.end()[-2];
  spend(int64_t{fragment.rows()} * fragment.columns());
  for (int64_t row = 0; row < fragment.rows(); ++row) {
    for (int64_t column = 0; column < fragment.columns(); ++column) {
      const int64_t at = corner + (stmt.mode == Mode::ColumnMajor ? column * pitch + row : row * pitch + column);
      Bits& cell = own_cell(held.symbol, start + row * fragment.columns() + column, first);
      if (loads) {
        cell = load(memory.symbol, at, first);
      } else {
        store(memory.symbol, at, first, cell);
      }
    }
  }
}

void Executor::load_matrix(const ir::Stmt& stmt, int first) {
  constexpr int kRows = 8;
  const ir::Place& source = stmt.sources[0];
  const ir::Place& target = *stmt.target;
  const int run = source.width / 4;  // the elements of one register
  std::array<int64_t, kWarpSize> rows{};
  for (int own = 0; own < kRows * (target.width / run); ++own)
    rows[own] = offset(source.symbol, source.indices, first + own);
  for (int own = 0; own < kWarpSize; ++own) {
    const int64_t start = offset(target.symbol, target.indices, first + own);
    for (int i = 0; i < target.width; ++i) {
      int row = own / 4;
      int column = run * (own % 4) + i % run;
      if (stmt.mode == Mode::Transposed) std::swap(row, column);
      store(target.symbol, start + i, first + own, load(source.symbol, rows[kRows * (i / run) + row] + column, first));
    }
  }
}

void Executor::multiply_matrices(const ir::Stmt& stmt, int first) {
  const std::optional<ir::Fragment>& fragment = symbol(stmt.target->symbol).fragment;
  const int m = fragment ? fragment->m : 16;
  const int n = fragment ? fragment->n : 8;
  const int k = fragment ? fragment->k : 2 * stmt.sources[0].width;
  const auto cells = [&](const ir::Place& place, Role role, int count) {
    std::vector<Bits*> matrix(count);
    for (int own = 0; own < kWarpSize; ++own) {
      const int64_t start = offset(place.symbol, place.indices, first + own);
      for (int i = 0; i < count / kWarpSize; ++i) {
        const int position = fragment ? i * kWarpSize + own : interpreter::mma_position(role, k, own, i);
        matrix[position] = &own_cell(place.symbol, start + (fragment ? position : i), first + own);
      }
    }
    return matrix;
  };
  const std::vector<Bits*> a = cells(stmt.sources[0], Role::A, m * k);
  const std::vector<Bits*> b = cells(stmt.sources[1], Role::B, k * n);
  const std::vector<Bits*> sums = cells(*stmt.target, Role::Accumulator, m * n);
  const bool of_floats = is_float(symbol(stmt.target->symbol).type);
  spend(int64_t{m} * n * k / 8);
  std::vector<Bits> results(sums.size());
  for (int cell = 0; cell < m * n; ++cell) {
    Bits sum = *sums[cell];
    for (int i = 0; i < k; ++i) {
      const Bits left = *a[cell / n * k + i];
      const Bits right = *b[i * n + cell % n];
      sum = of_floats ? reals_.add(sum, reals_.multiply(left, right)) : sum + left * right;
    }
    results[cell] = of_floats ? sum : static_cast<Bits>(int64_t{static_cast<int32_t>(sum)});
  }
  for (size_t cell = 0; cell < sums.size(); ++cell) *sums[cell] = results[cell];
}

// NOLINTEND(bugprone-unchecked-optional-access)

}  // namespace kv::ensures_bounded
