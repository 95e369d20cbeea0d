#include "cc/kernels/top_k.h"

#include <atomic>
#include <limits>

#include "cc/kernels/error.h"
#include "cc/kernels/indices.h"
#include "cc/kernels/sort_loops.h"

namespace txo {
namespace {

// Sorting a key takes about as long as touching this many times its bytes.
constexpr int64_t kSortCost = 16;
// Short rows go through each step in blocks of this many elements, which stay in the first cache.
constexpr int64_t kBlockElements = 1024;

// For work inside a task.
struct OneThread final : Workers {
  int64_t count() const override { return 1; }
  void Spread(int64_t, int64_t, const std::function<void(int64_t)>&) override {}
};

int BitWidth(uint64_t value) { return value == 0 ? 0 : 64 - __builtin_clzll(value); }

template <typename Key>
const KeyLoops<Key>& KeyLoopsOf(const SortLoops& loops) {
  if constexpr (sizeof(Key) == 4) {
    return loops.keys32;
  } else {
    return loops.keys64;
  }
}

// As KeyLoops::sort. A long row is split, round by round, until each thread has several parts.
template <typename Key>
Key* Sort(const SortLoops& table, Key* keys, int64_t rows, int64_t length, int64_t k, Key* spare,
          Workers& workers) {
  const KeyLoops<Key>& loops = KeyLoopsOf<Key>(table);
  const int64_t cost = length * sizeof(Key) * kSortCost, threads = workers.CountFor(cost);
  if (rows > 1 || threads == 1) return loops.sort(keys, rows, length, k, spare);

  struct Part {
    int64_t begin, end;
  };
  const int64_t small = std::max(length / (4 * threads), kMaxNetworkKeys);
  std::vector<Part> parts = {{0, length}};
  for (int round = 0; round < BitWidth(threads) + 2; ++round) {
    std::vector<Part> halves(2 * parts.size());
    workers.ForEach(parts.size(), cost, [&](int64_t i) {
      const auto [begin, end] = halves[2 * i] = parts[i];
      if (end - begin <= small) return;
      const KeySplit split = loops.split(keys + begin, end - begin);
      halves[2 * i].end = begin + split.low_end;
      halves[2 * i + 1] = {begin + split.high_begin, end};
    });
    parts.clear();
    for (const Part& half : halves) {
      if (half.begin < std::min(half.end, k)) parts.push_back(half);
    }
  }
  workers.ForEach(parts.size(), cost, [&](int64_t i) {
    const auto [begin, end] = parts[i];
    loops.sort(keys + begin, 1, end - begin, std::min(end, k) - begin, nullptr);
  });
  return keys;
}

// What all rows have in common.
struct Plan {
  Plan(const Array& input, const Array& values, const std::optional<Array>& indices)
      : floats(input.dtype == DType::kFloat32 || input.dtype == DType::kFloat64),
        length(input.shape.back()),
        k(values.shape.back()),
        groups(std::max<int64_t>(CeilDiv(2 * k, kGroupStep) * kGroupStep, length < 2048 ? 0 : 64)),
        shortlists(length >= 4 * groups && length > 64),
        block_rows(shortlists ? 1 : CeilDiv(kBlockElements, length)),
        row_cost((length + (shortlists ? groups : length) * kSortCost) * SizeOf(input.dtype) *
                 (indices && !shortlists ? 2 : 1)) {}

  bool floats;
  int64_t length, k;
  int64_t groups;   // For ValueLoops::shortlist.
  bool shortlists;  // Whether k is so small that most of a row need not be sorted.
  int64_t block_rows;
  int64_t row_cost;  // In bytes, for Workers.
};

// Works on one block of rows at a time. Values are handled as their bits, of type Key.
template <typename Key>
class Sorter {
 public:
  Sorter(const Plan& plan, const Array& input, const Array& values,
         const std::optional<Array>& indices)
      : plan_(plan),
        loops_(BestSortLoops()),
        value_loops_(ValueLoopsOf(loops_, plan.floats)),
        input_(input.as<Key>()),
        values_(values.as<Key>()),
        indices_(indices ? &*indices : nullptr) {
    const int64_t elements = plan.block_rows * plan.length;
    const int64_t bytes = elements * (indices ? sizeof(int64_t) : sizeof(Key));
    if (indices || !SortsInOutput()) keys_ = Scratch(bytes);
    if (plan.block_rows > 1) spare_ = Scratch(bytes);
    if (plan.shortlists) {
      positions_ = Scratch(elements * sizeof(int32_t));
      finalists_ = Scratch(elements * sizeof(Key));
    }
  }

