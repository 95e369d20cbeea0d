#ifndef TXO_FUSION_SPACE_H_
#define TXO_FUSION_SPACE_H_

#include "cc/fusion/view.h"

namespace txo::fusion {

// What the ops of one row program ask of its rows and columns.
struct Space {
  // For reducing an array over these axes, if they are next to each other.
  static std::optional<Space> OfReduction(absl::Span<const int64_t> sizes,
                                          absl::Span<const int64_t> axes);

  int64_t columns() const;
  int64_t rows() const { return elements / columns(); }

  void AddView(const View& view);

  // Whether a row program can have this space, and be fast.
  bool IsGood() const;

  // The space for the ops of both, if there is a good one.
  std::optional<Space> JoinedWith(const Space& other) const;

  // For a view that has been added.
  Place PlaceToRead(const View& view, int64_t array) const;
  Place PlaceToWrite(Place::Kind kind, int64_t array) const;
  RowSpace ToRowSpace(int64_t element_cost) const;

  int64_t elements = 0;
  std::set<int64_t> jumps;      // After so many elements some view jumps, so a row has to end.
  int64_t fixed_columns = 0;    // By a product or a reduction.
  int64_t summed_elements = 0;  // How many go into one row of column sums.
  bool reduces_rows = false, has_product = false;
};

// Whether a row program can read its elements through this view, and be fast.
bool SuitsElements(const View& view);

}  // namespace txo::fusion

#endif  // TXO_FUSION_SPACE_H_
