#include "cc/programs/shared_results.h"

#include "cc/fusion/view.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/hlo/transforms/simplifiers/tuple_simplifier.h"

namespace txo {

tf::Tensor SharedResult::In(const tf::Tensor& whole) const {
  tf::Tensor flat, piece;
  ThrowIfError(flat.BitcastFrom(whole, whole.dtype(), {whole.NumElements()}));
  ThrowIfError(
      piece.BitcastFrom(flat.Slice(offset, offset + shape.num_elements()), whole.dtype(), shape));
  return piece;
}

std::vector<SharedResult> TakeSharedResults(xla::HloModule& module,
                                            const tf::XlaCompilationResult& lowered,
                                            const std::vector<tf::XlaArgument>& args) {
  using namespace fusion;
  constexpr int64_t kLeastBytes = 64 << 10;
  const auto is_dense = [](const View& view) {
    return view.digits.size() == 1 && view.digits[0].stride == 1;
  };
  const auto is_dynamic = [](const HloInstruction* x) { return x->shape().is_dynamic(); };
  // A lone result is taken out of a tuple.
  ValueOrThrow(xla::TupleSimplifier().Run(&module));
  HloInstruction* const root = module.entry_computation()->root_instruction();
  std::vector<SharedResult> shared;
  for (size_t output = 0, place = 0; output < lowered.outputs.size(); ++output) {
    const tf::XlaOutputDescription& described = lowered.outputs[output];
    if (described.is_constant || described.type == tf::DT_RESOURCE) continue;
    const bool is_lone = !root->shape().IsTuple();
    if (!is_lone && root->opcode() != HloOpcode::kTuple) break;
    HloInstruction* const result = is_lone ? root : root->mutable_operand(place++);
    const int64_t size = tf::DataTypeSize(described.type);
    if (!result->shape().IsArray() || ElementsOf(result) * size < kLeastBytes) continue;
    const auto [array, view] = Resolve(result, is_dense, is_dynamic);
    if (array->opcode() != HloOpcode::kParameter || view.offset * size % EIGEN_MAX_ALIGN_BYTES)
      continue;
    // A variable's buffer may be changed in place later.
    const int input = lowered.input_mapping[array->parameter_number()];
    if (args[input].kind != tf::XlaArgument::kParameter || args[input].type != described.type)
      continue;
    const auto sizes = result->shape().dimensions();
    shared.push_back(
        {int(output), input, view.offset, TensorShapeOf({sizes.begin(), sizes.end()})});
    const xla::Shape empty = xla::ShapeUtil::MakeShape(result->shape().element_type(), {0});
    HloInstruction* const nothing =
        root->AddInstruction(HloInstruction::CreateConstant(xla::Literal::CreateFromShape(empty)));
    if (is_lone) {
      root->parent()->set_root_instruction(nothing, /*accept_different_shape=*/true);
    } else {
      *root->mutable_shape()->mutable_tuple_shapes(place - 1) = empty;
      ThrowIfError(root->ReplaceOperandWithDifferentShape(place - 1, nothing));
    }
  }
  if (!shared.empty())
    *module.mutable_entry_computation_layout()->mutable_result_layout() =
        xla::ShapeLayout(module.entry_computation()->root_instruction()->shape());
  return shared;
}

}  // namespace txo