  // Allocates only if `workers` has several threads.
  void Run(int64_t first_row, int64_t rows, Workers& workers) const {
    Block block = {input_ + first_row * plan_.length, rows, plan_.length, first_row * plan_.k};
    if (plan_.shortlists) {
      const int32_t* positions = block.positions = positions_.as<int32_t>();
      block.length = Shortlist(block.values, workers);
      Key* finalists = finalists_.as<Key>();
      for (int64_t i = 0; i < block.length; ++i) finalists[i] = block.values[positions[i]];
      block.values = finalists;
    }
    if (!indices_) return SortValues(block, workers);
    const int position_bits = sizeof(Key) == 4 ? 32 : BitWidth(rows * block.length - 1);
    const int64_t* pairs = SortPairs(block, position_bits, workers);
    if (indices_->dtype == DType::kInt64) {
      WritePairs(block, pairs, position_bits, indices_->as<int64_t>(), workers);
    } else {
      WritePairs(block, pairs, position_bits, indices_->as<int32_t>(), workers);
    }
  }

 private:
  struct Block {
    const Key* values;
    int64_t rows, length;
    int64_t first_result;
    const int32_t* positions = nullptr;  // Where shortlisted values were in their row.
  };

  static const ValueLoops<Key>& ValueLoopsOf(const SortLoops& loops, bool floats) {
    if constexpr (sizeof(Key) == 4) {
      return loops.values32[floats];
    } else {
      return loops.values64[floats];
    }
  }

  bool SortsInOutput() const { return plan_.k == plan_.length; }

  // As Workers::ForRanges, but without its divisions for a short row.
  template <typename Task>
  static void ForElements(int64_t count, Workers& workers, const Task& task) {
    if (count < 1 << 16) return task(0, count);
    workers.ForRanges(count, 4 * sizeof(Key), task);
  }

  // Fills `positions_`, and returns how many there are. Each thread lists a slice of a long row.
  int64_t Shortlist(const Key* row, Workers& workers) const {
    int32_t* positions = positions_.as<int32_t>();
    const auto list = [&](int64_t begin, int64_t end) {
      return value_loops_.shortlist(row + begin, end - begin, plan_.k, plan_.groups,
                                    finalists_.as<Key>() + begin, positions + begin);
    };
    const int64_t threads = workers.CountFor(plan_.row_cost);
    if (threads == 1) return list(0, plan_.length);

    const int64_t slices = std::min(threads, CeilDiv(plan_.length, 16 * plan_.groups));
    const auto start = [&](int64_t slice) { return PartStart(plan_.length, slices, slice); };
    std::vector<int64_t> counts(slices);
    workers.ForEach(slices, plan_.row_cost,
                    [&](int64_t slice) { counts[slice] = list(start(slice), start(slice + 1)); });
    int64_t total = 0;
    for (int64_t slice = 0; slice < slices; ++slice) {
      const int64_t begin = start(slice);
      for (int64_t i = 0; i < counts[slice]; ++i) positions[total++] = begin + positions[begin + i];
    }
    return total;
  }

