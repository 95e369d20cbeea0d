#include "cc/fusion/edges/formula.h"

#include "cc/fusion/nodes.h"

namespace txo::fusion {
namespace {

// Each input takes a buffer in the first-level cache, so a long formula is better stored.
constexpr int kDeepestFormula = 24;

bool NeverMoves(const View& view) {
  return absl::c_all_of(view.digits, [](const View::Digit& digit) { return digit.stride == 0; });
}

bool IsAllTrue(const HloInstruction* array) {
  while (ViewOf(array)) array = array->operand(0);
  return array->IsConstant() && ElementTypeOf(array) == xla::PRED && array->literal().IsAll(1);
}

int64_t FindEdges(HloInstruction* array, int64_t elements, Instructions& seen) {
  if (!seen.insert(array).second || ElementsOf(array) < elements) return 0;
  if (const auto gather = RowGather::Of(array)) return gather->count();
  if (!ViewOf(array) && !IsElementwise(array)) return 0;
  for (HloInstruction* operand : array->operands()) {
    if (const int64_t edges = FindEdges(operand, elements, seen)) return edges;
  }
  return 0;
}

}  // namespace

Formula::Formula(HloInstruction* array, int64_t edges,
                 const std::function<bool(HloInstruction*)>& stored)
    : edges(edges), width(ElementsOf(array) / edges), stored_(stored) {
  Parse(Source::Whole(array), 0);
}

std::optional<int> Formula::Parse(const Source& source, int depth) {
  for (size_t i = 0; i < terms_.size(); ++i) {
    if (terms_[i].source == source) return i;
  }
  const std::optional<View> step = ViewOf(source.array);
  if (const std::optional<View> view = step ? source.view.Then(*step) : std::nullopt) {
    if (const auto earlier = Parse({source.array->mutable_operand(0), *view}, depth))
      return earlier;
  }
  // The gradient of a segment sum has such a mask.
  if (source.array->opcode() == HloOpcode::kAnd && IsAllTrue(source.array->operand(1)) &&
      !stored_(source.array)) {
    if (const auto mask = Parse({source.array->mutable_operand(0), source.view}, depth))
      return mask;
  }
  std::optional<Term> term = AsComputed(source, depth);
  if (!term) term = AsRead(source);
  if (!term) return std::nullopt;
  terms_.push_back(*term);
  return terms_.size() - 1;
}

std::optional<Term> Formula::AsComputed(const Source& source, int depth) {
  HloInstruction* array = source.array;
  if (depth == kDeepestFormula || ElementsOf(array) < edges * width || !IsElementwise(array) ||
      KeepsXla(array) || stored_(array))
    return std::nullopt;
  const size_t before = terms_.size();
  Term term{Term::Kind::kComputed, source};
  for (HloInstruction* operand : array->operands()) {
    const std::optional<int> found = Parse({operand, source.view}, depth + 1);
    if (!found) return terms_.erase(terms_.begin() + before, terms_.end()), std::nullopt;
    term.operands.push_back(*found);
  }
  return term;
}

std::optional<Term> Formula::AsRead(const Source& source) const {
  const auto parts = source.view.Split(width);
  if (!parts) return std::nullopt;
  const View& rows = parts->first;
  Term term{Term::Kind::kFixed, source, {}, source.array, 0, parts->second};
  term.columns.offset = rows.offset;
  const auto& columns = term.columns.digits;
  if (ConstantOf(source.array)) term.kind = Term::Kind::kConstant;
  if (NeverMoves(rows))
    return columns.size() <= Addressing::kDigits ? std::optional(term) : std::nullopt;

  const bool spreads = !columns.empty() && columns.back().stride == 0;
  term.spread = spreads ? columns.back().size : 1;
  term.stride = rows.digits[0].stride;
  const size_t moving = columns.size() - spreads;
  if (moving > 1 || (moving == 1 && columns[0].stride != 1) || term.stride == 0)
    return std::nullopt;
  if (rows.digits.size() == 2 && rows.digits[1].stride == 0) {
    term.kind = Term::Kind::kRepeated, term.repeats = rows.digits[1].size;
    const bool is_table = ElementsOf(term.array) * term.repeats == edges * term.stride;
    return is_table && term.stride * term.spread == width ? std::optional(term) : std::nullopt;
  }
  if (rows.digits.size() > 1) return std::nullopt;
  term.kind = Term::Kind::kOwn;
  const std::optional<RowGather> gather = RowGather::Of(source.array);
  if (gather && gather->count() == edges && gather->width() == term.stride &&
      rows.offset + width / term.spread <= term.stride)
    term.kind = Term::Kind::kGathered, term.array = gather->table, term.gather = gather;
  return term;
}

bool Formula::IsWholeRow(const Term& term) const {
  return term.stride == width && term.spread == 1 && term.columns.offset == 0;
}

bool Formula::PicksRows() const {
  return absl::c_any_of(terms_,
                        [](const Term& term) { return term.IsPicked() && term.spread == 1; });
}

HloInstruction* Formula::IndicesOf(const Term& term) const {
  if (term.gather) return term.gather->Clamped();
  return Binary(HloOpcode::kDivide, Counting(term.array, edges),
                Full(term.array, xla::S32, {edges}, term.repeats));
}

int64_t EdgesOf(HloInstruction* array) {
  Instructions seen;
  return FindEdges(array, ElementsOf(array), seen);
}

}  // namespace txo::fusion
