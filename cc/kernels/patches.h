// Cuts an image into bands, which threads share out, and bands into patches, which loops take.
#ifndef TXO_KERNELS_PATCHES_H_
#define TXO_KERNELS_PATCHES_H_

#include <algorithm>
#include <vector>

#include "cc/kernels/array.h"
#include "cc/kernels/patch.h"
#include "cc/kernels/window.h"

namespace txo {

// Pixels that are adjacent in memory: some whole images, some rows of one, or a piece of a row.
struct Band {
  int64_t begin[3], end[3];  // Images, rows and columns.
  int64_t first_pixel, pixels;
};

// About `wanted` even bands that cover an image array with at least one pixel.
class Bands {
 public:
  Bands(const Shape& image, int64_t wanted);

  int64_t count() const { return parts_[0] * parts_[1] * parts_[2]; }
  int64_t most_pixels() const;
  Band operator[](int64_t index) const;

 private:
  int64_t size_[3], parts_[3];
};

// How many elements a source pixel, a target pixel and a tap of the filter take up.
struct PatchUnits {
  int64_t source, target, tap;
};

class Patches {
 public:
  enum Kind {
    kForward,   // The target is the window's output. Each pixel is in one patch.
    kBackward,  // The target is the window's input. Each pixel is in one patch.
    kByTap,     // As kForward, but each patch has one tap, and all the pixels which use that tap.
  };

  Patches(Kind kind, const Window& window, const Shape& source, const Shape& target);

  // Calls `visit(Patch)` for the patches of a band of the target.
  template <typename Visitor>
  void ForEach(const Band& band, const PatchUnits& units, const Visitor& visit) const {
    for (const Run& all_rows : axes_[0].runs) {
      const Run rows = axes_[0].Clip(all_rows, band.begin[1], band.end[1]);
      if (rows.count <= 0) continue;
      for (const Run& all_columns : axes_[1].runs) {
        const Run columns = axes_[1].Clip(all_columns, band.begin[2], band.end[2]);
        if (columns.count > 0) visit(PatchOf(band, rows, columns, units));
      }
    }
  }

 private:
  // A patch along one axis.
  struct Run {
    int64_t source, target, count, tap, taps;
  };

  struct Axis {
    Axis(Kind kind, const Window& window, int axis, int64_t source_size, int64_t target_size);
    void AddRuns(const Run& whole, bool by_tap);
    Run Clip(Run run, int64_t begin, int64_t end) const;

    int64_t source_size, target_size, window_size;
    int64_t source_step, target_step;   // From one position of a run to the next.
    int64_t tap_source_step, tap_step;  // From one tap of a run to the next.
    std::vector<Run> runs;
  };

  Patch PatchOf(const Band& band, const Run& rows, const Run& columns,
                const PatchUnits& units) const;

  Axis axes_[2];
};

}  // namespace txo

#endif  // TXO_KERNELS_PATCHES_H_