  void SortValues(const Block& block, Workers& workers) const {
    const int64_t k = plan_.k;
    Key* out = values_ + block.first_result;
    Key* keys = SortsInOutput() ? out : keys_.as<Key>();
    std::atomic<bool> lossy = false;
    ForElements(block.rows * block.length, workers, [&](int64_t begin, int64_t end) {
      if (value_loops_.encode(block.values + begin, end - begin, keys + begin))
        lossy.store(true, std::memory_order_relaxed);
    });
    const Key* sorted = Sort(loops_, keys, block.rows, block.length, k, spare_.as<Key>(), workers);
    if (k == block.length || block.rows == 1) {
      ForElements(block.rows * k, workers, [&](int64_t begin, int64_t end) {
        value_loops_.decode(sorted + begin, end - begin, out + begin);
      });
    } else {
      for (int64_t row = 0; row < block.rows; ++row)
        value_loops_.decode(sorted + row * block.length, k, out + row * k);
    }
    for (int64_t row = 0; lossy && row < block.rows; ++row)
      RestoreBits(block.values + row * block.length, out + row * k);
  }

  // Decoding has given each NaN the bits of -0.0, and each zero those of 0.0. Copies the row's own
  // over them, in their order.
  void RestoreBits(const Key* row, Key* out) const {
    constexpr Key kSign = std::numeric_limits<Key>::min();
    constexpr Key kInfinity = sizeof(Key) == 4 ? Key(0x7f800000) : Key(0x7ff0000000000000);
    Key* const end = out + plan_.k;
    Key* const numbers = std::partition_point(out, end, [](Key bits) { return bits == kSign; });
    Key* zero = std::partition_point(numbers, end, [](Key bits) { return bits > 0; });
    Key* const negatives = std::partition_point(zero, end, [](Key bits) { return bits == 0; });
    for (const Key* from = row; out < numbers; ++from) out += ((*out = *from) & ~kSign) > kInfinity;
    for (const Key* from = row; zero < negatives; ++from) zero += ((*zero = *from) & ~kSign) == 0;
  }

  // Sorts words that have a key in their high bits and a position in the block in their low ones.
  const int64_t* SortPairs(const Block& block, int position_bits, Workers& workers) const {
    const int64_t count = block.rows * block.length;
    int64_t* pairs = keys_.as<int64_t>();
    const auto sort = [&] {
      return Sort(loops_, pairs, block.rows, block.length, plan_.k, spare_.as<int64_t>(), workers);
    };
    if constexpr (sizeof(Key) == 4) {
      ForElements(count, workers, [&](int64_t begin, int64_t end) {
        loops_.pair32[plan_.floats](block.values + begin, end - begin, begin, pairs + begin);
      });
      return sort();
    } else {
      // Wide keys may have to give up their lowest bits to make room for the position.
      ForElements(count, workers, [&](int64_t begin, int64_t end) {
        value_loops_.encode(block.values + begin, end - begin, pairs + begin);
      });
      const KeyRange range = loops_.range64(pairs, count);
      const int dropped_bits = std::max(0, BitWidth(range.max - range.min) + position_bits - 63);
      ForElements(count, workers, [&](int64_t begin, int64_t end) {
        loops_.pair64(pairs + begin, end - begin, range.min, dropped_bits, position_bits, begin);
      });
      int64_t* sorted = sort();
      for (int64_t row = 0; dropped_bits > 0 && row < block.rows; ++row)
        BreakTies(block, sorted + row * block.length, position_bits, workers);
      return sorted;
    }
  }

  // Sorts each run of pairs whose shortened keys are equal again, by the bits that were dropped.
  void BreakTies(const Block& block, int64_t* pairs, int position_bits, Workers& workers) const {
    const int64_t k = plan_.k, position_mask = (int64_t{1} << position_bits) - 1;
    for (int64_t begin = 0, end; begin < k; begin = end) {
      const auto ties = [&](int64_t pair) { return (pair ^ pairs[begin]) <= position_mask; };
      for (end = begin + 1; end < k && ties(pairs[end]);) ++end;
      // The last run may have members anywhere in the unsorted rest.
      if (end == k) end = std::partition(pairs + k, pairs + block.length, ties) - pairs;
      if (end - begin == 1) continue;

      // The run's keys differ by less than 2^32, and positions have at most 31 bits.
      const auto key_of = [&](int64_t pair) {
        Key key;
        value_loops_.encode(block.values + (pair & position_mask), 1, &key);
        return key;
      };
      const Key base = key_of(pairs[begin]);
      for (int64_t i = begin; i < end; ++i)
        pairs[i] = uint64_t(key_of(pairs[i]) - base) << position_bits | (pairs[i] & position_mask);
      Sort<int64_t>(loops_, pairs + begin, 1, end - begin, k - begin, nullptr, workers);
    }
  }

