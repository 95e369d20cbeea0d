// The instructions that a fused call can compute.
#ifndef TXO_FUSION_NODES_H_
#define TXO_FUSION_NODES_H_

#include "cc/fusion/products.h"
#include "cc/fusion/space.h"

namespace txo::fusion {

// Whether a row program can compute it from its operands, element by element.
bool IsElementwise(const HloInstruction* instruction);

// Below this a call costs more than it saves, and keeps a small loop from becoming one kernel.
inline constexpr int64_t kLeastElements = 1 << 11;

struct Node {
  enum class Kind {
    kElementwise,
    kPerRow,  // Elementwise, on what a reduction has left of each row.
    kRowReduction,
    kColumnSum,
    kProduct,
  };

  // Whether a program that computes this node has at hand what `source` reads of it.
  bool Serves(const Source& source) const;

  Kind kind;
  HloInstruction* result;
  std::vector<Source> sources;  // For each element of the space, except those of a product.
  Space space;
  ProductSizes product = {};
  bool right_in_panels = false;
  View product_out = {};  // Where in the result each element of the product goes.
};

// A computation's instructions, and the nodes among them. Operands come before their users.
class Nodes {
 public:
  explicit Nodes(const xla::HloComputation& computation);

  const std::vector<HloInstruction*>& instructions() const { return instructions_; }
  // Whether XLA would have to compile very many loops for it.
  bool is_network() const { return is_network_; }
  int size() const { return nodes_.size(); }
  const Node& operator[](int number) const { return nodes_[number]; }

  // These give -1 for none.
  int NumberOf(const HloInstruction* instruction) const;
  int ServerOf(const Node& reader, const Source& source) const;

 private:
  Source SourceFor(HloInstruction* operand, absl::FunctionRef<bool(const View&)> suits) const;
  std::optional<Node> AsElementwise(HloInstruction* instruction) const;
  std::optional<Node> AsReduction(HloInstruction* instruction) const;
  std::optional<Node> AsProduct(HloInstruction* instruction) const;

  const std::vector<HloInstruction*> instructions_;
  const bool is_network_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<const HloInstruction*, int> numbers_;
};

// The step for an instruction that is just one, with its operands in the same order.
std::optional<RowOp> StepOf(const HloInstruction* instruction);

// kAdd, kMaximum or kMinimum, for a reduction of floats that starts from the identity of that.
std::optional<HloOpcode> CombinerOf(const HloInstruction* instruction);

// Whether TF_XLA_OPS_KEEP_STOCK names the op that the instruction comes from.
bool KeepsXla(const HloInstruction* instruction);

}  // namespace txo::fusion

#endif  // TXO_FUSION_NODES_H_
