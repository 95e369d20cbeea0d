#include "cc/fusion/edges/calls.h"

namespace txo::fusion {

// No string has a bare quote inside, and users' text comes after the numbers.
std::string_view AttributeOf(const HloInstruction* call, std::string_view name) {
  std::string_view rest = call->raw_backend_config_string();
  rest.remove_prefix(std::min<size_t>(1, rest.size()));
  for (size_t equals; (equals = rest.find(" = ")) != rest.npos;) {
    const std::string_view key = rest.substr(0, equals);
    rest.remove_prefix(equals + 3);
    const size_t end = rest[0] == '"' ? rest.find('"', 1) + 1 : rest.find_first_of(",}");
    if (key == name) return rest.substr(0, end);
    rest.remove_prefix(std::min(end + 2, rest.size()));
  }
  return {};
}

HloInstruction* NewCall(HloInstruction* source, std::string_view name, std::string attributes,
                        const std::vector<HloInstruction*>& operands, const xla::Shape& shape) {
  if (name == target::CheckIndices::kName || name == target::SegmentReduce::kName ||
      name == target::SegmentSoftmax::kName)
    attributes.insert(attributes.size() - 1, Concat(", origin = ", AttributeOf(source, "origin")));
  std::vector<xla::Shape> shapes;
  for (const HloInstruction* operand : operands)
    shapes.push_back(ArrayShape(ElementTypeOf(operand), SizesOf(operand)));
  HloInstruction* call = source->AddInstruction(HloInstruction::CreateCustomCall(
      shape, operands, name, shapes, attributes, xla::API_VERSION_TYPED_FFI));
  call->set_frontend_attributes({});
  call->set_raw_backend_config_string(attributes);
  call->GetModule()->SetAndUniquifyInstrName(call, name);
  return call;
}

void ReplaceCall(HloInstruction* call, const std::vector<HloInstruction*>& results) {
  xla::HloComputation& computation = *call->parent();
  for (HloInstruction* user : std::vector(call->users().begin(), call->users().end())) {
    if (!call->shape().IsTuple() || user->opcode() != HloOpcode::kGetTupleElement) continue;
    ThrowIfError(user->ReplaceAllUsesWith(results[user->tuple_index()]));
    ThrowIfError(computation.RemoveInstruction(user));
  }
  ThrowIfError(call->ReplaceAllUsesWith(
      call->shape().IsTuple() ? computation.AddInstruction(HloInstruction::CreateTuple(results))
                              : results[0]));
  ThrowIfError(computation.RemoveInstruction(call));
}

HloInstruction* ElementOf(HloInstruction* tuple, int64_t index) {
  return tuple->parent()->AddInstruction(HloInstruction::CreateGetTupleElement(tuple, index));
}

HloInstruction* Converted(HloInstruction* array, xla::PrimitiveType type) {
  if (ElementTypeOf(array) == type) return array;
  return array->parent()->AddInstruction(
      HloInstruction::CreateConvert(ArrayShape(type, SizesOf(array)), array));
}

HloInstruction* Sliced(HloInstruction* array, int64_t axis, int64_t start, int64_t end) {
  Shape sizes = SizesOf(array), starts(sizes.size(), 0), ends = sizes;
  if (end - start == sizes[axis]) return array;
  starts[axis] = start, ends[axis] = end, sizes[axis] = end - start;
  return array->parent()->AddInstruction(HloInstruction::CreateSlice(
      ArrayShape(ElementTypeOf(array), sizes), array, starts, ends, Shape(sizes.size(), 1)));
}

HloInstruction* Binary(HloOpcode opcode, HloInstruction* left, HloInstruction* right) {
  return left->parent()->AddInstruction(
      HloInstruction::CreateBinary(left->shape(), opcode, left, right));
}

HloInstruction* Stretched(HloInstruction* array, const Shape& sizes, const Shape& axes) {
  return array->parent()->AddInstruction(
      HloInstruction::CreateBroadcast(ArrayShape(ElementTypeOf(array), sizes), array, axes));
}

HloInstruction* Full(HloInstruction* near, xla::PrimitiveType type, const Shape& sizes,
                     int32_t number) {
  xla::Literal literal = ValueOrThrow(xla::LiteralUtil::CreateR0(number).Convert(type));
  return Stretched(
      near->parent()->AddInstruction(HloInstruction::CreateConstant(std::move(literal))), sizes,
      {});
}

HloInstruction* Counting(HloInstruction* near, int64_t count) {
  return near->parent()->AddInstruction(
      HloInstruction::CreateIota(ArrayShape(xla::S32, {count}), 0));
}

HloInstruction* Original(HloInstruction* array) {
  for (HloInstruction* earlier = array; IsReshape(earlier);) {
    earlier = earlier->mutable_operand(0);
    if (SizesOf(earlier) == SizesOf(array)) array = earlier;
  }
  return array;
}

std::optional<RowGather> RowGather::Of(HloInstruction* array) {
  const bool is_call = array->IsCustomCall(target::TakeRows::kName);
  if ((!is_call && array->opcode() != HloOpcode::kGather) || ElementsOf(array) == 0)
    return std::nullopt;
  const RowGather gather{array->mutable_operand(0), array->mutable_operand(1), !is_call};
  Shape row = SizesOf(gather.table);
  if (row.empty() || row[0] > INT32_MAX || gather.count() > INT32_MAX) return std::nullopt;
  if (is_call) return gather;
  const xla::GatherDimensionNumbers& numbers = array->gather_dimension_numbers();
  const int64_t leading = SizesOf(array).size() - (row.size() - 1);
  const auto is_first = [](const auto& axes) { return axes.size() == 1 && axes[0] == 0; };
  row[0] = 1;
  const bool takes_rows =
      is_first(numbers.start_index_map()) && is_first(numbers.collapsed_slice_dims()) &&
      numbers.operand_batching_dims().empty() && absl::c_equal(array->gather_slice_sizes(), row) &&
      (numbers.offset_dims().empty() || numbers.offset_dims(0) == leading) &&
      (ElementTypeOf(gather.indices) == xla::S32 || ElementTypeOf(gather.indices) == xla::S64);
  return takes_rows ? std::optional(gather) : std::nullopt;
}

static HloInstruction* AsVector(HloInstruction* array) {
  return Original(Reshaped(array, {ElementsOf(array)}));
}

HloInstruction* RowGather::Clamped() const {
  if (!clamps) return AsVector(indices);
  HloInstruction* all = AsVector(indices);
  const auto bound = [&](int32_t index) { return Full(all, ElementTypeOf(all), {count()}, index); };
  return all->parent()->AddInstruction(HloInstruction::CreateTernary(
      all->shape(), HloOpcode::kClamp, bound(0), all, bound(rows() - 1)));
}

// The lowering of a gather clamps its indices for the kernel, right after it has checked them.
HloInstruction* RowGather::Checked() const {
  HloInstruction* clamped = Original(indices);
  while (IsReshape(clamped)) clamped = clamped->mutable_operand(0);
  if (clamps || clamped->opcode() != HloOpcode::kClamp ||
      !absl::StrContains(clamped->metadata().op_type(), "Gather"))
    return Clamped();
  return AsVector(clamped->mutable_operand(1));
}

HloInstruction* Taken(HloInstruction* table, HloInstruction* indices) {
  Shape sizes = SizesOf(table);
  sizes[0] = ElementsOf(indices);
  return NewCall(indices, target::TakeRows{}, {table, indices},
                 ArrayShape(ElementTypeOf(table), sizes));
}

}  // namespace txo::fusion