  template <typename Index>
  void WritePairs(const Block& block, const int64_t* pairs, int position_bits, Index* indices,
                  Workers& workers) const {
    ForElements(plan_.k, workers, [&](int64_t begin, int64_t end) {
      // Copies, which the stores below cannot be suspected of changing.
      const auto [from, rows, length, first_result, positions] = block;
      const int64_t k = plan_.k, position_mask = (int64_t{1} << position_bits) - 1;
      const int64_t* sorted = pairs;
      Key* to_values = values_ + first_result;
      Index* to_indices = indices + first_result;
      for (int64_t start = 0; start < rows * length; start += length) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t position = sorted[start + i] & position_mask;
          to_values[i] = from[position];
          to_indices[i] = positions ? positions[position] : position - start;
        }
        to_values += k, to_indices += k;
      }
    });
  }

  const Plan& plan_;
  const SortLoops& loops_;
  const ValueLoops<Key>& value_loops_;
  const Key* const input_;
  Key* const values_;
  const Array* const indices_;
  Scratch keys_, spare_, positions_, finalists_;
};

template <typename Key>
void TopKOfBits(const Array& input, const Array& values, const std::optional<Array>& indices,
                Workers& workers) {
  const Plan plan(input, values, indices);
  const int64_t rows = values.size() / plan.k, cost = rows * plan.row_cost;
  const int64_t threads = workers.CountFor(cost);
  if (rows < threads && workers.CountFor(plan.row_cost) > rows) {
    const Sorter<Key> sorter(plan, input, values, indices);
    for (int64_t row = 0; row < rows; ++row) sorter.Run(row, 1, workers);
    return;
  }

  // A task may not allocate, so there is one per thread, which takes rows until none are left.
  const int64_t step = plan.block_rows * CeilDiv(256 << 10, plan.block_rows * plan.row_cost);
  std::vector<Sorter<Key>> sorters;
  for (int64_t i = std::min(threads, CeilDiv(rows, step)); i > 0; --i)
    sorters.emplace_back(plan, input, values, indices);
  std::atomic<int64_t> next = 0;
  workers.ForEach(sorters.size(), cost, [&](int64_t task) {
    OneThread alone;
    for (int64_t begin; (begin = next.fetch_add(step)) < rows;) {
      const int64_t end = std::min(rows, begin + step);
      for (int64_t row = begin; row < end; row += plan.block_rows)
        sorters[task].Run(row, std::min(plan.block_rows, end - row), alone);
    }
  });
}

}  // namespace

void HeapSort(int32_t* keys, int64_t count) { std::partial_sort(keys, keys + count, keys + count); }
void HeapSort(int64_t* keys, int64_t count) { std::partial_sort(keys, keys + count, keys + count); }

void TopK(const Array& input, const Array& values, const std::optional<Array>& indices,
          Workers& workers) {
  if (values.shape.back() > input.shape.back()) {
    throw InvalidArgument("input must have at least k columns. Had ", input.shape.back(),
                          ", needed ", values.shape.back());
  }
  if (values.size() == 0) return;
  CheckRowCount("The length of the last axis", input.shape.back());
  switch (input.dtype) {
    case DType::kFloat32:
    case DType::kInt32:
      return TopKOfBits<int32_t>(input, values, indices, workers);
    case DType::kFloat64:
    case DType::kInt64:
      return TopKOfBits<int64_t>(input, values, indices, workers);
    default:
      throw Error(Code::kUnimplemented, "TopK does not take ", NameOf(input.dtype));
  }
}

}  // namespace txo
