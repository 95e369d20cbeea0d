#include "cc/kernels/arg_extreme.h"

#include "cc/kernels/indices.h"

namespace txo {
namespace {

// The input seen as [outer, length, inner], and reduced along the middle.
class Reducer {
 public:
  Reducer(const Array& input, int axis, bool minimum)
      : input_(input),
        loops_(BestLoops().arg(input.dtype, minimum)),
        element_bytes_(SizeOf(input.dtype)),
        outer_(Volume(input.shape, 0, axis)),
        length_(input.shape[axis]),
        inner_(Volume(input.shape, axis + 1)),
        tiles_(CeilDiv(inner_, kMaxArgColumns)) {}

  void Run(const Array& out, Workers& workers) const {
    const int64_t threads = workers.CountFor(4 * input_.bytes());
    const int64_t slices = std::min(CeilDiv(4 * threads, outer_ * tiles_), length_ / 64);
    if (threads > 1 && slices > 1) return RunInSlices(slices, out, workers);

    if (inner_ == 1) {
      return workers.ForRanges(outer_, 4 * (length_ * element_bytes_ + 64),
                               [&](int64_t begin, int64_t end) {
                                 ForBlocks(begin, end, [&](int64_t first, int64_t last) {
                                   int32_t found[IndexBlock::kSize];
                                   loops_.along_rows(At(first, 0, 0), last - first, length_, found);
                                   Write(found, last - first, out, first);
                                   return true;
                                 });
                               });
    }
    const int64_t tile_bytes = length_ * inner_ / tiles_ * element_bytes_;
    workers.ForRanges(outer_ * tiles_, 4 * tile_bytes, [&](int64_t begin, int64_t end) {
      int32_t found[kMaxArgColumns];
      for (int64_t tile = begin; tile < end; ++tile) {
        const Tile columns = TileAt(tile);
        Search(columns, 0, length_, found);
        Write(found, columns.count, out, columns.outer * inner_ + columns.first);
      }
    });
  }

 private:
  struct Tile {
    int64_t outer, first, count;
  };

  Tile TileAt(int64_t tile) const {
    const int64_t first = PartStart(inner_, tiles_, tile % tiles_);
    return {tile / tiles_, first, PartStart(inner_, tiles_, tile % tiles_ + 1) - first};
  }

  const char* At(int64_t outer, int64_t position, int64_t inner) const {
    return input_.as<char>() + ((outer * length_ + position) * inner_ + inner) * element_bytes_;
  }

  void Search(const Tile& tile, int64_t begin, int64_t end, int32_t* found) const {
    const char* first = At(tile.outer, begin, tile.first);
    if (inner_ == 1) return loops_.along_rows(first, 1, end - begin, found);
    if (inner_ <= kMostFoldedColumns && end - begin >= 2048)
      return SearchFolded(tile.outer, begin, end, found);
    loops_.down_columns(first, end - begin, tile.count, inner_, found);
  }

  static void Write(const int32_t* found, int64_t count, const Array& out, int64_t first) {
    if (out.dtype == DType::kInt64) {
      std::copy_n(found, count, out.as<int64_t>() + first);
    } else {
      std::copy_n(found, count, out.as<int32_t>() + first);
    }
  }

  // With few results, the axis itself is cut up, and the slices' winners meet in a final.
  void RunInSlices(int64_t slices, const Array& out, Workers& workers) const {
    const int64_t results = outer_ * inner_;
    std::vector<int32_t> winners(slices * results);
    workers.ForEach(outer_ * tiles_ * slices, 4 * input_.bytes(), [&](int64_t task) {
      const Tile tile = TileAt(task / slices);
      const int64_t slice = task % slices;
      Search(tile, PartStart(length_, slices, slice), PartStart(length_, slices, slice + 1),
             &winners[slice * results + tile.outer * inner_ + tile.first]);
    });
    std::vector<int64_t> finalists(slices);
    for (int64_t result = 0; result < results; ++result) {
      for (int64_t slice = 0; slice < slices; ++slice) {
        finalists[slice] = PartStart(length_, slices, slice) + winners[slice * results + result];
      }
      out.SetIndex(result, BestOf(finalists, result / inner_, result % inner_));
    }
  }

  // The best of some rising positions in one column.
  int64_t BestOf(const std::vector<int64_t>& positions, int64_t outer, int64_t inner) const {
    const Scratch values(positions.size() * element_bytes_);
    for (size_t i = 0; i < positions.size(); ++i) {
      CopyBytes(values.as() + i * element_bytes_, At(outer, positions[i], inner), element_bytes_);
    }
    int32_t best;
    loops_.along_rows(values.as(), 1, positions.size(), &best);
    return positions[best];
  }

  // A few columns leave vectors empty, so take kFold rows for one.
  void SearchFolded(int64_t outer, int64_t begin, int64_t end, int32_t* found) const {
    const int64_t folded_rows = (end - begin) / kFold;
    int32_t winners[kFold * kMostFoldedColumns];
    loops_.down_columns(At(outer, begin, 0), folded_rows, kFold * inner_, kFold * inner_, winners);
    std::vector<int64_t> finalists;
    for (int64_t column = 0; column < inner_; ++column) {
      finalists.assign(1, begin);
      for (int64_t i = 0; i < kFold; ++i)
        finalists.push_back(begin + winners[i * inner_ + column] * kFold + i);
      std::sort(finalists.begin(), finalists.end());
      for (int64_t i = begin + folded_rows * kFold; i < end; ++i) finalists.push_back(i);
      found[column] = BestOf(finalists, outer, column) - begin;
    }
  }

  static constexpr int64_t kFold = 16, kMostFoldedColumns = 40;

  const Array& input_;
  const ArgLoops loops_;
  const int64_t element_bytes_, outer_, length_, inner_, tiles_;
};

}  // namespace

void ArgExtreme(const Array& input, int axis, bool minimum, const Array& out, Workers& workers) {
  CheckRowCount("The length of the axis", input.shape[axis]);
  if (out.size() > 0) Reducer(input, axis, minimum).Run(out, workers);
}

}  // namespace txo
