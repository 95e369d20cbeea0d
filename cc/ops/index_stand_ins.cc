// Ops that move rows by their indices, or work on indices alone.
#include "cc/kernels/count.h"
#include "cc/kernels/permute.h"
#include "cc/ops/stand_in.h"

namespace txo {
namespace {

// The shape that each index of `indices` has in `data`, if the first axes of both agree.
std::optional<Shape> RowShape(const Array& data, const Array& indices) {
  const size_t axes = indices.shape.size();
  if (axes > data.shape.size() || indices.size() > INT32_MAX ||
      !std::equal(indices.shape.begin(), indices.shape.end(), data.shape.begin()))
    return std::nullopt;
  return Shape(data.shape.begin() + axes, data.shape.end());
}

Shape WithRows(int64_t rows, Shape row) {
  row.insert(row.begin(), rows);
  return row;
}

class Partitioner : public StandIn {
  using StandIn::StandIn;

  bool Run(OpCall& call) override {
    const Array data = call.Input(0), parts = call.Input(1);
    const auto row = RowShape(data, parts);
    return row &&
           PartitionRows(
               data, parts, num_outputs(),
               [&](int part, int64_t rows) { return call.Output(part, WithRows(rows, *row)); },
               call);
  }
};

class Stitcher : public StandIn {
  using StandIn::StandIn;

  bool Run(OpCall& call) override {
    const int count = num_inputs() / 2;
    const std::vector<Array> indices = call.Inputs(0, count), data = call.Inputs(count);
    const auto row = RowShape(data[0], indices[0]);
    for (int i = 0; i < count; ++i) {
      if (!row || RowShape(data[i], indices[i]) != row) return false;
    }
    return StitchRows(
        indices, data, [&](int64_t rows) { return call.Output(0, WithRows(rows, *row)); }, call);
  }
};

class Inverter : public StandIn {
  using StandIn::StandIn;

  bool Run(OpCall& call) override {
    const Array x = call.Input(0);
    return x.shape.size() == 1 && InvertPermutation(x, call.Output(0, x.shape), call);
  }
};

class Unraveller : public StandIn {
  using StandIn::StandIn;

  bool Run(OpCall& call) override {
    const Array indices = call.Input(0), sizes = call.Input(1);
    return indices.shape.size() == 1 && indices.size() > 0 && sizes.shape.size() == 1 &&
           sizes.size() > 0 &&
           Unravel(indices, sizes, call.Output(0, {sizes.size(), indices.size()}), call);
  }
};

class RowCounter : public StandIn {
  using StandIn::StandIn;

  bool Run(OpCall& call) override {
    Array values = call.Input(0), weights = call.Input(2);
    const Array size = call.Input(1);
    const size_t rank = values.shape.size();
    if ((rank != 1 && rank != 2) || !size.shape.empty() || size.IndexAt(0) < 0 ||
        (weights.size() > 0 && weights.shape != values.shape))
      return false;
    const Shape counts{rank == 2 ? values.shape[0] : 1, size.IndexAt(0)};
    Array out = call.Output(0, {counts.end() - rank, counts.end()});
    out.shape = counts;
    values.shape = {counts[0], values.shape.back()};
    return CountInRows(values, weights, binary_, out, call);
  }

  const bool binary_ = Attr<bool>(def(), "binary_output");
};

const RegisterStandIn kIndexOps[] = {{Tag<RowCounter>(), {"DenseBincount"}},
                                     {Tag<Partitioner>(), {"DynamicPartition"}},
                                     {Tag<Stitcher>(), {"DynamicStitch", "ParallelDynamicStitch"}},
                                     {Tag<Inverter>(), {"InvertPermutation"}, "T", {tf::DT_INT32}},
                                     {Tag<Unraveller>(), {"UnravelIndex"}, "Tidx", {tf::DT_INT32}}};

}  // namespace
}  // namespace txo
