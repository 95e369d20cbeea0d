#include "cc/fusion/nodes.h"

#include "cc/lowering/rules/composites.h"
#include "cc/ops/op_traits.h"

namespace txo::fusion {
namespace {

// It has many large arrays, and they are not just the steps of one long formula.
bool IsNetwork(const xla::HloComputation& computation) {
  constexpr int64_t kLarge = 1 << 16, kManyArrays = 64, kSeveralLayers = 4;
  int arrays = 0, layers = 0;
  for (const HloInstruction* instruction : computation.instructions()) {
    if (!instruction->shape().IsArray() || ViewOf(instruction) || ElementsOf(instruction) < kLarge)
      continue;
    ++arrays;
    layers += !instruction->IsElementwise();
  }
  return arrays >= kManyArrays && layers >= kSeveralLayers;
}

bool HasType(const HloInstruction* array, xla::PrimitiveType type) {
  return array->shape().element_type() == type;
}

bool IsFloatOrMask(const HloInstruction* array) {
  return HasType(array, xla::F32) || HasType(array, xla::PRED);
}

}  // namespace

bool IsElementwise(const HloInstruction* instruction) {
  if (!IsFloatOrMask(instruction) || !absl::c_all_of(instruction->operands(), IsFloatOrMask))
    return false;
  for (const HloInstruction* operand : instruction->operands()) {
    if (ElementsOf(operand) != ElementsOf(instruction)) return false;
  }
  switch (instruction->opcode()) {
    case HloOpcode::kSelect:
    case HloOpcode::kAnd:
    case HloOpcode::kOr:
    case HloOpcode::kNot:
      return true;
    case HloOpcode::kConvert:
      return !ViewOf(instruction);
    case HloOpcode::kPower: {
      const std::optional<float> exponent = ConstantOf(instruction->operand(1));
      return exponent == 2 || exponent == 3;
    }
    case HloOpcode::kNegate:
    case HloOpcode::kAbs:
    case HloOpcode::kRsqrt:
    case HloOpcode::kClamp:
      return HasType(instruction, xla::F32);
    default:
      return StepOf(instruction) && HasType(instruction->operand(0), xla::F32);
  }
}

bool KeepsXla(const HloInstruction* instruction) {
  return KeepsStock(instruction->metadata().op_type());
}

std::optional<RowOp> StepOf(const HloInstruction* instruction) {
  static const auto* steps = new std::map<HloOpcode, RowOp>{
      {HloOpcode::kAdd, RowOp::kAdd},           {HloOpcode::kSubtract, RowOp::kSubtract},
      {HloOpcode::kMultiply, RowOp::kMultiply}, {HloOpcode::kDivide, RowOp::kDivide},
      {HloOpcode::kMaximum, RowOp::kMax},       {HloOpcode::kMinimum, RowOp::kMin},
      {HloOpcode::kAnd, RowOp::kAnd},           {HloOpcode::kOr, RowOp::kOr},
      {HloOpcode::kSelect, RowOp::kSelect},     {HloOpcode::kSqrt, RowOp::kSqrt},
      {HloOpcode::kExp, RowOp::kExp},           {HloOpcode::kExpm1, RowOp::kExpm1},
      {HloOpcode::kLog, RowOp::kLog},           {HloOpcode::kTanh, RowOp::kTanh},
      {HloOpcode::kLogistic, RowOp::kLogistic}, {HloOpcode::kErf, RowOp::kErf}};
  using Direction = xla::ComparisonDirection;
  static const auto* comparisons = new std::map<Direction, RowOp>{
      {Direction::kLt, RowOp::kLess},    {Direction::kLe, RowOp::kLessOrEqual},
      {Direction::kGt, RowOp::kGreater}, {Direction::kGe, RowOp::kGreaterOrEqual},
      {Direction::kEq, RowOp::kEqual},   {Direction::kNe, RowOp::kNotEqual}};
  if (instruction->opcode() == HloOpcode::kCompare &&
      instruction->comparison_order() == xla::ComparisonOrder::kPartial)
    return comparisons->at(instruction->comparison_direction());
  if (instruction->opcode() == HloOpcode::kCall &&
      instruction->get_frontend_attribute("composite.name") == kErfcComposite)
    return RowOp::kErfc;
  const auto found = steps->find(instruction->opcode());
  return found == steps->end() ? std::nullopt : std::optional(found->second);
}

std::optional<HloOpcode> CombinerOf(const HloInstruction* instruction) {
  if (instruction->opcode() != HloOpcode::kReduce || !HasType(instruction, xla::F32))
    return std::nullopt;
  const HloInstruction* root = instruction->to_apply()->root_instruction();
  const auto is_parameter = xla::HloPredicateIsOp<HloOpcode::kParameter>;
  if (root->unique_operands().size() != 2 || !absl::c_all_of(root->operands(), is_parameter))
    return std::nullopt;
  const HloOpcode combiner = root->opcode();
  const std::optional<float> start = ConstantOf(instruction->operand(1));
  const bool is_identity = (combiner == HloOpcode::kAdd && start == 0) ||
                           (combiner == HloOpcode::kMaximum && start == -INFINITY) ||
                           (combiner == HloOpcode::kMinimum && start == INFINITY);
  return is_identity ? std::optional(combiner) : std::nullopt;
}

bool Node::Serves(const Source& source) const {
  if (kind == Kind::kPerRow || kind == Kind::kRowReduction)
    return source.view == View::Dense(space.rows()).Append({space.columns(), 0});
  // After a long sum the result's traffic is nothing. A weight's gradient that waited for the
  // optimizer would only keep its large operands alive.
  constexpr int64_t kMostDepth = 1024;
  if (kind == Kind::kProduct)
    return HasType(result, xla::F32) && source.IsWhole() && product_out == source.view &&
           product.depth <= std::min(kMostDepth, 4 * product.count * product.rows);
  return kind == Kind::kElementwise && source.IsWhole();
}

Nodes::Nodes(const xla::HloComputation& computation)
    : instructions_(computation.MakeInstructionPostOrder()), is_network_(IsNetwork(computation)) {
  for (HloInstruction* instruction : instructions_) {
    if (!instruction->shape().IsArray() || KeepsXla(instruction)) continue;
    for (const auto as : {&Nodes::AsElementwise, &Nodes::AsReduction, &Nodes::AsProduct}) {
      std::optional<Node> node = (this->*as)(instruction);
      if (!node) continue;
      numbers_[node->result] = nodes_.size();
      nodes_.push_back(*std::move(node));
    }
  }
}

int Nodes::NumberOf(const HloInstruction* instruction) const {
  const auto found = numbers_.find(instruction);
  return found == numbers_.end() ? -1 : found->second;
}

int Nodes::ServerOf(const Node& reader, const Source& source) const {
  const int number = NumberOf(source.array);
  return number >= 0 && reader.kind != Node::Kind::kProduct && nodes_[number].Serves(source)
             ? number
             : -1;
}

Source Nodes::SourceFor(HloInstruction* operand, absl::FunctionRef<bool(const View&)> suits) const {
  return Resolve(operand, suits, [&](const HloInstruction* x) { return numbers_.contains(x); });
}

std::optional<Node> Nodes::AsElementwise(HloInstruction* instruction) const {
  if (!IsElementwise(instruction) || ElementsOf(instruction) == 0) return std::nullopt;
  Node node{Node::Kind::kPerRow, instruction};
  for (HloInstruction* operand : instruction->operands()) {
    node.sources.push_back(SourceFor(operand, [](const View& v) { return v.digits.size() <= 1; }));
    const int number = NumberOf(node.sources.back().array);
    if (number < 0 || !node.sources.back().IsWhole()) continue;
    const Node& before = nodes_[number];
    if (before.kind == Node::Kind::kPerRow || before.kind == Node::Kind::kRowReduction)
      node.space = {before.space.elements, {}, before.space.columns()};
  }
  if (node.space.elements > 0) {
    for (Source& source : node.sources) source.view.Append({node.space.columns(), 0});
    return node;
  }

  node = {Node::Kind::kElementwise, instruction, {}, {ElementsOf(instruction)}};
  // XLA takes many milliseconds to compile each kernel. A network has hundreds of small ones for
  // its norms and its optimizer, and beside its large ops their calls cost nothing.
  constexpr int64_t kOneVector = 8;
  if (node.space.elements < (is_network_ ? kOneVector : kLeastElements)) return std::nullopt;
  for (HloInstruction* operand : instruction->operands()) {
    node.sources.push_back(SourceFor(operand, SuitsElements));
    node.space.AddView(node.sources.back().view);
    // XLA fuses a view that is left, whereas here it would have to be written out first.
    const HloInstruction* array = node.sources.back().array;
    if (array->opcode() == HloOpcode::kBroadcast) return std::nullopt;
  }
  return node.space.IsGood() ? std::optional(node) : std::nullopt;
}

std::optional<Node> Nodes::AsReduction(HloInstruction* instruction) const {
  const std::optional<HloOpcode> combiner = CombinerOf(instruction);
  if (!combiner || ElementsOf(instruction->operand(0)) < kLeastElements) return std::nullopt;
  const std::optional<Space> space =
      Space::OfReduction(instruction->operand(0)->shape().dimensions(), instruction->dimensions());
  if (!space || (!space->reduces_rows && combiner != HloOpcode::kAdd)) return std::nullopt;
  Node node{space->reduces_rows ? Node::Kind::kRowReduction : Node::Kind::kColumnSum,
            instruction,
            {SourceFor(instruction->mutable_operand(0), SuitsElements)},
            *space};
  node.space.AddView(node.sources[0].view);
  return node.space.IsGood() ? std::optional(node) : std::nullopt;
}

// The node of a product stands at the transpose that MakeCanonical has put after it.
std::optional<Node> Nodes::AsProduct(HloInstruction* instruction) const {
  if (instruction->opcode() != HloOpcode::kTranspose) return std::nullopt;
  HloInstruction* const reshape = instruction->mutable_operand(0);
  if (reshape->opcode() != HloOpcode::kReshape) return std::nullopt;
  HloInstruction* const dot = reshape->mutable_operand(0);
  const std::optional<ProductSizes> sizes = SizesOfProduct(dot);
  if (!sizes) return std::nullopt;

  Node node{Node::Kind::kProduct, instruction, {}, {ElementsOf(dot), {}, sizes->columns}, *sizes};
  node.space.has_product = true;
  auto& [count, rows, columns, depth] = node.product;
  const auto operand = [&](int i, int64_t height, int64_t width) {
    return SourceFor(dot->mutable_operand(i),
                     [&](const View& view) { return MatricesOf(view, height, width).has_value(); });
  };
  node.sources = {operand(0, rows, depth), operand(1, depth, columns)};
  if (PaysToPack(*sizes, dot)) {
    const auto in_panels = [&](const View& view) { return view == ViewOfPanels(*sizes, dot); };
    const Source panels = SourceFor(dot->mutable_operand(1), in_panels);
    node.right_in_panels = in_panels(panels.view);
    if (node.right_in_panels) node.sources[1] = {panels.array, View::Dense(depth * columns)};
  }
  node.product_out =
      View::Transposed(instruction->shape(), xla::InversePermutation(instruction->dimensions()));
  const auto out = MatricesOf(node.product_out, rows, columns);
  if (!out || out->column_step != 1) {
    node.result = reshape;
    node.product_out = View::Dense(node.space.elements);
  }

  // Products that share their right side are one with more rows.
  View& right = node.sources[1].view;
  if (count > 1 && right.digits[0] == View::Digit{count, 0} &&
      MatricesOf(node.sources[0].view, count * rows, depth) &&
      MatricesOf(node.product_out, count * rows, columns)) {
    right.digits.erase(right.digits.begin());
    rows *= std::exchange(count, 1);
  }
  return node;
}

}  // namespace txo::fusion
