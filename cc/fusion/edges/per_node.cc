#include "cc/fusion/edges/per_node.h"

#include "cc/fusion/edges/formula.h"
#include "cc/fusion/edges/grouping.h"
#include "cc/fusion/nodes.h"
#include "xla/hlo/ir/hlo_casting_utils.h"
#include "xla/hlo/ir/hlo_instructions.h"

namespace txo::fusion {
namespace {

bool HasFewerNodes(int64_t nodes, int64_t edges) {
  return edges >= kLeastEdges && 2 * nodes <= edges;
}

// An operand of a product of two matrices, before any transposes.
struct Factor {
  Factor(HloInstruction* operand, int64_t axis) : array(Original(operand)), inner(axis) {
    for (; array->opcode() == HloOpcode::kTranspose; array = Original(array->mutable_operand(0)))
      inner = array->dimensions(inner);
  }

  HloInstruction* array;
  int64_t inner;  // The axis that the product sums over.
};

std::optional<std::pair<Factor, Factor>> FactorsOf(HloInstruction* dot) {
  if (dot->opcode() != HloOpcode::kDot || KeepsXla(dot) || ElementsOf(dot) == 0)
    return std::nullopt;
  const xla::DotDimensionNumbers& numbers = dot->dot_dimension_numbers();
  const auto is_matrix = [](const HloInstruction* array) {
    return ElementTypeOf(array) == xla::F32 && SizesOf(array).size() == 2 && ElementsOf(array) > 0;
  };
  if (!is_matrix(dot) || !absl::c_all_of(dot->operands(), is_matrix) ||
      numbers.lhs_contracting_dimensions_size() != 1)
    return std::nullopt;
  return std::pair(Factor(dot->mutable_operand(0), numbers.lhs_contracting_dimensions(0)),
                   Factor(dot->mutable_operand(1), numbers.rhs_contracting_dimensions(0)));
}

HloInstruction* ProductLike(HloInstruction* dot, const Factor& left, const Factor& right) {
  xla::DotDimensionNumbers numbers;
  numbers.add_lhs_contracting_dimensions(left.inner);
  numbers.add_rhs_contracting_dimensions(right.inner);
  const Shape sizes{SizesOf(left.array)[1 - left.inner], SizesOf(right.array)[1 - right.inner]};
  return dot->AddInstruction(HloInstruction::CreateDot(
      ArrayShape(xla::F32, sizes), left.array, right.array, numbers, dot->precision_config()));
}

// Columns of a matrix that has a row for each edge.
struct Columns {
  HloInstruction* array;
  int64_t first, end;
  std::optional<RowGather> gather;  // If they come from fewer nodes. Its table is a matrix.
};

// None unless some are gathered.
std::vector<Columns> GatheredColumns(HloInstruction* matrix) {
  const bool is_joined =
      matrix->opcode() == HloOpcode::kConcatenate && matrix->concatenate_dimension() == 1;
  std::vector<Columns> pieces;
  for (HloInstruction* piece :
       is_joined ? matrix->operands() : HloInstruction::InstructionVector{matrix}) {
    const int64_t first = pieces.empty() ? 0 : pieces.back().end, edges = SizesOf(piece)[0];
    if (ElementsOf(piece) == 0) continue;
    HloInstruction* source = piece;
    while (IsReshape(source)) source = source->mutable_operand(0);
    std::optional<RowGather> gather = RowGather::Of(source);
    if (gather && (gather->count() != edges || !HasFewerNodes(gather->rows(), edges)))
      gather.reset();
    if (gather) gather->table = Reshaped(gather->table, {gather->rows(), gather->width()});
    pieces.push_back({piece, first, first + SizesOf(piece)[1], gather});
  }
  if (absl::c_none_of(pieces, [](const Columns& piece) { return piece.gather; })) pieces.clear();
  return pieces;
}

// Where the number of edges is dynamic, a sum over them first puts zeros into the padding.
struct LiveEdges {
  explicit LiveEdges(HloInstruction* masked) : array(masked) {
    const HloInstruction* mask =
        masked->opcode() == HloOpcode::kSelect ? masked->operand(0) : nullptr;
    if (!mask || ConstantOf(masked->operand(2)) != 0 || mask->opcode() != HloOpcode::kCompare ||
        mask->comparison_direction() != xla::ComparisonDirection::kLt ||
        mask->operand(0)->opcode() != HloOpcode::kIota ||
        xla::Cast<xla::HloIotaInstruction>(mask->operand(0))->iota_dimension() != 0)
      return;
    HloInstruction* size = masked->mutable_operand(0)->mutable_operand(1);
    while (ViewOf(size)) size = size->mutable_operand(0);
    if (ElementsOf(size) == 1) count = size, array = Original(masked->mutable_operand(1));
  }

