#include "cc/fusion/edges/programs.h"

#include "cc/fusion/assembler.h"
#include "cc/fusion/edges/formula.h"
#include "cc/fusion/edges/grouping.h"
#include "cc/fusion/fused_call.h"
#include "cc/fusion/nodes.h"
#include "cc/kernels/edge_program.h"

namespace txo::fusion {
namespace {

// An instruction that reduces rows which might never be stored.
struct RowReader {
  enum class Kind {
    kScatter,  // A `Scatter`.
    kGroups,   // A call of target::ReduceGroups.
    kBags,     // A sum over runs of rows that have one length.
    kShares,   // Sums within each row.
  };

  HloInstruction* rows() const {
    return user->mutable_operand(kind == Kind::kScatter ? 2 : kind == Kind::kGroups ? 1 : 0);
  }

  Kind kind;
  HloInstruction* user;
  int64_t edges;
  std::optional<Formula> formula = std::nullopt;
};

std::optional<RowReader> AsSumOfRows(HloInstruction* reduce) {
  if (CombinerOf(reduce) != HloOpcode::kAdd || KeepsXla(reduce) || reduce->dimensions().empty())
    return std::nullopt;
  const Shape sizes = SizesOf(reduce->operand(0));
  const auto axes = reduce->dimensions();
  const size_t first = *absl::c_min_element(axes), end = *absl::c_max_element(axes) + 1;
  const int64_t edges = EdgesOf(reduce->mutable_operand(0));
  if (edges < kLeastEdges || end - first != axes.size()) return std::nullopt;
  if (Volume(sizes, 0, end) == edges) return RowReader{RowReader::Kind::kBags, reduce, edges};
  if (Volume(sizes, end) == 1 && Volume(sizes, 0, first) % edges == 0)
    return RowReader{RowReader::Kind::kShares, reduce, edges};
  return std::nullopt;
}

std::optional<RowReader> AsRowReader(HloInstruction* user) {
  if (const auto scatter = Scatter::Of(user); scatter && !scatter->indices)
    return RowReader{RowReader::Kind::kScatter, user, scatter->edges()};
  if (user->IsCustomCall(target::ReduceGroups::kName) &&
      user->operand(2)->opcode() == HloOpcode::kGetTupleElement)
    return RowReader{RowReader::Kind::kGroups, user, ElementsOf(user->operand(2))};
  return AsSumOfRows(user);
}

// The instructions that are still needed once the readers compute their formulas themselves.
Instructions StillNeeded(const std::vector<HloInstruction*>& post_order,
                         const std::vector<RowReader>& readers) {
  absl::flat_hash_map<const HloInstruction*, const RowReader*> reader_of;
  for (const RowReader& reader : readers) reader_of[reader.user] = &reader;
  Instructions needed;
  for (auto next = post_order.rbegin(); next != post_order.rend(); ++next) {
    const HloInstruction* instruction = *next;
    if (!needed.contains(instruction) && !instruction->IsRoot() && !instruction->HasSideEffect())
      continue;
    const RowReader* reader = reader_of[instruction];
    const bool computes = reader && reader->formula;
    for (const HloInstruction* operand : instruction->operands()) {
      if (!computes || operand != reader->rows()) needed.insert(operand);
    }
    for (size_t i = 0; computes && i < reader->formula->terms().size(); ++i) {
      const Term& term = reader->formula->terms()[i];
      needed.insert(term.array);
      if (term.gather) needed.insert(term.gather->indices);
    }
  }
  return needed;
}

// A value is computed again only if nothing stores it. XLA might round it another way, and the
// gradient of a maximum compares values.
void FindFormulas(const std::vector<HloInstruction*>& post_order, std::vector<RowReader>& readers) {
  constexpr int64_t kMostTerms = 48;
  Instructions stored;
  for (bool changed = true; std::exchange(changed, false);) {
    for (RowReader& reader : readers) {
      reader.formula.emplace(reader.rows(), reader.edges,
                             [&](HloInstruction* array) { return stored.contains(array); });
      if (!reader.formula->PicksRows() || reader.formula->width < kLeastEdgeWidth ||
          reader.formula->terms().size() > kMostTerms)
        reader.formula.reset();
    }
    const Instructions needed = StillNeeded(post_order, readers);
    for (const RowReader& reader : readers) {
      for (size_t i = 0; reader.formula && i < reader.formula->terms().size(); ++i) {
        const Term& term = reader.formula->terms()[i];
        if (term.kind == Term::Kind::kComputed && needed.contains(term.source.array))
          changed |= stored.insert(term.source.array).second;
      }
    }
  }
}

class ProgramWriter {
 public:
  // Edge k is the row order[k] of the formula, times weights[k]. Both may be null.
  ProgramWriter(const Formula& formula, HloInstruction* order, HloInstruction* weights)
      : formula_(formula), order_(order) {
    std::vector<int> values;
    for (const Term& term : formula.terms()) {
      std::vector<int> operands;
      for (int operand : term.operands) operands.push_back(values[operand]);
      values.push_back(
          term.kind == Term::Kind::kConstant   ? program_.Constant(*ConstantOf(term.source.array))
          : term.kind == Term::Kind::kComputed ? AddSteps(program_, term.source.array, operands)
                                               : Read(term));
    }
    int result = values.back();
    if (weights) {
      const int64_t shares = ElementsOf(weights) / formula.edges;
      const EdgeInput input{Number(weights), -1, formula.edges, shares, {}, formula.width / shares};
      result = program_.Apply(RowOp::kMultiply, {result, Read(input)});
    }
    program_.Write(result, NextBuffer());
    program_.Finish();
  }

