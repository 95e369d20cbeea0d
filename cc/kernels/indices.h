#ifndef TXO_KERNELS_INDICES_H_
#define TXO_KERNELS_INDICES_H_

#include <algorithm>
#include <optional>
#include <string_view>

#include "cc/kernels/array.h"
#include "cc/kernels/error.h"
#include "cc/kernels/loops.h"

namespace txo {

// Loops work on int32 positions, which halves their scratch memory.
inline constexpr int64_t kMaxRows = INT32_MAX;
void CheckRowCount(std::string_view what, int64_t count);

// A run of int32 or int64 indices, read as int32 while it stays in the first-level cache.
class IndexBlock {
 public:
  static constexpr int64_t kSize = 2048;

  IndexBlock(const Array& indices, int64_t begin, int64_t end);
  IndexBlock(const IndexBlock&) = delete;

  const int32_t* data() const { return data_; }
  int32_t operator[](int64_t i) const { return data_[i]; }
  bool Within(int64_t low, int64_t limit) const {
    return IsQuicklyBelow(limit) ? low <= 0 || min() >= low : min() >= low && max() < limit;
  }
  bool Below(int64_t limit) const { return IsQuicklyBelow(limit) || max() < limit; }
  int64_t min() const { return Scan().min; }
  int64_t max() const { return Scan().max; }
  // Also compares with the index before the block.
  bool sorted() const { return Scan().sorted && follows_in_order_; }
  // Whether `data` has the indices themselves. Int64 ones may not fit.
  bool is_exact() const { return data_ != narrow_ || Within(INT32_MIN, int64_t{INT32_MAX} + 1); }

 private:
  // True only if none is negative either.
  bool IsQuicklyBelow(int64_t limit) const {
    return !scan_ && BestLoops().highest(data_, count_) < std::min(limit, kMaxRows);
  }
  const IndexScan& Scan() const;

  mutable std::optional<IndexScan> scan_;  // Int32 indices are scanned only if that is needed.
  const int32_t* data_;
  const int64_t count_;
  const bool follows_in_order_;
  int32_t narrow_[kSize];
};

// Covers [begin, end) with calls of visit(first, last), a block each, until one returns false.
template <typename Visitor>
bool ForBlocks(int64_t begin, int64_t end, const Visitor& visit) {
  for (int64_t first = begin; first < end; first += IndexBlock::kSize) {
    if (!visit(first, std::min(end, first + IndexBlock::kSize))) return false;
  }
  return true;
}

// "name[1,2] = 7 is out of range [0, 3)", for the element at the flat `position`.
Error OutOfRange(std::string_view name, const Array& indices, int64_t position, int64_t limit);

// Throws for the first of `count` indices that is outside [low, limit).
void CheckIndices(std::string_view name, const Array& indices, int64_t count, int64_t low,
                  int64_t limit);

// Throws unless `data` has rows and `index` is a scalar or has shape [1].
void CheckItemShapes(const Shape& data, const Shape& index);

}  // namespace txo

#endif  // TXO_KERNELS_INDICES_H_
