#ifndef TXO_OPS_OP_TRAITS_H_
#define TXO_OPS_OP_TRAITS_H_

#include "cc/ops/tensorflow.h"

namespace txo {

// A row of op_traits.inc, which explains each word.
class OpTraits {
 public:
  // An op that has no row gets the answers that are safe.
  static const OpTraits& Of(const std::string& op);
  static const OpTraits& Of(const tf::NodeDef& node) { return Of(node.op()); }

  static std::vector<std::string> ListedOps();

  explicit OpTraits(absl::string_view words);

  bool Has(absl::string_view trait) const { return words_.contains(trait); }

  // The value of "trait=value"; empty if the op lacks the trait.
  const std::string& operator[](absl::string_view trait) const;

  const absl::flat_hash_map<std::string, std::string>& words() const { return words_; }

 private:
  absl::flat_hash_map<std::string, std::string> words_;
};

// Whether TF_XLA_OPS_KEEP_STOCK leaves this op as TensorFlow has it.
bool KeepsStock(const std::string& op);

}  // namespace txo

#endif  // TXO_OPS_OP_TRAITS_H_
