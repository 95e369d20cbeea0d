#include "cc/fusion/products.h"

#include "cc/fusion/nodes.h"
#include "cc/kernels/product.h"

namespace txo::fusion {
namespace {

using Axes = std::vector<int64_t>;

Axes Joined(Axes first, const Axes& second, const Axes& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

// An operand of a dot, and what each of its axes is for.
struct Side {
  Side(const HloInstruction* dot, int operand) : array(dot->operands()[operand]) {
    const xla::DotDimensionNumbers& axes = dot->dot_dimension_numbers();
    const auto& batched = operand ? axes.rhs_batch_dimensions() : axes.lhs_batch_dimensions();
    const auto& contracted =
        operand ? axes.rhs_contracting_dimensions() : axes.lhs_contracting_dimensions();
    batch.assign(batched.begin(), batched.end());
    summed.assign(contracted.begin(), contracted.end());
    for (size_t axis = 0; axis < array->shape().dimensions().size(); ++axis) {
      if (!absl::c_linear_search(batch, axis) && !absl::c_linear_search(summed, axis))
        free.push_back(axis);
    }
  }

  Shape SizesOf(Axes axes) const {
    for (int64_t& axis : axes) axis = array->shape().dimensions(axis);
    return axes;
  }
  int64_t Size(const Axes& axes) const { return Volume(SizesOf(axes)); }

  HloInstruction* array;
  Axes batch, free, summed;
};

ProductSizes SizesOf(const Side& left, const Side& right) {
  return {left.Size(left.batch), left.Size(left.free), right.Size(right.free),
          left.Size(left.summed)};
}

HloInstruction* Transposed(HloInstruction* array, const Axes& axes) {
  Shape sizes;
  for (int64_t axis : axes) sizes.push_back(array->shape().dimensions(axis));
  return array->AddInstruction(HloInstruction::CreateTranspose(
      xla::ShapeUtil::MakeShape(array->shape().element_type(), sizes), array, axes));
}

HloInstruction* AsMatrices(const Side& side, const Axes& rows, const Axes& columns) {
  return Reshaped(Transposed(side.array, Joined(side.batch, rows, columns)),
                  {side.Size(side.batch), side.Size(rows), side.Size(columns)});
}

int64_t PanelWidth(const HloInstruction* array) {
  return array->shape().element_type() == xla::F32 ? ProductLoopsFor<float>().widest_panel
                                                   : ProductLoopsFor<double>().widest_panel;
}

// Passes over instructions that change nothing.
HloInstruction* OnlyUser(const HloInstruction* array) {
  if (array->user_count() != 1 || array->IsRoot()) return nullptr;
  HloInstruction* user = array->users()[0];
  const bool is_same = IsReshape(user) && xla::ShapeUtil::Compatible(user->shape(), array->shape());
  return is_same ? OnlyUser(user) : user;
}

}  // namespace

bool IsWorthKernel(const ProductSizes& sizes) {
  // With fewer rows, packing the right side costs more than the product.
  constexpr int64_t kLeastRows = 4, kLeastColumns = 8, kLeastEach = 1 << 11, kLeastAll = 1 << 15;
  const auto [count, rows, columns, depth] = sizes;
  const int64_t each = rows * columns * depth;
  return rows >= kLeastRows && columns >= kLeastColumns && depth > 1 && each >= kLeastEach &&
         each * count >= kLeastAll;
}

std::optional<ProductSizes> SizesOfProduct(const HloInstruction* dot) {
  if (dot->opcode() != HloOpcode::kDot || KeepsXla(dot)) return std::nullopt;
  const xla::PrimitiveType type = dot->shape().element_type();
  const auto has_type = [&](const HloInstruction* x) { return x->shape().element_type() == type; };
  if ((type != xla::F32 && type != xla::F64) || !absl::c_all_of(dot->operands(), has_type))
    return std::nullopt;
  const ProductSizes sizes = SizesOf(Side(dot, 0), Side(dot, 1));
  return IsWorthKernel(sizes) ? std::optional(sizes) : std::nullopt;
}

void MakeCanonical(HloInstruction* dot) {
  Side left(dot, 0), right(dot, 1);
  HloInstruction* replaced = dot;
  HloInstruction* user = OnlyUser(replaced);
  if (user && CombinerOf(user) == HloOpcode::kAdd &&
      absl::c_all_of(user->dimensions(), [&](size_t axis) { return axis < left.batch.size(); })) {
    for (Side* side : {&left, &right}) {
      for (int64_t i = side->batch.size() - 1; i >= 0; --i) {
        if (!absl::c_linear_search(user->dimensions(), i)) continue;
        side->summed.insert(side->summed.begin(), side->batch[i]);
        side->batch.erase(side->batch.begin() + i);
      }
    }
    user = OnlyUser(replaced = user);
  }

  // A result that is to be transposed is computed with its last axis last.
  Axes order(replaced->shape().dimensions().size());
  absl::c_iota(order, 0);
  if (user && user->opcode() == HloOpcode::kTranspose) {
    const int64_t batch_end = left.batch.size(), left_end = batch_end + left.free.size();
    order.assign(user->dimensions().begin(), user->dimensions().end());
    replaced = user;
    if (order.back() >= batch_end && order.back() < left_end &&
        IsWorthKernel(SizesOf(right, left))) {
      for (int64_t& axis : order) {
        if (axis >= batch_end) axis += axis < left_end ? right.free.size() : -left.free.size();
      }
      std::swap(left, right);
    }
  }

  xla::DotDimensionNumbers axes;
  axes.add_lhs_batch_dimensions(0), axes.add_rhs_batch_dimensions(0);
  axes.add_lhs_contracting_dimensions(2), axes.add_rhs_contracting_dimensions(1);
  const Shape sizes = {left.Size(left.batch), left.Size(left.free), right.Size(right.free)};
  HloInstruction* product = dot->AddInstruction(HloInstruction::CreateDot(
      xla::ShapeUtil::MakeShape(dot->shape().element_type(), sizes),
      AsMatrices(left, left.free, left.summed), AsMatrices(right, right.summed, right.free), axes,
      dot->precision_config()));
  product = Reshaped(product, Joined(left.SizesOf(left.batch), left.SizesOf(left.free),
                                     right.SizesOf(right.free)));
  ThrowIfError(replaced->ReplaceAllUsesWith(Transposed(product, order)));
}

std::optional<StridedMatrices> MatricesOf(const View& view, int64_t rows, int64_t columns,
                                          int64_t array) {
  const auto batch = view.Split(rows * columns);
  const auto matrix = batch ? batch->second.Split(columns) : std::nullopt;
  if (!matrix || batch->first.digits.size() > Addressing::kDigits ||
      matrix->first.digits.size() != 1 || matrix->second.digits.size() != 1)
    return std::nullopt;
  const int64_t row_step = matrix->first.digits[0].stride;
  const int64_t column_step = matrix->second.digits[0].stride;
  if (row_step != 1 && column_step != 1) return std::nullopt;
  return StridedMatrices{batch->first.ToAddressing(array), row_step, column_step};
}

bool PaysToPack(const ProductSizes& sizes, const HloInstruction* dot) {
  // With more rows, packing is a small part of the work, and the copy would only take memory.
  constexpr int64_t kMostRows = 256;
  return sizes.count == 1 && sizes.rows <= kMostRows && sizes.columns > PanelWidth(dot) &&
         sizes.columns % PanelWidth(dot) == 0;
}

HloInstruction* IntoPanels(HloInstruction* right) {
  const auto sizes = right->shape().dimensions();
  const int64_t width = PanelWidth(right);
  return Transposed(Reshaped(right, {sizes[1], sizes[2] / width, width}), {1, 0, 2});
}

HloInstruction* OutOfPanels(HloInstruction* panels) {
  const auto sizes = panels->shape().dimensions();
  return Reshaped(Transposed(panels, {1, 0, 2}), {1, sizes[1], sizes[0] * sizes[2]});
}

View ViewOfPanels(const ProductSizes& sizes, const HloInstruction* dot) {
  const int64_t width = PanelWidth(dot);
  return View()
      .Append({sizes.depth, width})
      .Append({sizes.columns / width, sizes.depth * width})
      .Append({width, 1});
}

}  // namespace txo::fusion