  HloInstruction *array, *count = nullptr;
};

class PerNode {
 public:
  void Rewrite(HloInstruction* instruction) {
    if (const auto scatter = Scatter::Of(instruction)) return SumBeforeProduct(*scatter);
    HloInstruction* better = nullptr;
    if (const auto factors = FactorsOf(instruction)) {
      const auto& [left, right] = *factors;
      if (left.inner == 1) better = ProductBeforeGather(instruction, left, right);
      if (left.inner == 0 && right.inner == 0) better = WeightGradient(instruction, left, right);
    } else if (IsElementwise(instruction) && !KeepsXla(instruction)) {
      better = ElementwiseBeforeGather(instruction);
    }
    if (better) ThrowIfError(instruction->ReplaceAllUsesWith(better));
  }

  // The gradient of a bias sums all edges, which their sums per node have done in part.
  void ReuseSums(HloInstruction* reduce) const {
    if (CombinerOf(reduce) != HloOpcode::kAdd || !absl::c_equal(reduce->dimensions(), Shape{0}))
      return;
    const LiveEdges edges(Original(reduce->mutable_operand(0)));
    const auto found = sums_.find({edges.array, edges.count});
    if (found != sums_.end())
      ThrowIfError(reduce->ReplaceOperandWithDifferentShape(0, found->second));
  }

 private:
  static HloInstruction* ProductBeforeGather(HloInstruction* dot, const Factor& left,
                                             const Factor& right) {
    HloInstruction* total = nullptr;
    for (const auto& [array, first, end, gather] : GatheredColumns(left.array)) {
      const Factor weights(Sliced(right.array, right.inner, first, end), right.inner);
      HloInstruction* part = ProductLike(dot, {gather ? gather->table : array, 1}, weights);
      if (gather) part = Taken(part, gather->Clamped());
      total = total ? Binary(HloOpcode::kAdd, total, part) : part;
    }
    return total;
  }

  HloInstruction* WeightGradient(HloInstruction* dot, const Factor& left, const Factor& right) {
    const LiveEdges inputs(left.array), upstream(right.array);
    if (inputs.count != upstream.count) return nullptr;
    std::vector<HloInstruction*> parts;
    for (const auto& [array, first, end, gather] : GatheredColumns(inputs.array)) {
      if (!gather) {
        parts.push_back(
            ProductLike(dot, {inputs.count ? Sliced(left.array, 1, first, end) : array, 0}, right));
        continue;
      }
      const auto number = [&](int64_t size) { return Full(dot, xla::S32, {}, size); };
      HloInstruction* count = number(gather->count());
      if (inputs.count) count = Reshaped(inputs.count, {});
      const EdgeGroups groups(gather->Checked(), AsLiveSize(count),
                              AsLiveSize(number(gather->rows())), gather->rows());
      HloInstruction* sums = groups.Reduce({}, upstream.array, nullptr, nullptr);
      sums_.insert({{upstream.array, upstream.count}, sums});
      // A node without edges may hold a NaN, which must not get into the product.
      parts.push_back(ProductLike(dot, {groups.WithoutEmpty(gather->table), 0}, {sums, 0}));
    }
    if (parts.size() < 2) return parts.empty() ? nullptr : parts[0];
    return dot->AddInstruction(HloInstruction::CreateConcatenate(dot->shape(), parts, 0));
  }

