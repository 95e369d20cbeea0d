// The kernels for linear algebra and for rearranging rows, in buffers of exactly the right size.
#include <cmath>
#include <numeric>

#include "cc/kernels/count.h"
#include "cc/kernels/linear_algebra.h"
#include "cc/kernels/permute.h"
#include "tests/cc/check.h"
#include "tests/cc/kernel_support.h"

namespace txo {
namespace {

using Kind = MatrixProblem::Kind;

struct Matrices {
  Matrices(int64_t count, int64_t rows, int64_t columns)
      : shape{count, rows, columns}, values(Volume(shape)) {}

  Array array() { return {DType::kFloat64, shape, values.data()}; }
  double& at(int64_t place, int64_t row, int64_t column) {
    return values[(place * shape[1] + row) * shape[2] + column];
  }

  Shape shape;
  std::vector<double> values;
};

Matrices Random(int64_t count, int64_t rows, int64_t columns) {
  Matrices matrices(count, rows, columns);
  for (double& value : matrices.values) value = std::normal_distribution<>()(generator);
  return matrices;
}

// Checks that `whole` is a * diag(scales) * b, or with `turned` a * diag(scales) * b'.
void CheckProduct(Matrices& whole, Matrices& a, Matrices& b, bool turned,
                  Matrices* scales = nullptr) {
  for (int64_t i = 0; i < Volume(whole.shape); i += 7) {
    const int64_t place = i / Volume(whole.shape, 1), column = i % whole.shape[2];
    const int64_t row = i / whole.shape[2] % whole.shape[1];
    double sum = 0;
    for (int64_t k = 0; k < a.shape[2]; ++k) {
      sum += a.at(place, row, k) * (scales ? scales->at(place, 0, k) : 1) *
             (turned ? b.at(place, column, k) : b.at(place, k, column));
    }
    CHECK(std::abs(sum - whole.values[i]) < 1e-8);
  }
}

void Solve(Kind kind, const std::vector<Array>& args, const std::vector<Array>& results) {
  CHECK(SolveMatrices({kind, /*lower=*/true}, args, results, workers).empty());
}

Array AsVectors(Matrices& rows) {
  return {DType::kFloat64, {rows.shape[0], rows.shape[2]}, rows.values.data()};
}

void TestSquare(int64_t count, int64_t n, int64_t sides) {
  // Symmetric, and definite by its large diagonal.
  Matrices a = Random(count, n, n), right = Random(count, n, sides);
  for (int64_t place = 0; place < count; ++place) {
    for (int64_t i = 0; i < n; ++i) {
      a.at(place, i, i) += 2 * n + 5;
      for (int64_t j = 0; j < i; ++j) a.at(place, j, i) = a.at(place, i, j);
    }
  }
  Matrices factor(count, n, n), solution(count, n, sides), values(count, 1, n);
  Solve(Kind::kCholesky, {a.array()}, {factor.array()});
  CheckProduct(a, factor, factor, true);
  Solve(Kind::kTriangularSolve, {factor.array(), right.array()}, {solution.array()});
  CheckProduct(right, factor, solution, false);
  Solve(Kind::kSolve, {a.array(), right.array()}, {solution.array()});
  CheckProduct(right, a, solution, false);
  Solve(Kind::kInverse, {a.array()}, {factor.array()});
  CheckProduct(solution, factor, right, false);
  Solve(Kind::kEigen, {a.array()}, {AsVectors(values), factor.array()});
  CheckProduct(a, factor, factor, true, &values);
}

void TestOblong(int64_t count, int64_t rows, int64_t columns) {
  const int64_t rank = std::min(rows, columns);
  Matrices a = Random(count, rows, columns), left(count, rows, rank), upper(count, rank, columns);
  Matrices right(count, columns, rank), values(count, 1, rank);
  Solve(Kind::kQr, {a.array()}, {left.array(), upper.array()});
  CheckProduct(a, left, upper, false);
  Solve(Kind::kSvd, {a.array()}, {AsVectors(values), left.array(), right.array()});
  CheckProduct(a, left, right, true, &values);
}

Array Integers(std::vector<int32_t>& values, Shape shape) {
  return {DType::kInt32, std::move(shape), values.data()};
}

// Stitching undoes a partition, and a part has as many rows as a count gives.
void TestPartitionAndStitch(int64_t rows, int64_t width, int count) {
  auto data = Draw<int32_t>(rows * width, 0, 1000), parts = Draw<int32_t>(rows, 0, count);
  std::vector<int32_t> numbers(rows), stitched, sizes(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<std::vector<int32_t>> buffers(2 * count);
  std::vector<Array> pieces(count), places(count);
  const auto partition = [&](const Array& whole, std::vector<Array>& results, int first) {
    const auto allocate = [&](int part, int64_t size) {
      Shape shape = whole.shape;
      shape[0] = size;
      buffers[first + part].resize(Volume(shape));
      return results[part] = Integers(buffers[first + part], shape);
    };
    CHECK(PartitionRows(whole, Integers(parts, {rows}), count, allocate, workers));
  };
  partition(Integers(data, {rows, width}), pieces, 0);
  partition(Integers(numbers, {rows}), places, count);
  const auto allocate = [&](int64_t size) {
    stitched.resize(size * width);
    return Integers(stitched, {size, width});
  };
  CHECK(StitchRows(places, pieces, allocate, workers) && stitched == data);
  CHECK(CountInRows(Integers(parts, {1, rows}), {DType::kInt32, {0}}, false,
                    Integers(sizes, {1, count}), workers));
  for (int part = 0; part < count; ++part) CHECK(sizes[part] == pieces[part].shape[0]);
}

void TestIndices(int64_t size) {
  std::vector<int32_t> order(size), inverse(size), sizes{int32_t(size), 3}, coordinates(2 * size);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), generator);
  CHECK(InvertPermutation(Integers(order, {size}), Integers(inverse, {size}), workers));
  CHECK(Unravel(Integers(order, {size}), Integers(sizes, {2}), Integers(coordinates, {2, size}),
                workers));
  for (int64_t i = 0; i < size; ++i)
    CHECK(inverse[order[i]] == i && 3 * coordinates[i] + coordinates[size + i] == order[i]);
  order.back() = size;
  CHECK(!InvertPermutation(Integers(order, {size}), Integers(inverse, {size}), workers));
}

}  // namespace
}  // namespace txo

int main() {
  using namespace txo;
  for (int round = 0; round < 12; ++round) {
    TestSquare(OneOf({1, 5}), OneOf({1, 2, 7, 33, 70}), OneOf({1, 3, 20}));
    TestOblong(OneOf({1, 5}), OneOf({1, 6, 45}), OneOf({1, 9, 38}));
    TestPartitionAndStitch(OneOf({1, 50, 40000}), OneOf({1, 3, 32}), OneOf({1, 2, 9}));
    TestIndices(OneOf({1, 77, 500000}));
  }
}
