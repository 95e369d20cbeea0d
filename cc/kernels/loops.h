// The hot loops of the segment and indexing ops.
#ifndef TXO_KERNELS_LOOPS_H_
#define TXO_KERNELS_LOOPS_H_

#include <cstdint>

#include "cc/kernels/instruction_set.h"

namespace txo {

enum class Combiner { kSum, kProd, kMax, kMin };
enum class Divisor { kNone, kCount, kSqrtCount };

// Row i is data[indices[i] * stride ...][:width] * weights[i * weight_stride].
struct Rows {
  const void* data;
  int64_t width;
  int64_t stride;
  int64_t count;
  const int32_t* indices;  // Null stands for 0, 1, 2 ...
  const void* weights;     // Accumulators. Null stands for ones.
  int64_t weight_stride;
  bool far = true;  // Whether indexed rows are worth prefetching.
};

// Whether reaching into an array of this size at random is worth a prefetch.
constexpr bool IsFar(int64_t bytes) { return bytes > 512 << 10; }

// How a segment's value starts and ends.
struct Ends {
  Divisor divisor = Divisor::kNone;
  // TensorFlow's sorted max and min start from an infinity and give 0 for an empty segment. Its
  // unsorted ones start from the last finite value and leave that there.
  bool sorted_extremes = false;
};

// Run r is the rows from offsets[r] up to offsets[r + 1].
struct Runs {
  const int32_t* offsets;
  int64_t count;
  const int32_t* ids = nullptr;  // A run goes to the segment of its first row. Null stands for r.
};

// Accumulators have the type AccumulatorOf(dtype); `out` has the stride of the rows.
struct SegmentLoops {
  // Combines each run into its row of `out`, as elements or, if `partial`, accumulators.
  void (*reduce)(const Rows&, const Runs&, Ends, bool partial, void* out);
  // The same without a branch between runs, which need ids. Only plain sums of floats have it.
  void (*walk)(const Rows&, const Runs&, void* out);
  void (*fill_empty)(Ends, int64_t size, void* out);
  // Combines row i into accumulators[ids[i]], unless that id is negative. Those may be `far`.
  void (*scatter)(const Rows&, const int32_t* ids, bool far, void* accumulators);
  void (*start)(Ends, int64_t size, void* accumulators);
  void (*merge)(const void* from, int64_t size, void* accumulators);
  // Turns accumulators into elements. `counts` may be null if the ends do not depend on it.
  void (*finish)(const void* accumulators, const int32_t* counts, int64_t segments, int64_t width,
                 Ends, void* out);
};

struct RowLoops {
  // Each row is `shares` vectors of the given width. out[i * shares + s] is the dot product of
  // vector s of the two rows i, without weights.
  void (*dot)(const Rows& left, const Rows& right, int64_t shares, void* out);
  void (*widen)(const void* elements, int64_t size, void* accumulators);
  // Adds row i of the accumulators to the elements at to[i], unless that is null.
  void (*add_totals)(const void* accumulators, int64_t rows, int64_t width, void* const* to);
  // to[i] += from[i], or -= if `subtract`.
  void (*add)(const void* from, int64_t size, bool subtract, void* to);
};

// Row i is at data + min(indices[i], rows - 1) * stride. Each of its floats fills `spread` columns.
struct SpreadRows {
  const float* data;
  const int32_t* indices;  // Read as unsigned. Null stands for 0, 1, 2 ...
  int64_t rows, stride, width, spread;
  int64_t end;  // Of the rows that are worth a prefetch.
};

struct ArgLoops {
  // The position of the first extreme in each of `rows` rows.
  void (*along_rows)(const void* data, int64_t rows, int64_t length, int32_t* out);
  // The same for each of `columns` columns, whose elements are `stride` apart.
  void (*down_columns)(const void* data, int64_t length, int64_t columns, int64_t stride,
                       int32_t* out);
};
inline constexpr int64_t kMaxArgColumns = 2048;

struct IndexScan {
  int64_t min;
  int64_t max;
  bool sorted;
};

struct Loops {
  const char* instruction_set;
  SegmentLoops (*segment)(DType, Combiner);
  RowLoops (*row)(DType);
  ArgLoops (*arg)(DType, bool minimum);
  // Scans count > 0 int32 or int64 indices. Int64 ones are also narrowed into `narrow`.
  IndexScan (*scan_indices)(DType, const void* indices, int64_t count, int32_t* narrow);
  // Reads them as unsigned, so one comparison with this checks both ends of a range.
  uint32_t (*highest)(const int32_t* indices, int64_t count);
  // Lists the positions of the ids in [low, high), and returns how many. `out` needs 16 to spare.
  int64_t (*select_range)(const int32_t* ids, int64_t count, uint32_t low, uint32_t high,
                          int32_t* out);
  // Lists where each run of equal ids starts, and then `count`. Returns the number of runs, or 0 if
  // the ids are not sorted. `out` needs 16 to spare.
  int64_t (*find_runs)(const int32_t* ids, int64_t count, int32_t* out);
  // Writes `count` rows from the `first` on. `out` needs 16 to spare.
  void (*pick_floats)(const SpreadRows&, int64_t first, int64_t count, float* out);
  // out[i] is the sum of the i-th `length` floats.
  void (*sum_runs)(const float* values, int64_t count, int64_t length, float* out);
  // Bit j of masks[i] is flags[64 * i + j]. Returns the number of bits set.
  int64_t (*pack_flags)(const bool* flags, int64_t count, uint64_t* masks);
};

TXO_LOOP_TABLE(Loops)

}  // namespace txo

#endif  // TXO_KERNELS_LOOPS_H_
