#include "cc/kernels/indices.h"

namespace txo {

void CheckRowCount(std::string_view what, int64_t count) {
  if (count > kMaxRows) throw InvalidArgument(what, " is ", count, "; the limit is ", kMaxRows);
}

IndexBlock::IndexBlock(const Array& indices, int64_t begin, int64_t end)
    : data_(indices.dtype == DType::kInt64 ? narrow_ : indices.as<int32_t>() + begin),
      count_(end - begin),
      follows_in_order_(begin == 0 || indices.IndexAt(begin - 1) <= indices.IndexAt(begin)) {
  if (indices.dtype == DType::kInt64)
    scan_ = BestLoops().scan_indices(indices.dtype, indices.as<int64_t>() + begin, count_, narrow_);
}

const IndexScan& IndexBlock::Scan() const {
  if (!scan_) scan_ = BestLoops().scan_indices(DType::kInt32, data_, count_, nullptr);
  return *scan_;
}

Error OutOfRange(std::string_view name, const Array& indices, int64_t position, int64_t limit) {
  Shape coordinates = indices.shape;
  int64_t rest = position;
  for (auto size = coordinates.rbegin(); size != coordinates.rend(); ++size) {
    const int64_t coordinate = rest % *size;
    rest /= *size;
    *size = coordinate;
  }
  return InvalidArgument(name, coordinates.empty() ? "" : ShapeText(coordinates), " = ",
                         indices.IndexAt(position), " is out of range [0, ", limit, ")");
}

void CheckIndices(std::string_view name, const Array& indices, int64_t count, int64_t low,
                  int64_t limit) {
  ForBlocks(0, count, [&](int64_t first, int64_t last) {
    if (IndexBlock(indices, first, last).Within(low, limit)) return true;
    while (indices.IndexAt(first) >= low && indices.IndexAt(first) < limit) ++first;
    throw OutOfRange(name, indices, first, limit);
  });
}

void CheckItemShapes(const Shape& data, const Shape& index) {
  if (data.empty()) throw InvalidArgument("data must have rows, but it is a scalar");
  if (index.size() > 1 || Volume(index) != 1) {
    throw InvalidArgument("index must be a scalar or have shape [1], not ", ShapeText(index));
  }
}

}  // namespace txo
