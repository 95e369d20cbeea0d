#ifndef TXO_LOWERING_CUSTOM_CALL_H_
#define TXO_LOWERING_CUSTOM_CALL_H_

#include "cc/lowering/dynamic.h"
#include "cc/runtime/ffi/targets.h"

namespace txo {

// A call of a handler in cc/runtime. Operands lose their dynamic dimensions.
struct CustomCall {
  const char* target;
  std::vector<XlaOp> operands;
  std::vector<Spec> results = {};
  std::vector<int64_t> options = {};
  std::string key = "";
  int operand_reused_as_result = -1;

  std::vector<XlaOp> Emit(Context& context) const;

  // Takes the current token and leaves the next. Without side effects, XLA may drop a call if
  // nothing uses its results or its token.
  std::vector<XlaOp> EmitWithToken(Context& context, bool has_side_effect = true) const;
};

// What follows the text of a run-time error.
std::string ErrorOrigin(const tf::NodeDef& node);

}  // namespace txo

#endif  // TXO_LOWERING_CUSTOM_CALL_H_
