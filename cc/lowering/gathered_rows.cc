#include "cc/lowering/gathered_rows.h"

#include "cc/lowering/custom_call.h"

namespace txo {
namespace {

Shape Iota(int64_t first, int64_t last) {
  Shape axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

template <typename Field>
Shape ShapeFrom(const Field& field) {
  return {field.begin(), field.end()};
}

bool IsRowGather(XlaOp value) {
  if (IsCallOf<target::TakeRows>(value)) return Rank(OperandOf(value, 1)) == 1;
  if (!Is(value, "gather")) return false;
  const XlaOp source = OperandOf(value, 0), indices = OperandOf(value, 1);
  const auto& numbers = InstructionOf(value).gather_dimension_numbers();
  Shape row = Bounds(source);
  if (row.empty() || row[0] == 0) return false;
  row[0] = 1;
  return Rank(indices) == 1 && numbers.index_vector_dim() == 1 &&
         (TypeOf(indices) == xla::S32 || TypeOf(indices) == xla::S64) &&
         ShapeFrom(numbers.start_index_map()) == Shape{0} &&
         ShapeFrom(numbers.collapsed_slice_dims()) == Shape{0} &&
         ShapeFrom(numbers.offset_dims()) == Iota(1, row.size()) &&
         ShapeFrom(InstructionOf(value).gather_slice_sizes()) == row;
}

// If `value` varies only along its first axes, and not along the last: its values along those.
std::optional<XlaOp> PerRow(XlaOp value) {
  value = Unwrapped(value);
  const Shape bounds = Bounds(value);
  if (Is(value, "and")) {
    const auto a = PerRow(OperandOf(value, 0)), b = PerRow(OperandOf(value, 1));
    if (a && b && Rank(*a) == Rank(*b)) return xla::And(*a, *b);
  }
  if (!Is(value, "broadcast")) return std::nullopt;
  const XlaOp compact = OperandOf(value, 0);
  const Shape axes = ShapeFrom(InstructionOf(value).dimensions());
  int64_t prefix = 1;
  Shape varying_axes, varying_bounds;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (Bounds(compact)[i] == 1) continue;
    varying_axes.push_back(axes[i]);
    varying_bounds.push_back(bounds[axes[i]]);
    prefix = std::max(prefix, axes[i] + 1);
  }
  if (Volume(bounds, prefix) <= 1) return std::nullopt;
  return xla::BroadcastInDim(xla::Reshape(Padded(compact), varying_bounds),
                             Shape(bounds.begin(), bounds.begin() + prefix), varying_axes);
}

}  // namespace

bool IsFullOf(XlaOp value, int8_t number) {
  value = Unwrapped(value);
  if (Is(value, "broadcast")) return IsFullOf(OperandOf(value, 0), number);
  if (!Is(value, "constant") || Volume(Bounds(value)) != 1) return false;
  return ValueOrThrow(xla::Literal::CreateFromProto(InstructionOf(value).literal())).IsAll(number);
}

GatheredRows GatheredRows::Find(XlaOp rows, bool allow_keep, bool exact) {
  const XlaOp value = Unwrapped(rows);
  if (!IsStatic(rows, 1)) return {Padded(rows)};

  if (IsRowGather(value) && Bounds(OperandOf(value, 0))[0] <= INT32_MAX) {
    const XlaOp source = OperandOf(value, 0);
    return Pick(source, Padded(OperandOf(value, 1)));
  }
  const bool divides = Is(value, "divide") && !exact &&
                       xla::primitive_util::IsFloatingPointType(TypeOf(value)) &&
                       !IsHalf(DTypeOf(value));
  for (int side = 1; side >= divides && (divides || Is(value, "multiply")); --side) {
    const auto scale = PerRow(OperandOf(value, side));
    if (!scale) continue;
    GatheredRows found = Find(OperandOf(value, 1 - side), allow_keep, exact);
    if (exact && found.weights) break;
    found.Scale(divides ? xla::Reciprocal(*scale) : *scale);
    return found;
  }
  if (allow_keep && Is(value, "select") && IsFullOf(OperandOf(value, 2), 0)) {
    if (const auto keep = PerRow(OperandOf(value, 0)); keep && Rank(*keep) == 1) {
      GatheredRows found = Find(OperandOf(value, 1), allow_keep);
      found.keep = found.keep ? xla::And(*found.keep, *keep) : *keep;
      return found;
    }
  }
  return {Padded(rows)};
}

GatheredRows GatheredRows::Pick(XlaOp source, XlaOp indices) {
  // Reaching through a gather pays unless it has made a small table that is read many times.
  const bool large = 4 * Bounds(source)[0] >= Bounds(indices)[0] && Bounds(source)[0] > 0;
  if (!large || !IsStatic(source, 1) || !IsRowGather(Unwrapped(source)))
    return {Padded(source), indices};
  GatheredRows found = Find(source, false);
  found.indices = found.indices ? TakeRows(*found.indices, indices) : indices;
  return found;
}

XlaOp GatheredRows::ClampedIndices() const {
  return xla::Clamp(xla::ScalarLike(*indices, 0), *indices,
                    xla::ScalarLike(*indices, Bounds(source)[0] - 1));
}

void GatheredRows::Scale(XlaOp more) {
  if (weights && Rank(*weights) > Rank(more)) std::swap(*weights, more);
  weights = weights ? BroadcastPrefix(*weights, Bounds(more)) * more : more;
}

XlaOp TakeRows(XlaOp source, XlaOp indices) {
  Shape row = Bounds(source);
  if (row[0] == 0) {
    row[0] = Bounds(indices)[0];
    return xla::Broadcast(xla::Zero(source.builder(), TypeOf(source)), row);
  }
  row[0] = 1;
  xla::GatherDimensionNumbers numbers;
  numbers.add_start_index_map(0);
  numbers.add_collapsed_slice_dims(0);
  numbers.set_index_vector_dim(1);
  for (int64_t axis : Iota(1, row.size())) numbers.add_offset_dims(axis);
  return xla::Gather(source, indices, numbers, row);
}

XlaOp BroadcastPrefix(XlaOp value, const Shape& bounds) {
  return xla::BroadcastInDim(value, bounds, Iota(0, Rank(value)));
}

}  // namespace txo
