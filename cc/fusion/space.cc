#include "cc/fusion/space.h"

#include <numeric>

namespace txo::fusion {

std::optional<Space> Space::OfReduction(absl::Span<const int64_t> sizes,
                                        absl::Span<const int64_t> axes) {
  // The array as [outer, reduced, inner].
  int64_t outer = 1, reduced = 1, inner = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const bool is_reduced = absl::c_linear_search(axes, axis);
    if (is_reduced && inner > 1 && sizes[axis] > 1) return std::nullopt;
    (is_reduced ? reduced : reduced > 1 ? inner : outer) *= sizes[axis];
  }
  if (inner == 1) return Space{outer * reduced, {}, reduced, 0, true};
  return Space{outer * reduced * inner, {}, inner, reduced * inner};
}

int64_t Space::columns() const {
  if (fixed_columns) return fixed_columns;
  return std::accumulate(jumps.begin(), jumps.end(), elements, std::gcd<int64_t, int64_t>);
}

void Space::AddView(const View& view) {
  int64_t inner = 1;
  for (int i = view.digits.size() - 1; i > 0; --i) jumps.insert(inner *= view.digits[i].size);
}

bool Space::IsGood() const {
  // A row fills a vector, and finding the operands anew is rare.
  constexpr int64_t kLeastColumns = 8, kLeastEvenElements = 256;
  // Threads share whole rows, and a block of those stays in the cache.
  constexpr int64_t kLeastRows = 16, kMostColumns = 1 << 15, kMostProductColumns = 1024;
  const int64_t width = columns();
  int64_t even = elements;
  for (int64_t jump : jumps) {
    if (jump % width != 0) return false;
    if (jump > width) even = std::gcd(even, jump);
  }
  if (width < kLeastColumns || even < std::min(elements, kLeastEvenElements)) return false;
  if (reduces_rows && (rows() < kLeastRows * (has_product ? 4 : 1) ||
                       width > (has_product ? kMostProductColumns : kMostColumns)))
    return false;
  return !summed_elements || (summed_elements >= std::max(kLeastRows * width, kLeastEvenElements) &&
                              (!has_product || summed_elements == elements));
}

std::optional<Space> Space::JoinedWith(const Space& other) const {
  const auto clash = [](int64_t a, int64_t b) { return a && b && a != b; };
  if (elements != other.elements || (has_product && other.has_product) ||
      clash(fixed_columns, other.fixed_columns) || clash(summed_elements, other.summed_elements))
    return std::nullopt;
  Space both = *this;
  both.jumps.insert(other.jumps.begin(), other.jumps.end());
  both.fixed_columns = std::max(fixed_columns, other.fixed_columns);
  both.summed_elements = std::max(summed_elements, other.summed_elements);
  both.reduces_rows |= other.reduces_rows;
  both.has_product |= other.has_product;
  return both.IsGood() ? std::optional(both) : std::nullopt;
}

Place Space::PlaceToRead(const View& view, int64_t array) const {
  const auto [down, across] = *view.Split(columns());
  const auto is_fixed = [](const View& part) {
    return part.digits.empty() || (part.digits.size() == 1 && part.digits[0].stride == 0);
  };
  const Place::Kind kind = !is_fixed(across) ? Place::Kind::kElements
                           : is_fixed(down)  ? Place::Kind::kScalar
                                             : Place::Kind::kRowNumbers;
  return {kind, down.ToAddressing(array)};
}

Place Space::PlaceToWrite(Place::Kind kind, int64_t array) const {
  if (kind == Place::Kind::kColumnSums) return {kind, {array}};
  return {kind, {array, 0, {}, {kind == Place::Kind::kElements ? columns() : 1}}};
}

RowSpace Space::ToRowSpace(int64_t element_cost) const {
  const int64_t summed = summed_elements ? summed_elements : elements;
  return {rows(), columns(), summed / columns(), reduces_rows, element_cost};
}

bool SuitsElements(const View& view) {
  Space space{1};
  for (const View::Digit& digit : view.digits) space.elements *= digit.size;
  space.AddView(view);
  const int64_t step = view.digits.back().stride;
  return view.digits.size() <= Addressing::kDigits && (step == 0 || step == 1) && space.IsGood();
}

}  // namespace txo::fusion
