// Reads an array of [edges, width] as elementwise ops on rows that are picked from other arrays.
#ifndef TXO_FUSION_EDGES_FORMULA_H_
#define TXO_FUSION_EDGES_FORMULA_H_

#include "cc/fusion/edges/calls.h"

namespace txo::fusion {

using Instructions = absl::flat_hash_set<const HloInstruction*>;

struct Term {
  enum class Kind {
    kConstant,
    kComputed,  // By the instruction `source.array`, from earlier terms.
    kFixed,     // The same in each row.
    kOwn,       // Row e of the array.
    kRepeated,  // Row e / repeats.
    kGathered,  // Row gather.indices[e].
  };

  bool IsPicked() const { return kind == Kind::kRepeated || kind == Kind::kGathered; }

  Kind kind;
  Source source;
  std::vector<int> operands = {};

  HloInstruction* array = nullptr;
  int64_t stride = 0;
  View columns = {};   // Within a row.
  int64_t spread = 1;  // How many columns each element of a row fills.
  int64_t repeats = 1;
  std::optional<RowGather> gather = std::nullopt;
};

class Formula {
 public:
  // The elementwise instructions that are `stored` are read, and not computed again.
  Formula(HloInstruction* array, int64_t edges, const std::function<bool(HloInstruction*)>& stored);

  const std::vector<Term>& terms() const { return terms_; }  // The last is the whole.

  // Whether a term picks whole rows, which would otherwise be copied.
  bool PicksRows() const;
  bool IsWholeRow(const Term& term) const;

  // A vector that is in range, for a term that is picked.
  HloInstruction* IndicesOf(const Term& term) const;

  const int64_t edges, width;

 private:
  std::optional<int> Parse(const Source& source, int depth);
  std::optional<Term> AsComputed(const Source& source, int depth);
  std::optional<Term> AsRead(const Source& source) const;

  std::function<bool(HloInstruction*)> stored_;
  std::vector<Term> terms_;
};

// The number of indices of a gather that the array is computed from, element by element, or 0.
int64_t EdgesOf(HloInstruction* array);

}  // namespace txo::fusion

#endif  // TXO_FUSION_EDGES_FORMULA_H_
