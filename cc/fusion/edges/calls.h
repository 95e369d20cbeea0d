// Reads and makes the plugin's custom calls in HLO.
#ifndef TXO_FUSION_EDGES_CALLS_H_
#define TXO_FUSION_EDGES_CALLS_H_

#include "cc/fusion/view.h"
#include "cc/lowering/custom_call.h"

namespace txo::fusion {

inline Shape SizesOf(const HloInstruction* array) {
  return {array->shape().dimensions().begin(), array->shape().dimensions().end()};
}
inline xla::PrimitiveType ElementTypeOf(const HloInstruction* array) {
  return array->shape().element_type();
}
inline xla::Shape ArrayShape(xla::PrimitiveType type, const Shape& sizes) {
  return xla::ShapeUtil::MakeShapeWithDescendingLayout(type, sizes);
}

// The text of an attribute's value, with any quotes.
std::string_view AttributeOf(const HloInstruction* call, std::string_view name);

// The attributes that are numbers or flags, if it is a call of this target.
template <typename Target>
std::optional<Target> AsCallOf(const HloInstruction* call) {
  if (!call->IsCustomCall(Target::kName)) return std::nullopt;
  Target target{};
  target.VisitAttributes([&](const char* name, auto& value) {
    using Value = std::decay_t<decltype(value)>;
    if constexpr (std::is_enum_v<Value> || std::is_integral_v<Value>) {
      const std::string text(AttributeOf(call, name));
      value = Value(text == "true" ? 1 : std::atoll(text.c_str()));
    }
  });
  return target;
}

// A call that stands for `source`, whose origin it takes for its errors.
HloInstruction* NewCall(HloInstruction* source, std::string_view name, std::string attributes,
                        const std::vector<HloInstruction*>& operands, const xla::Shape& shape);

template <typename Target>
HloInstruction* NewCall(HloInstruction* source, Target target,
                        const std::vector<HloInstruction*>& operands, const xla::Shape& shape,
                        std::string_view reason = {}) {
  CustomCall call(target, {});
  if (!reason.empty()) {
    call.Explain(source->metadata().op_name(), source->metadata().op_type(),
                 Concat("the plugin's kernel: ", reason));
  }
  return NewCall(source, Target::kName, call.AttributeText(), operands, shape);
}

// Gives the users of a call's results these instead, the token first, and removes the call.
void ReplaceCall(HloInstruction* call, const std::vector<HloInstruction*>& results);

HloInstruction* ElementOf(HloInstruction* tuple, int64_t index);
HloInstruction* Converted(HloInstruction* array, xla::PrimitiveType type);
HloInstruction* Sliced(HloInstruction* array, int64_t axis, int64_t start, int64_t end);
HloInstruction* Binary(HloOpcode opcode, HloInstruction* left, HloInstruction* right);
// `array` on the given axes of a larger one.
HloInstruction* Stretched(HloInstruction* array, const Shape& sizes, const Shape& axes);
// An array full of one number, in the computation of `near`.
HloInstruction* Full(HloInstruction* near, xla::PrimitiveType type, const Shape& sizes,
                     int32_t number);
HloInstruction* Counting(HloInstruction* near, int64_t count);

// The earliest array with the same shape and elements.
HloInstruction* Original(HloInstruction* array);

// Row i of a gather's result is the row indices[i] of the table, for indices of any shape.
struct RowGather {
  HloInstruction *table, *indices;
  bool clamps;  // Otherwise the indices are in range.

  static std::optional<RowGather> Of(HloInstruction* array);

  int64_t count() const { return ElementsOf(indices); }
  int64_t rows() const { return table->shape().dimensions(0); }
  int64_t width() const { return ElementsOf(table) / rows(); }

  // A vector that is in range.
  HloInstruction* Clamped() const;
  // A vector that is in range unless a check has failed the run.
  HloInstruction* Checked() const;
};

// `indices` is a vector that is in range.
HloInstruction* Taken(HloInstruction* table, HloInstruction* indices);

}  // namespace txo::fusion

#endif  // TXO_FUSION_EDGES_CALLS_H_
