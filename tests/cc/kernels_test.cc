// The kernels and the work queue against plain loops, in buffers of exactly the right size.
#include <algorithm>
#include <map>
#include <numeric>

#include "cc/kernels/add_rows.h"
#include "cc/kernels/arg_extreme.h"
#include "cc/kernels/error.h"
#include "cc/kernels/row_dot.h"
#include "cc/kernels/segment.h"
#include "cc/kernels/unique.h"
#include "cc/kernels/where.h"
#include "tests/cc/check.h"
#include "tests/cc/kernel_support.h"

namespace txo {
namespace {

void TestRows() {
  const int64_t width = OneOf({1, 2, 3, 7, 16, 19, 64, 131}), rows = 37;
  const int64_t count = std::min(OneOf({0, 1, 50, 5000, 150000}), 400000 / width),
                segments = OneOf({1, 9, 20000});
  auto data = Draw<float>(rows * width, -3, 4), weights = Draw<float>(count, -2, 3);
  auto ids = Draw<int64_t>(count, -1, segments);
  auto indices = Draw<int32_t>(count, 0, rows);
  if (generator() % 2) std::sort(ids.begin(), ids.end());
  std::vector<float> want(segments * width), got(want.size(), 7), dots(count);
  for (int64_t i = 0; i < count * width; ++i) {
    if (ids[i / width] >= 0)
      want[ids[i / width] * width + i % width] +=
          data[indices[i / width] * width + i % width] * weights[i / width];
  }

  SegmentProblem problem;
  problem.data = {DType::kFloat32, {rows, width}, data.data()};
  problem.ids = {DType::kInt64, {count}, ids.data()};
  problem.indices = Array{DType::kInt32, {count}, indices.data()};
  problem.weights = Array{DType::kFloat32, {count}, weights.data()};
  problem.out = {DType::kFloat32, {segments, width}, got.data()};
  problem.count = count, problem.data_rows = rows, problem.segments = segments;
  SegmentReduce(problem, workers);
  CHECK(got == want);

  std::fill(got.begin(), got.end(), 0);
  AddRows(problem.out, problem.ids, count, problem.data, *problem.indices, *problem.weights,
          workers);
  CHECK(got == want);

  for (float& value : got) value = generator() % 3;
  RowDot({problem.data, *problem.indices}, {problem.out, problem.ids}, count, width,
         {DType::kFloat32, {count}, dots.data()}, workers);
  for (int64_t i = 0; i < count; ++i) {
    const float* row = &data[indices[i] * width];
    CHECK(dots[i] ==
          (ids[i] < 0 ? 0 : std::inner_product(row, row + width, &got[ids[i] * width], 0.0f)));
  }

  if (count == 0) return;
  const int64_t victim = generator() % count;
  ids[victim] = generator() % 2 ? segments : 0;
  indices[victim] = ids[victim] ? 0 : INT32_MAX;
  CHECK(Attempt([&] { SegmentReduce(problem, workers); }));
}

void TestSearches() {
  const int64_t columns = OneOf({1, 3, 17, 70, 1100, 2500}),
                rows = std::max<int64_t>(1, OneOf({1, 900, 300000}) / columns);
  const int64_t size = rows * columns;
  auto values = Draw<int32_t>(size, 0, OneOf({2, 1000, 1 << 30}));
  const Array input{DType::kInt32, {rows, columns}, values.data()};
  for (int axis : {0, 1}) {
    const int64_t step = axis ? 1 : columns, spacing = axis ? columns : 1;
    std::vector<int64_t> found(input.shape[1 - axis]);
    ArgExtreme(input, axis, false, {DType::kInt64, {int64_t(found.size())}, found.data()}, workers);
    for (size_t i = 0; i < found.size(); ++i) {
      int64_t best = 0;
      for (int64_t k = 0; k < input.shape[axis]; ++k) {
        if (values[i * spacing + k * step] > values[i * spacing + best * step]) best = k;
      }
      CHECK(found[i] == best);
    }
  }

  std::vector<char> flags(size);
  std::vector<int64_t> want;
  for (int64_t i = 0; i < size; ++i) {
    if ((flags[i] = values[i] % 2)) want.insert(want.end(), {i / columns, i % columns});
  }
  const Hits hits({DType::kBool, input.shape, flags.data()}, workers);
  std::vector<int64_t> got(2 * hits.count());
  hits.Write(got.data(), workers);
  CHECK(got == want);

  const int64_t count = std::min<int64_t>(size, 30000);
  std::vector<int32_t> distinct(count), positions(count);
  std::map<int32_t, int32_t> seen;
  const int64_t found = Unique(input, count, {DType::kInt32, {count}, distinct.data()},
                               {DType::kInt32, {count}, positions.data()}, std::nullopt);
  for (int64_t i = 0; i < count; ++i) {
    CHECK(positions[i] == seen.emplace(values[i], seen.size()).first->second);
    CHECK(distinct[positions[i]] == values[i]);
  }
  CHECK(found == int64_t(seen.size()));
}

}  // namespace
}  // namespace txo

int main() {
  for (int round = 0; round < 100; ++round) txo::TestRows();
  for (int round = 0; round < 40; ++round) txo::TestSearches();
}
