#include "cc/kernels/patches.h"

#include <numeric>

#include "cc/kernels/workers.h"

namespace txo {
namespace {

// How many of start, start + step, start + 2 * step ... are below `limit`.
int64_t StepsBelow(int64_t start, int64_t step, int64_t limit) {
  if (start >= limit) return 0;
  return step == 1 ? limit - start : CeilDiv(limit - start, step);
}

}  // namespace

Bands::Bands(const Shape& image, int64_t wanted) {
  for (int axis = 0; axis < 3; ++axis) {
    size_[axis] = image[axis];
    parts_[axis] = std::clamp<int64_t>(wanted, 1, image[axis]);
    wanted = CeilDiv(wanted, image[axis]);
  }
}

int64_t Bands::most_pixels() const {
  return CeilDiv(size_[0], parts_[0]) * CeilDiv(size_[1], parts_[1]) * CeilDiv(size_[2], parts_[2]);
}

Band Bands::operator[](int64_t index) const {
  Band band;
  band.pixels = 1;
  for (int axis = 2; axis >= 0; index /= parts_[axis--]) {
    band.begin[axis] = PartStart(size_[axis], parts_[axis], index % parts_[axis]);
    band.end[axis] = PartStart(size_[axis], parts_[axis], index % parts_[axis] + 1);
    band.pixels *= band.end[axis] - band.begin[axis];
  }
  band.first_pixel = (band.begin[0] * size_[1] + band.begin[1]) * size_[2] + band.begin[2];
  return band;
}

Patches::Patches(Kind kind, const Window& window, const Shape& source, const Shape& target)
    : axes_{{kind, window, 0, source[1], target[1]}, {kind, window, 1, source[2], target[2]}} {}

Patches::Axis::Axis(Kind kind, const Window& window, int axis, int64_t source_size,
                    int64_t target_size)
    : source_size(source_size), target_size(target_size), window_size(window.size[axis]) {
  const int64_t stride = window.stride[axis], dilation = window.dilation[axis];
  const int64_t pad = window.pad_before[axis];
  if (kind != kBackward) {
    source_step = stride, target_step = 1, tap_source_step = dilation, tap_step = 1;
    AddRuns({-pad, 0, target_size, 0, window_size}, kind == kByTap);
    return;
  }
  // Input position p gets tap k from output (p + pad - k * dilation) / stride, if that is a whole
  // number. So positions that are a stride apart have the same taps, and form the runs.
  const int64_t common = std::gcd(stride, dilation);
  source_step = 1, target_step = stride;
  tap_source_step = -dilation / common, tap_step = stride / common;
  for (int64_t first = 0; first < std::min(stride, target_size); ++first) {
    int64_t tap = 0;
    while (tap < window_size && (first + pad - tap * dilation) % stride != 0) ++tap;
    AddRuns({(first + pad - tap * dilation) / stride, first, StepsBelow(first, stride, target_size),
             tap, StepsBelow(tap, tap_step, window_size)},
            false);
  }
}

// Cuts `whole`, which takes no notice of the source's ends, wherever a tap enters or leaves it.
void Patches::Axis::AddRuns(const Run& whole, bool by_tap) {
  const auto source_at = [&](int64_t position, int64_t tap) {
    return whole.source + position * source_step + tap * tap_source_step;
  };
  const auto add = [&](int64_t begin, int64_t end, int64_t tap, int64_t taps) {
    if (begin == end) return;
    runs.push_back({source_at(begin, tap), whole.target + begin * target_step, end - begin,
                    whole.tap + tap * tap_step, taps});
  };
  std::vector<int64_t> cuts = {0, whole.count};
  for (int64_t tap = 0; tap < whole.taps; ++tap) {
    const int64_t begin = std::min(whole.count, StepsBelow(source_at(0, tap), source_step, 0));
    const int64_t end =
        std::min(whole.count, StepsBelow(source_at(0, tap), source_step, source_size));
    if (by_tap) add(begin, end, tap, 1);
    if (begin < end) cuts.insert(cuts.end(), {begin, end});
  }
  if (by_tap) return;
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    int64_t first = 0, taps = 0;
    for (int64_t tap = whole.taps - 1; tap >= 0; --tap) {
      const int64_t source = source_at(cuts[i], tap);
      if (source >= 0 && source < source_size) first = tap, ++taps;
    }
    add(cuts[i], cuts[i + 1], first, taps);
  }
}

Patches::Run Patches::Axis::Clip(Run run, int64_t begin, int64_t end) const {
  const int64_t skipped = StepsBelow(run.target, target_step, begin);
  run.count = std::min(run.count, StepsBelow(run.target, target_step, end)) - skipped;
  run.source += skipped * source_step;
  run.target += skipped * target_step;
  return run;
}

Patch Patches::PatchOf(const Band& band, const Run& rows, const Run& columns,
                       const PatchUnits& units) const {
  const auto& [y, x] = axes_;
  // Without taps nothing is read. Staying at the source's start keeps pointers inside it.
  const bool reads = rows.taps > 0 && columns.taps > 0;
  const int64_t source_pixel = reads ? units.source : 0, tap = reads ? units.tap : 0;
  const int64_t source_row = x.source_size * source_pixel;
  const int64_t target_row = x.target_size * units.target;
  const int64_t source_image = y.source_size * source_row;
  const int64_t target_image = y.target_size * target_row;
  return {band.begin[0] * source_image + rows.source * source_row + columns.source * source_pixel,
          band.begin[0] * target_image + rows.target * target_row + columns.target * units.target,
          (rows.tap * x.window_size + columns.tap) * tap,
          {{band.end[0] - band.begin[0], source_image, target_image},
           {rows.count, y.source_step * source_row, y.target_step * target_row},
           {columns.count, x.source_step * source_pixel, x.target_step * units.target}},
          {{rows.taps, y.tap_source_step * source_row, y.tap_step * x.window_size * tap},
           {columns.taps, x.tap_source_step * source_pixel, x.tap_step * tap}}};
}

}  // namespace txo
