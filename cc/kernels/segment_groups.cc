#include "cc/kernels/segment_groups.h"

#include <atomic>
#include <numeric>

#include "cc/kernels/segment_strategies.h"

namespace txo {
namespace {

Groups InGivenOrder(const SegmentProblem& problem) {
  Groups groups;
  groups.own_offsets = Scratch((problem.segments + 1) * sizeof(int32_t));
  groups.offsets = groups.own_offsets.as<int32_t>();
  groups.rows = {problem.data.data,
                 problem.width(),
                 problem.width(),
                 problem.count,
                 problem.indices ? problem.indices->as<int32_t>() : nullptr,
                 problem.weights ? problem.weights->data : nullptr,
                 problem.weights_per_row(),
                 IsFar(problem.data.bytes())};
  return groups;
}

// Calls use(i, places[i]) for each i. A load may wait until the addresses of earlier stores are
// known, so several places are loaded before the first is used.
template <typename Use>
void InBatches(const int32_t* places, int64_t count, const Use& use) {
  constexpr int kBatch = 8;
  int64_t i = 0;
  for (; i + kBatch <= count; i += kBatch) {
    int32_t batch[kBatch];
    for (int n = 0; n < kBatch; ++n) batch[n] = places[i + n];
#pragma GCC unroll 8
    for (int n = 0; n < kBatch; ++n) use(i + n, batch[n]);
  }
  for (; i < count; ++i) use(i, places[i]);
}

// Sets the offsets as CountRows does. Returns false unless the ids are sorted and in range.
bool FindStarts(const SegmentProblem& problem, int32_t* offsets) {
  int64_t next = 0;
  const bool sorted = ForBlocks(0, problem.count, [&](int64_t first, int64_t last) {
    const IndexBlock ids(problem.ids, first, last);
    int32_t starts[IndexBlock::kSize + 16];
    const int64_t runs = BestLoops().find_runs(ids.data(), last - first, starts);
    if (runs == 0 || !ids.Within(std::max<int64_t>(next - 1, 0), problem.segments)) return false;
    for (int64_t run = 0; run < runs; ++run) {
      while (next <= ids[starts[run]]) offsets[next++] = first + starts[run];
    }
    return true;
  });
  if (sorted) std::fill(offsets + next, offsets + problem.segments + 1, problem.count);
  return sorted;
}

// Puts the rows of segments [low, high) in their slots. Returns false for a bad index.
template <int64_t kWeightBytes>
bool PlaceRows(const SegmentProblem& problem, int64_t weight_bytes, uint32_t low, uint32_t high,
               int32_t* cursors, int32_t* placed, char* placed_weights) {
  if (kWeightBytes >= 0) weight_bytes = kWeightBytes;
  const char* weights = problem.weights ? problem.weights->as<char>() : nullptr;
  return ForBlocks(0, problem.count, [&](int64_t first, int64_t last) {
    const IndexBlock id_block(problem.ids, first, last);
    std::optional<IndexBlock> index_block;
    if (problem.indices) {
      index_block.emplace(*problem.indices, first, last);
      if (!IndicesAreValid(problem, *index_block, first, last)) return false;
    }
    const int32_t *ids = id_block.data(), *indices = index_block ? index_block->data() : nullptr;
    int32_t own[IndexBlock::kSize + 16];
    const int64_t count = BestLoops().select_range(ids, last - first, low, high, own);
    int32_t slots[IndexBlock::kSize];
    for (int64_t k = 0; k < count; ++k) slots[k] = ids[own[k]];
    InBatches(slots, count, [&](int64_t k, int32_t id) { slots[k] = cursors[id]++; });
    for (int64_t k = 0; weight_bytes > 0 && k < count; ++k) {
      __builtin_prefetch(placed_weights + slots[std::min(k + 16, count - 1)] * weight_bytes, 1);
      CopyBytes(placed_weights + slots[k] * weight_bytes, weights + (first + own[k]) * weight_bytes,
                weight_bytes);
    }
    for (int64_t k = 0; k < count; ++k) own[k] = indices ? indices[own[k]] : first + own[k];
    InBatches(slots, count, [&](int64_t k, int32_t slot) {
      __builtin_prefetch(placed + slots[std::min(k + 16, count - 1)], 1);
      placed[slot] = own[k];
    });
    return true;
  });
}

// Sets offsets[s] to the number of rows in segments before s. Returns false for a bad id.
bool CountRows(const SegmentProblem& problem, int32_t* offsets, Workers& workers) {
  const int64_t segments = problem.segments, bytes = problem.count * kBytesPerId;
  const int64_t parts = std::min(workers.CountFor(bytes), 1 + 2 * problem.count / (segments + 1));
  const Scratch all_counts(parts * segments * sizeof(int32_t));
  std::atomic<bool> valid = true;
  workers.ForEach(parts, bytes, [&](int64_t part) {
    int32_t* counts = all_counts.as<int32_t>() + part * segments;
    std::fill_n(counts, segments, 0);
    const auto count_block = [&](int64_t first, int64_t last) {
      const IndexBlock block(problem.ids, first, last);
      if (!IdsAreValid(problem, block)) return (valid = false, false);
      InBatches(block.data(), last - first, [=](int64_t, int32_t id) {
        if (id >= 0) ++counts[id];
      });
      return true;
    };
    ForBlocks(PartStart(problem.count, parts, part), PartStart(problem.count, parts, part + 1),
              count_block);
  });
  int32_t rows = offsets[0] = 0;
  for (int64_t segment = 0; segment < segments; ++segment) {
    for (int64_t part = 0; part < parts; ++part)
      rows += all_counts.as<int32_t>()[part * segments + segment];
    offsets[segment + 1] = rows;
  }
  return valid;
}

// Threads that shared segments would fight over cache lines. So each reads all ids, which is cheap,
// and places a range of segments.
bool PlaceAllRows(const SegmentProblem& problem, const int32_t* offsets, int64_t weight_bytes,
                  int32_t* placed, char* placed_weights, Workers& workers) {
  const auto place = weight_bytes == 0    ? PlaceRows<0>
                     : weight_bytes == 4  ? PlaceRows<4>
                     : weight_bytes == 8  ? PlaceRows<8>
                     : weight_bytes == 16 ? PlaceRows<16>
                     : weight_bytes == 32 ? PlaceRows<32>
                                          : PlaceRows<-1>;
  const int64_t bytes = problem.count * kBytesPerId, kept = offsets[problem.segments],
                parts = std::min<int64_t>(workers.CountFor(bytes), 8);
  const auto first_segment = [&](int64_t part) {
    return std::lower_bound(offsets, offsets + problem.segments, PartStart(kept, parts, part)) -
           offsets;
  };
  const Scratch cursors(problem.segments * sizeof(int32_t));
  std::atomic<bool> valid = true;
  workers.ForEach(parts, bytes, [&](int64_t part) {
    const int64_t low = first_segment(part), high = first_segment(part + 1);
    std::copy(offsets + low, offsets + high, cursors.as<int32_t>() + low);
    if (!place(problem, weight_bytes, low, high, cursors.as<int32_t>(), placed, placed_weights))
      valid = false;
  });
  return valid;
}

}  // namespace

std::optional<Groups> GroupBySplits(const SegmentProblem& problem, Workers& workers) {
  Groups groups = InGivenOrder(problem);
  if (problem.ids.dtype == DType::kInt64) {
    std::copy_n(problem.ids.as<int64_t>(), problem.segments + 1, groups.own_offsets.as<int32_t>());
  } else {
    groups.offsets = problem.ids.as<int32_t>();
  }
  if (!problem.indices) return groups;

  const bool narrows = problem.indices->dtype == DType::kInt64;
  if (narrows) {
    groups.own_indices = Scratch(problem.count * sizeof(int32_t));
    groups.rows.indices = groups.own_indices.as<int32_t>();
  }
  const auto take = [&](int64_t first, int64_t last) {
    const IndexBlock indices(*problem.indices, first, last);
    if (narrows)
      std::copy_n(indices.data(), last - first, groups.own_indices.as<int32_t>() + first);
    return indices.Within(0, problem.data_rows);
  };
  std::atomic<bool> valid = true;
  workers.ForRanges(problem.count, 16, [&](int64_t begin, int64_t end) {
    if (!ForBlocks(begin, end, take)) valid = false;
  });
  if (!valid) return std::nullopt;
  return groups;
}

std::optional<Groups> GroupUnsorted(const SegmentProblem& problem, Workers& workers) {
  Groups groups = InGivenOrder(problem);
  if (!CountRows(problem, groups.own_offsets.as<int32_t>(), workers)) return std::nullopt;

  const int64_t kept = groups.offsets[problem.segments];
  const int64_t weight_bytes =
      problem.weights ? groups.rows.weight_stride * SizeOf(problem.weights->dtype) : 0;
  groups.own_indices = Scratch(kept * sizeof(int32_t));
  groups.own_weights = Scratch(kept * weight_bytes);
  groups.rows.count = kept;
  groups.rows.indices = groups.own_indices.as<int32_t>();
  if (problem.weights) groups.rows.weights = groups.own_weights.as();
  if (!PlaceAllRows(problem, groups.offsets, weight_bytes, groups.own_indices.as<int32_t>(),
                    groups.own_weights.as(), workers))
    return std::nullopt;
  return groups;
}

bool GroupIds(const Array& ids, int64_t count, int64_t segments, const Array& offsets,
              const Array& order, Workers& workers) {
  SegmentProblem problem;
  problem.ids = ids, problem.count = count, problem.segments = segments;
  int32_t *starts = offsets.as<int32_t>(), *positions = order.as<int32_t>();
  if (FindStarts(problem, starts)) {
    std::iota(positions, positions + count, 0);
  } else if (CountRows(problem, starts, workers)) {
    PlaceAllRows(problem, starts, 0, positions, nullptr, workers);
  } else {
    std::vector<int32_t> good(count);
    for (int64_t i = 0; i < count; ++i)
      good[i] = uint64_t(ids.IndexAt(i)) < uint64_t(segments) ? ids.IndexAt(i) : -1;
    GroupIds({DType::kInt32, {count}, good.data()}, count, segments, offsets, order, workers);
    return false;
  }
  const int32_t kept = starts[segments];
  std::fill(starts + segments, starts + offsets.size(), kept);
  std::fill(positions + kept, positions + order.size(), 0);
  return true;
}

}  // namespace txo
