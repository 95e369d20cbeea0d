#ifndef TXO_LOWERING_CUSTOM_CALL_H_
#define TXO_LOWERING_CUSTOM_CALL_H_

#include "cc/lowering/hlo_view.h"
#include "cc/runtime/ffi/targets.h"

namespace txo {

// A call of a handler in cc/runtime. Operands lose their dynamic dimensions. The operands and
// results here leave the token out.
class CustomCall {
 public:
  template <typename Target>
  CustomCall(Target target, std::vector<XlaOp> operands, std::vector<Spec> results = {})
      : operands(std::move(operands)),
        results_(std::move(results)),
        name_(Target::kName),
        has_token_(Target::kHasToken),
        has_side_effect_(Target::kHasToken) {
    target.VisitAttributes([&](const char* name, auto value) {
      Set(name,
          std::conditional_t<std::is_enum_v<decltype(value)>, int64_t, decltype(value)>(value));
    });
  }

  void Set(const char* attribute, bool value);
  void Set(const char* attribute, int64_t value);
  void Set(const char* attribute, std::string_view value);
  void Set(const char* attribute, Integers value);

  // Tells `explain` which kernel a node got, and why, as "kernel: reason".
  CustomCall& Explain(std::string_view node, std::string_view op, std::string_view choice);

  // The attributes as an MLIR dictionary.
  std::string AttributeText() const;

  // The last result reuses this operand's buffer.
  CustomCall& InPlaceOf(int operand);
  CustomCall& Reuse(int operand, int result);

  // Lets XLA drop the call if nothing uses its results or its token.
  CustomCall& Droppable();

  // Makes it an accelerator's form of the call; see kStagedSuffix.
  void Stage(bool synchronize);

  // With a token, takes the current one and leaves the next.
  std::vector<XlaOp> Emit(Context& context) const;

  // For an effect, on any back end.
  std::vector<XlaOp> EmitEffect(Context& context);

  std::vector<XlaOp> operands;

 private:
  std::vector<Spec> results_;
  std::string name_;
  std::vector<std::string> attributes_;  // As MLIR text.
  bool has_token_, has_side_effect_;
  bool token_in_place_ = false;
  std::vector<std::pair<int, int>> reuses_;  // An operand and a result.
};

template <typename Target>
bool IsCallOf(XlaOp value) {
  return absl::StripSuffix(InstructionOf(value).custom_call_target(), target::kStagedSuffix) ==
         Target::kName;
}

// What follows the text of a run-time error.
std::string ErrorOrigin(const tf::NodeDef& node, bool adds_check = false);

// The stock op that the planner has replaced by this node, or else its own.
std::string StockOpOf(const tf::NodeDef& node);

}  // namespace txo

#endif  // TXO_LOWERING_CUSTOM_CALL_H_