  // Without `offsets`, it sums shares of each row.
  HloInstruction* AddCall(HloInstruction* user, Reduction reduction, HloInstruction* offsets,
                          const xla::Shape& shape) {
    if (offsets) arrays_.push_back(offsets);
    const target::Edges edges{{reduction},
                              offsets != nullptr,
                              formula_.width,
                              FieldsOf(inputs_.data(), inputs_.size()),
                              FieldsOf(program_.steps.data(), program_.steps.size()),
                              FieldsOf(program_.places.data(), program_.places.size())};
    return NewCall(user, edges, arrays_, shape,
                   "it computes on gathered rows without storing them");
  }

 private:
  int64_t Number(HloInstruction* array) {
    arrays_.push_back(array);
    return arrays_.size() - 1;
  }

  Place NextBuffer() const { return {Place::Kind::kElements, {int64_t(inputs_.size())}}; }

  int Read(const EdgeInput& input) {
    const int value = program_.Read(NextBuffer());
    inputs_.push_back(input);
    return value;
  }

  int Read(const Term& term) {
    HloInstruction* indices = term.kind == Term::Kind::kFixed ? nullptr : order_;
    if (term.IsPicked()) {
      indices = Converted(formula_.IndicesOf(term), xla::S32);
      if (order_) indices = Taken(indices, order_);
    }
    const int64_t rows = term.gather ? term.gather->rows() : formula_.edges / term.repeats;
    const int value = Read({Number(Converted(term.array, xla::F32)), indices ? Number(indices) : -1,
                            rows, term.stride, term.columns.ToAddressing(0), term.spread});
    return ElementTypeOf(term.array) == xla::PRED ? program_.With(RowOp::kNotEqual, value, 0)
                                                  : value;
  }

  const Formula& formula_;
  HloInstruction* const order_;
  Assembler program_;
  std::vector<HloInstruction*> arrays_;
  std::vector<EdgeInput> inputs_;
};

// The reduction of the formula's rows by groups, as [groups, width].
HloInstruction* Grouped(const RowReader& reader, Reduction reduction, HloInstruction* offsets,
                        HloInstruction* order, HloInstruction* weights) {
  const Formula& formula = *reader.formula;
  const xla::Shape shape = ArrayShape(xla::F32, {ElementsOf(offsets) - 1, formula.width});
  const Term& whole = formula.terms().back();
  if (!whole.IsPicked() || !formula.IsWholeRow(whole))
    return ProgramWriter(formula, order, weights).AddCall(reader.user, reduction, offsets, shape);
  HloInstruction* indices = formula.IndicesOf(whole);
  std::vector operands{
      offsets, Reshaped(whole.array, {ElementsOf(whole.array) / formula.width, formula.width}),
      order ? Taken(indices, order) : indices};
  if (weights) operands.push_back(weights);
  return NewCall(reader.user, target::ReduceGroups{{reduction}}, operands, shape,
                 "it reduces gathered rows without storing them");
}

// The instruction that takes the place of the reader's result.
HloInstruction* ResultFor(const RowReader& reader, std::optional<EdgeGroups>& groups) {
  HloInstruction* user = reader.user;
  switch (reader.kind) {
    case RowReader::Kind::kScatter: {
      const Scatter scatter = *Scatter::Of(user);
      groups = scatter.Group();
      return Grouped(reader, scatter.attributes.reduction, groups->offsets, groups->order,
                     scatter.weights ? Taken(Original(scatter.weights), groups->order) : nullptr);
    }
    case RowReader::Kind::kGroups:
      return Grouped(reader, AsCallOf<target::ReduceGroups>(user)->reduction,
                     user->mutable_operand(0), user->mutable_operand(2),
                     user->operand_count() > 3 ? user->mutable_operand(3) : nullptr);
    case RowReader::Kind::kBags: {
      const int64_t bags = ElementsOf(user) / reader.formula->width;
      HloInstruction* offsets = Binary(HloOpcode::kMultiply, Counting(user, bags + 1),
                                       Full(user, xla::S32, {bags + 1}, reader.edges / bags));
      return Grouped(reader, {}, offsets, nullptr, nullptr);
    }
    default:
      return ProgramWriter(*reader.formula, nullptr, nullptr)
          .AddCall(user, {}, nullptr,
                   ArrayShape(xla::F32, {reader.edges, ElementsOf(user) / reader.edges}));
  }
}

}  // namespace

void AddEdgePrograms(xla::HloComputation& computation) {
  const std::vector<HloInstruction*> post_order = computation.MakeInstructionPostOrder();
  std::vector<RowReader> readers;
  for (HloInstruction* instruction : post_order) {
    if (auto reader = AsRowReader(instruction)) readers.push_back(std::move(*reader));
  }
  FindFormulas(post_order, readers);
  // The last comes first, since a formula may name the result of an earlier reader.
  for (auto reader = readers.rbegin(); reader != readers.rend(); ++reader) {
    if (!reader->formula) continue;
    std::optional<EdgeGroups> groups;
    HloInstruction *user = reader->user, *result = ResultFor(*reader, groups);
    if (groups) {
      Scatter::Of(user)->ReplaceWith(result, groups->sizes_to_check);
    } else {
      ThrowIfError(user->ReplaceAllUsesWith(Reshaped(result, SizesOf(user))));
    }
  }
}

}  // namespace txo::fusion
