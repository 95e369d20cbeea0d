// TopK, Scan, FillRandom, SearchSorted and Take against plain loops, in buffers of exactly the
// right size. An argument multiplies the number of rounds.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "cc/kernels/error.h"
#include "cc/kernels/philox.h"
#include "cc/kernels/scan.h"
#include "cc/kernels/search_sorted.h"
#include "cc/kernels/sort_loops.h"
#include "cc/kernels/take.h"
#include "cc/kernels/top_k.h"
#include "tests/cc/check.h"
#include "tests/cc/kernel_support.h"

namespace txo {
namespace {

uint64_t Draw64() { return uint64_t{generator()} << 32 | generator(); }

template <typename T>
bool SameBits(const T& a, const T& b) {
  return std::memcmp(&a, &b, sizeof(T)) == 0;
}

// Int32 or int64, at random.
struct Indices {
  explicit Indices(const Shape& shape)
      : array{generator() % 2 ? DType::kInt32 : DType::kInt64, shape}, bytes(array.bytes(), 7) {
    array.data = bytes.data();
  }

  Array array;
  std::vector<char> bytes;
};

// Patterns that trouble a sort: runs, ties, near ties, and the ends of the type's range.
template <typename T>
std::vector<T> DrawAwkward(int64_t size) {
  using Limits = std::numeric_limits<T>;
  const T special[] = {Limits::max(),
                       Limits::lowest(),
                       Limits::infinity(),
                       -Limits::infinity(),
                       Limits::quiet_NaN(),
                       -Limits::quiet_NaN(),
                       T(0.0),
                       T(-0.0)};
  const int64_t pattern = generator() % 6, spread = OneOf({1, 3, 1000, 1 << 30});
  const int64_t special_share = OneOf({0, 0, 1, 60, 100});
  const uint64_t center = Draw64();
  std::vector<T> values(size);
  for (int64_t i = 0; i < size; ++i) {
    const uint64_t random = Draw64(), bits = pattern == 0 ? random : center + random % spread;
    const int64_t plain[] = {i, -i, std::min(i, size - i), int64_t(random % spread) - spread / 2};
    if (pattern < 2) {
      std::memcpy(&values[i], &bits, sizeof(T));
    } else {
      values[i] = plain[pattern - 2];
    }
    if (int64_t(random >> 40) % 100 < special_share) values[i] = special[random >> 32 & 7];
  }
  return values;
}

template <typename T>
void TestTopK(DType dtype, int64_t rows, int64_t length, int64_t k) {
  auto input = DrawAwkward<T>(rows * length);
  std::vector<T> values(rows * k), alone(rows * k);
  const Indices indices({rows, k});
  const Array array{dtype, {rows, length}, input.data()};
  TopK(array, {dtype, {rows, k}, values.data()}, indices.array, workers);
  TopK(array, {dtype, {rows, k}, alone.data()}, std::nullopt, workers);
  for (int64_t row = 0; row < rows && k > 0; ++row) {
    const T* from = &input[row * length];
    const auto precedes = [&](int64_t i, int64_t j) {
      const T a = from[i], b = from[j];
      return a > b || (a != a && b == b) || (i < j && (a == b || (a != a && b != b)));
    };
    int64_t last = -1;
    for (int64_t i = row * k; i < (row + 1) * k; ++i) {
      const int64_t index = indices.array.IndexAt(i);
      CHECK(0 <= index && index < length && (last < 0 || precedes(last, index)));
      CHECK(SameBits(values[i], from[index]) && SameBits(alone[i], from[index]));
      last = index;
    }
    int64_t ahead = 0;
    for (int64_t i = 0; i < length; ++i) ahead += precedes(i, last);
    CHECK(ahead == k - 1);
  }
}

template <typename T>
void TestScan(DType dtype, int64_t outer, int64_t length, int64_t inner) {
  const bool product = generator() % 2, exclusive = generator() % 2, reverse = generator() % 2;
  auto input = Draw<T>(outer * length * inner, -3, 4);
  if (product) std::replace(input.begin(), input.end(), T(0), T(1));
  if (!input.empty()) {
    input[generator() % input.size()] = std::numeric_limits<T>::infinity();
    input[generator() % input.size()] = std::numeric_limits<T>::quiet_NaN();
  }
  std::vector<T> got(input.size(), 7);
  const Shape shape = {outer, length, inner};
  Scan(product ? Combiner::kProd : Combiner::kSum, {dtype, shape, input.data()}, 1, exclusive,
       reverse, {dtype, shape, got.data()}, workers);
  for (int64_t line = 0; line < outer * inner; ++line) {
    T total = product;
    for (int64_t i = 0; i < length; ++i) {
      const int64_t step = reverse ? length - 1 - i : i;
      const int64_t at = (line / inner * length + step) * inner + line % inner;
      const T next = product ? total * input[at] : total + input[at];
      const T want = exclusive ? total : next;
      CHECK(SameBits(got[at], want) || (got[at] != got[at] && want != want));
      total = next;
    }
  }
}

template <typename T>
void TestSearchSorted(DType dtype, int64_t batch, int64_t length, int64_t count) {
  const bool upper = generator() % 2, tidy = generator() % 2;
  auto sorted = tidy ? Draw<T>(batch * length, 0, length + 1) : DrawAwkward<T>(batch * length);
  auto values = tidy ? Draw<T>(batch * count, -1, length + 2) : DrawAwkward<T>(batch * count);
  for (int64_t row = 0; tidy && row < batch; ++row)
    std::sort(sorted.data() + row * length, sorted.data() + (row + 1) * length);
  const Indices got({batch, count});
  SearchSorted({dtype, {batch, length}, sorted.data()}, {dtype, {batch, count}, values.data()},
               upper, got.array, workers);
  for (int64_t i = 0; i < batch * count; ++i) {
    const T *begin = sorted.data() + i / count * length, *end = begin + length;
    const T* want =
        upper ? std::upper_bound(begin, end, values[i]) : std::lower_bound(begin, end, values[i]);
    CHECK(got.array.IndexAt(i) == want - begin);
  }
}

// Many small cases, and then some that are large enough for several threads.
template <typename T>
void TestType(DType dtype) {
  for (int round = 0; round < 100; ++round) {
    const int64_t length = generator() % OneOf({4, 20, 70, 300, 1000, 5000});
    const int64_t rows = std::min(OneOf({0, 1, 1, 3, 300}), 5000 / (length + 1));
    const int64_t k = OneOf({1, 5, int64_t(generator() % (length + 1)), length / 10, length});
    TestTopK<T>(dtype, rows, length, std::min(k, length));
    TestScan<T>(dtype, OneOf({0, 1, 3}), OneOf({0, 1, 5, 16, 37}), OneOf({1, 1, 3, 8, 19, 71}));
    TestSearchSorted<T>(dtype, OneOf({0, 1, 7}), length % 200, OneOf({0, 1, 50}));
  }
  const int64_t size = 210000 / sizeof(T), rows = OneOf({1, 9, 500});
  TestTopK<T>(dtype, 1, size, OneOf({size, size / 3}));
  TestTopK<T>(dtype, rows, size / rows, size / rows);
  TestSearchSorted<T>(dtype, 3, 300, 7500);
}

void TestHeapSort() {
  auto keys = Draw<int64_t>(1000, -50, 50);
  HeapSort(keys.data(), keys.size());
  CHECK(std::is_sorted(keys.begin(), keys.end()));
}

std::array<uint32_t, 4> Philox(uint64_t key, unsigned __int128 counter) {
  uint32_t a = counter, b = counter >> 32, c = counter >> 64, d = counter >> 96;
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t from_a = uint64_t{0xd2511f53} * a, from_c = uint64_t{0xcd9e8d57} * c;
    a = from_c >> 32 ^ b ^ (key + round * 0x9e3779b9), b = from_c;
    c = from_a >> 32 ^ d ^ ((key >> 32) + round * 0xbb67ae85), d = from_a;
  }
  return {a, b, c, d};
}

void TestRandom(int64_t size) {
  const uint64_t key = Draw64();
  const uint64_t counter[] = {OneOf({0, int64_t{1} << 32, INT64_MIN}) - uint64_t{generator() % 40},
                              generator() % 2 ? Draw64() : UINT64_MAX};
  std::vector<uint32_t> bits(size);
  std::vector<float> uniform(size), normal(size);
  FillRandom(Distribution::kBits, key, counter, {DType::kUint32, {size}, bits.data()}, workers);
  FillRandom(Distribution::kUniform, key, counter, {DType::kFloat32, {size}, uniform.data()},
             workers);
  FillRandom(Distribution::kNormal, key, counter, {DType::kFloat32, {size}, normal.data()},
             workers);
  const auto start = static_cast<unsigned __int128>(counter[1]) << 64 | counter[0];
  for (int64_t i = 0; i < size; ++i) {
    const auto words = Philox(key, start + i / 4);
    const auto fraction = [&](int word) { return (words[word] & 0x7fffff) * 0x1p-23f; };
    CHECK(bits[i] == words[i % 4] && uniform[i] == fraction(i % 4));
    const double radius = std::sqrt(-2 * std::log(std::max(fraction(i & 2), 1e-7f)));
    const float angle = 2 * M_PI * fraction((i & 2) + 1);
    const double want = radius * (i % 2 ? std::cos(angle) : std::sin(angle));
    CHECK(std::abs(normal[i] - want) <= 1e-6 * std::abs(want) + 1e-12);
  }
}

void TestTake(int64_t outer, int64_t rows, int64_t inner, int64_t count) {
  auto source = Draw<uint8_t>(outer * rows * inner, 0, 256);
  std::vector<uint8_t> got(outer * count * inner);
  const Indices indices({count});
  for (int64_t i = 0; i < count; ++i) indices.array.SetIndex(i, generator() % rows);
  const auto take = [&] {
    Take({DType::kUint8, {outer, rows, inner}, source.data()}, indices.array,
         {DType::kUint8, {outer, count, inner}, got.data()}, workers);
  };
  take();
  if (got.empty()) return;
  for (int64_t i = 0; i < outer * count; ++i) {
    const int64_t row = i / count * rows + indices.array.IndexAt(i % count);
    CHECK(std::memcmp(&got[i * inner], &source[row * inner], inner) == 0);
  }

  const int64_t victim = generator() % count, bad = OneOf({-1, rows, INT32_MIN, INT32_MAX});
  indices.array.SetIndex(count - 1, -5);
  indices.array.SetIndex(victim, bad);
  const auto error = Attempt(take);
  CHECK(error &&
        error->what() == Concat("indices[", victim, "] = ", bad, " is not in [0, ", rows, ")"));
}

void TestAll() {
  TestType<float>(DType::kFloat32);
  TestType<double>(DType::kFloat64);
  TestType<int32_t>(DType::kInt32);
  TestType<int64_t>(DType::kInt64);
  TestTopK<double>(DType::kFloat64, 1, 400000, OneOf({3, 1000}));
  TestHeapSort();
  TestScan<double>(DType::kFloat64, 2, 45, 2300);
  TestScan<int64_t>(DType::kInt64, 200, 1001, 1);
  for (int64_t size : {0, 1, 6, 127, 128, 129, 1000, 140001}) TestRandom(size);
  for (int round = 0; round < 100; ++round) {
    TestTake(OneOf({0, 1, 1, 3}), OneOf({1, 17}),
             OneOf({0, 1, 2, 3, 4, 7, 8, 12, 16, 20, 32, 40, 64, 65, 300}), OneOf({0, 1, 50}));
  }
  TestTake(2, 2000, 300, 3000);
  TestTake(700, 3, 100, 30);
}

}  // namespace
}  // namespace txo

int main(int argc, char** argv) {
  for (int rounds = argc > 1 ? std::atoi(argv[1]) : 1; rounds > 0; --rounds) txo::TestAll();
}
