#include "cc/kernels/where.h"

#include <numeric>

#include "cc/kernels/error.h"
#include "cc/kernels/loops.h"

namespace txo {
namespace {

constexpr int64_t kBlock = 1 << 16;
constexpr int64_t kMostNarrowColumns = 1 << 12;
constexpr int kMaxRank = 254;  // TensorFlow's.

}  // namespace

Hits::Hits(const Array& condition, Workers& workers)
    : shape_(condition.shape),
      size_(condition.size()),
      masks_(CeilDiv(size_, 64) * sizeof(uint64_t)),
      starts_(CeilDiv(size_, kBlock) + 1) {
  if (shape_.empty())
    throw InvalidArgument("The condition must have a dimension, but it is a scalar");
  workers.ForEach(starts_.size() - 1, 4 * size_, [&](int64_t block) {
    const int64_t first = block * kBlock;
    starts_[block + 1] =
        BestLoops().pack_flags(condition.as<bool>() + first, std::min(kBlock, size_ - first),
                               masks_.as<uint64_t>() + first / 64);
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

// Divides only when a hit lies in a later row than the one before it.
template <int kRank>
void Hits::WriteBlock(int64_t block, int64_t* out) const {
  const int rank = kRank ? kRank : shape_.size();
  const int64_t columns = shape_.back(), end = std::min(size_, (block + 1) * kBlock);
  const uint64_t* masks = masks_.as<uint64_t>();
  int64_t row[kRank ? kRank : kMaxRank] = {};
  int64_t row_start = kRank == 1 ? 0 : -columns;
  out += starts_[block] * rank;
  // In a narrow matrix that branch is mispredicted, and a multiplication can stand for the
  // division.
  const bool is_narrow = kRank == 2 && columns <= kMostNarrowColumns;
  const uint64_t reciprocal = CeilDiv(int64_t{1} << 32, columns);
  const int64_t first_row = block * kBlock / columns;
  for (int64_t first = block * kBlock; first < end; first += 64) {
    for (uint64_t mask = masks[first / 64]; mask; mask &= mask - 1, out += rank) {
      const int64_t position = first + __builtin_ctzll(mask);
      if (is_narrow) {
        row[0] = first_row + ((position - first_row * columns) * reciprocal >> 32);
        row_start = row[0] * columns;
      } else if (kRank != 1 && position - row_start >= columns) {
        int64_t rest = position / columns;
        row_start = rest * columns;
        for (int axis = rank - 2; axis > 0; --axis) {
          row[axis] = rest % shape_[axis];
          rest /= shape_[axis];
        }
        row[0] = rest;
      }
      for (int axis = 0; axis < rank - 1; ++axis) out[axis] = row[axis];
      out[rank - 1] = position - row_start;
    }
  }
}

void Hits::Write(int64_t* out, Workers& workers) const {
  const int64_t rank = shape_.size();
  const auto write = rank == 1   ? &Hits::WriteBlock<1>
                     : rank == 2 ? &Hits::WriteBlock<2>
                     : rank == 3 ? &Hits::WriteBlock<3>
                                 : &Hits::WriteBlock<0>;
  workers.ForEach(starts_.size() - 1, 4 * (size_ + count() * (rank * 8 + 96)),
                  [&](int64_t block) { (this->*write)(block, out); });
}

void Hits::WritePadded(const Array& out, int64_t fill, Workers& workers) const {
  if (count() > out.shape[0]) {
    throw InvalidArgument("The condition has ", count(),
                          " true elements, more than size=", out.shape[0]);
  }
  Write(out.as<int64_t>(), workers);
  int64_t* spare = out.as<int64_t>() + count() * shape_.size();
  workers.ForRanges(
      out.as<int64_t>() + out.size() - spare, sizeof(int64_t),
      [&](int64_t begin, int64_t end) { std::fill(spare + begin, spare + end, fill); });
}

}  // namespace txo