  static void SumBeforeProduct(const Scatter& scatter) {
    if (!scatter.IsPlain(Combiner::kSum) || !HasFewerNodes(scatter.segments(), scatter.edges()))
      return;
    // The gradient of a concatenation is a slice of the product.
    const int64_t width = scatter.width();
    const auto suits = [](const View&) { return true; };
    const Source source = Resolve(scatter.data, suits, [](auto) { return false; });
    const auto factors = FactorsOf(source.array);
    if (!factors || factors->first.inner != 1) return;
    const int64_t first = source.view.offset, all_columns = SizesOf(source.array)[1];
    View columns{first};
    columns.Append({scatter.edges(), all_columns}).Append({width, 1});
    if (!(source.view == columns) || first + width > all_columns) return;
    const auto& [left, right] = *factors;
    if (SizesOf(left.array)[0] != scatter.edges()) return;
    const EdgeGroups groups = scatter.Group();
    HloInstruction* product =
        ProductLike(source.array, {groups.Reduce({}, left.array, nullptr, nullptr), 1},
                    {Sliced(right.array, 1 - right.inner, first, first + width), right.inner});
    scatter.ReplaceWith(groups.WithoutEmpty(product), groups.sizes_to_check);
  }

  // For operands that are gathered alike, or the same for each edge.
  static HloInstruction* ElementwiseBeforeGather(HloInstruction* instruction) {
    const auto is_float = [](const HloInstruction* x) { return ElementTypeOf(x) == xla::F32; };
    const int64_t edges = SizesOf(instruction).empty() ? 0 : SizesOf(instruction)[0];
    if (edges < kLeastEdges || ElementsOf(instruction) == 0 || !is_float(instruction) ||
        !absl::c_all_of(instruction->operands(), is_float))
      return nullptr;
    const Formula formula(instruction, edges, [&](auto* other) { return other != instruction; });
    const std::vector<Term>& terms = formula.terms();
    const auto picked = absl::c_find_if(terms, [](const Term& term) { return term.gather; });
    if (picked == terms.end() || terms.back().kind != Term::Kind::kComputed) return nullptr;
    const RowGather gather = *picked->gather;
    const auto suits = [&](int operand) {
      const Term& term = terms[operand];
      if (term.gather) {
        return formula.IsWholeRow(term) && term.gather->rows() == gather.rows() &&
               Original(term.gather->indices) == Original(gather.indices);
      }
      return ElementsOf(term.source.array) == 1 ||
             (term.kind == Term::Kind::kFixed && term.columns == View::Dense(formula.width) &&
              ElementsOf(term.array) == formula.width);
    };
    if (!HasFewerNodes(gather.rows(), edges) || formula.width < kLeastEdgeWidth ||
        !absl::c_all_of(terms.back().operands, suits))
      return nullptr;

    const Shape sizes{gather.rows(), formula.width};
    std::vector<HloInstruction*> operands;
    for (int operand : terms.back().operands) {
      HloInstruction* array = terms[operand].source.array;
      operands.push_back(terms[operand].gather ? Reshaped(terms[operand].array, sizes)
                         : ElementsOf(array) == 1
                             ? Stretched(Reshaped(array, {}), sizes, {})
                             : Stretched(Reshaped(array, {sizes[1]}), sizes, {1}));
    }
    HloInstruction* per_node = instruction->parent()->AddInstruction(
        instruction->CloneWithNewOperands(ArrayShape(xla::F32, sizes), operands));
    return Reshaped(Taken(per_node, gather.Clamped()), SizesOf(instruction));
  }

  // By the rows and their live count: sums per node that leave none out.
  std::map<std::pair<HloInstruction*, HloInstruction*>, HloInstruction*> sums_;
};

}  // namespace

void ComputePerNode(xla::HloComputation& computation) {
  PerNode pass;
  // A replaced call takes its results' instructions with it, and none of those is rewritten.
  std::vector<HloInstruction*> instructions = computation.MakeInstructionPostOrder();
  instructions.erase(std::remove_if(instructions.begin(), instructions.end(),
                                    xla::HloPredicateIsOp<HloOpcode::kGetTupleElement>),
                     instructions.end());
  for (HloInstruction* instruction : instructions) pass.Rewrite(instruction);
  for (HloInstruction* instruction : computation.MakeInstructionPostOrder())
    pass.ReuseSums(instruction);
}

}  // namespace txo::fusion
