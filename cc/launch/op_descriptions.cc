#include "cc/launch/op_descriptions.h"

#include "cc/lowering/lowering.h"

namespace txo {

std::vector<std::string> DescribeOp(const std::string& op) {
  tf::XlaOpRegistry::RegisterCompilationKernels();
  std::vector<std::string> words;
  for (const auto& [trait, value] : OpTraits::Of(op).words())
    words.push_back(Concat(trait, "=", value));
  if (HasLowering(op)) words.push_back("lowered");
  if (KeepsStock(op)) words.push_back("kept");
  words.push_back("constant=" +
                  absl::StrJoin(*tf::XlaOpRegistry::CompileTimeConstantInputArgNames(op), ","));
  return words;
}

std::vector<std::string> OpsWithTraits() { return OpTraits::ListedOps(); }

}  // namespace txo
