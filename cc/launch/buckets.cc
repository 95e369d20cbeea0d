#include "cc/launch/buckets.h"

namespace txo {

// 32, 64, 128, 256, 384, 512, 768, 1024 ...: a large size grows by half at most.
static int64_t BucketOf(int64_t size) {
  int64_t bucket = 32;
  while (bucket < size) bucket *= 2;
  return bucket > 256 && bucket / 4 * 3 >= size ? bucket / 4 * 3 : bucket;
}

std::vector<DynamicAxis> Buckets::Choose(const Operands& inputs) {
  if (arguments_.empty()) return {};
  std::vector<Shape> shapes;
  for (int argument : arguments_) shapes.push_back(ShapeOf(inputs[argument]));

  constexpr size_t kExactShapes = 3;
  std::lock_guard lock(mutex_);
  if (disabled_ || absl::c_linear_search(exact_, shapes)) return {};
  if (exact_.size() < kExactShapes) exact_.push_back(shapes);
  std::vector<DynamicAxis> axes;
  // Axes that have always been equal share their size, which spares the program from comparing
  // them.
  std::map<std::pair<size_t, int64_t>, int> shared_sizes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Shape& first = exact_[0][i];
    for (int axis = 0; axis < int(shapes[i].size()); ++axis) {
      const std::pair place{arguments_[i], axis};
      const int64_t size = shapes[i][axis];
      const size_t history = histories_[place] = absl::HashOf(histories_[place], size);
      if (first.size() == shapes[i].size() && first[axis] != size) varied_.insert(place);
      // Sizes of 0 and 1 are common and cheap to compile for, and often make a program simpler.
      if (size <= 1 || !varied_.count(place)) continue;
      const int shared =
          shared_sizes.try_emplace({history, size}, shared_sizes.size()).first->second;
      axes.push_back({arguments_[i], axis, shared});
    }
  }
  return exact_.back() == shapes ? std::vector<DynamicAxis>() : axes;
}

void Buckets::Disable() {
  std::lock_guard lock(mutex_);
  disabled_ = true;
}

void Buckets::Pad(const std::vector<DynamicAxis>& axes, Operands& inputs) {
  std::map<int, Shape> bounds;
  const int first_size = inputs.size();
  for (const auto& [argument, axis, shared] : axes) {
    int64_t& size = bounds.try_emplace(argument, ShapeOf(inputs[argument])).first->second[axis];
    inputs.Set(first_size + shared, tf::Tensor(int32_t(size)));
    size = BucketOf(size);
  }
  for (const auto& [argument, shape] : bounds) {
    const Array live = ArrayOf(inputs.MoveTo(argument, tf::HOST_MEMORY));
    inputs.Set(argument, NewTensor(live.dtype, shape));
    const Array padded = ArrayOf(inputs[argument]);
    const int64_t overwritten = live.row_bytes() == padded.row_bytes() ? live.bytes() : 0;
    ZeroBytes(padded.as<char>() + overwritten, padded.bytes() - overwritten);
    CopyCorner(live, padded, live.shape);
  }
}

}  // namespace txo
