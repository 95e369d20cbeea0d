#include "cc/kernels/resize.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "cc/kernels/image_loops.h"
#include "cc/kernels/jobs.h"
#include "cc/kernels/loops.h"
#include "cc/kernels/take_loops.h"

namespace txo {
namespace {

// Where each of `resized` pixels lies along an axis of `size`, if the first starts at 0.
std::vector<float> Positions(int64_t size, int64_t resized, Sampling sampling) {
  const bool aligned = sampling.align_corners && size > 1 && resized > 1;
  const float scale = (size - aligned) / float(resized - aligned);
  std::vector<float> positions(resized);
  for (int64_t i = 0; i < resized; ++i)
    positions[i] = (i + (sampling.half_pixel_centers ? 0.5f : 0)) * scale;
  return positions;
}

std::vector<Between> Neighbours(int64_t size, int64_t resized, Sampling sampling) {
  const auto inside = [=](float x) { return int32_t(std::clamp<float>(x, 0, size - 1)); };
  std::vector<Between> points;
  for (float x : Positions(size, resized, sampling)) {
    if (sampling.half_pixel_centers) x -= 0.5f;
    points.push_back({inside(std::floor(x)), inside(std::ceil(x)), x - std::floor(x)});
  }
  return points;
}

std::vector<int32_t> Nearest(int64_t size, int64_t resized, Sampling sampling) {
  std::vector<int32_t> nearest;
  for (float x : Positions(size, resized, sampling))
    nearest.push_back(std::min<int64_t>(sampling.align_corners ? std::round(x) : x, size - 1));
  return nearest;
}

// For each pixel along an axis, the resized ones that it went into, and with what weight.
class Contributions {
 public:
  Contributions(int64_t size, int64_t resized, Sampling sampling)
      : offsets_(size + 2), targets_(2 * resized), weights_(2 * resized) {
    const std::vector<Between> points = Neighbours(size, resized, sampling);
    for (const Between& point : points) ++offsets_[point.lower + 2], ++offsets_[point.upper + 2];
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    for (int32_t i = 0; i < resized; ++i) {
      const auto [lower, upper, share] = points[i];
      for (const auto& [pixel, weight] : {std::pair(lower, 1 - share), std::pair(upper, share)}) {
        const int32_t place = offsets_[pixel + 1]++;
        targets_[place] = i, weights_[place] = weight;
      }
    }
  }

  // For `count` pixels from `first` on, the weighted sum of their rows of `gradient`.
  void Collect(const float* gradient, int64_t width, int64_t first, int64_t count,
               float* out) const {
    reduce_({gradient, width, width, int64_t(targets_.size()), targets_.data(), weights_.data(), 1,
             false},
            {offsets_.data() + first, count}, {}, false, out);
  }

 private:
  std::vector<int32_t> offsets_, targets_;
  std::vector<float> weights_;
  const decltype(SegmentLoops::reduce) reduce_ =
      BestLoops().segment(DType::kFloat32, Combiner::kSum).reduce;
};

}  // namespace

// Each row of the input is stretched once, for all the rows of a band that lie next to it.
void ResizeBilinear(const Array& input, Sampling sampling, const Array& out, Workers& workers) {
  const auto rows = Neighbours(input.shape[1], out.shape[1], sampling);
  const auto columns = Neighbours(input.shape[2], out.shape[2], sampling);
  const int64_t height = out.shape[1], line = Volume(out.shape, 2);
  const int64_t line_bytes = input.row_bytes() / input.shape[1];
  const int64_t band = EvenPiece(height, 32), bands = CeilDiv(height, band);
  const auto interpolate = BestImageLoops().interpolate;
  const int64_t cost = 3 * out.bytes() + 16 * out.size() / out.shape[3];
  ForJobs(out.shape[0] * bands, cost, 2 * line, workers, [&](int64_t job, JobMemory& memory) {
    const int64_t image = job / bands, first = job % bands * band;
    int32_t stretched[2] = {-1, -1};
    for (int64_t y = first; y < std::min(height, first + band); ++y) {
      for (int32_t row : {rows[y].lower, rows[y].upper}) {
        if (std::exchange(stretched[row % 2], row) == row) continue;
        interpolate(input.dtype, input.as<char>() + (image * input.shape[1] + row) * line_bytes,
                    out.shape[3], columns.data(), columns.size(), memory.data + row % 2 * line);
      }
      const Between point{rows[y].lower % 2, rows[y].upper % 2, rows[y].share};
      interpolate(DType::kFloat32, memory.data, line, &point, 1,
                  out.as<float>() + (image * height + y) * line);
    }
  });
}

void ResizeNearest(const Array& input, Sampling sampling, const Array& out, Workers& workers) {
  const auto rows = Nearest(input.shape[1], out.shape[1], sampling);
  const auto columns = Nearest(input.shape[2], out.shape[2], sampling);
  const int64_t height = out.shape[1], pixel_bytes = out.shape[3] * SizeOf(out.dtype);
  const int64_t line_bytes = out.shape[2] * pixel_bytes;
  workers.ForRanges(out.shape[0] * height, 2 * line_bytes, [&](int64_t begin, int64_t end) {
    for (int64_t y = begin; y < end; ++y) {
      const int64_t row = y / height * input.shape[1] + rows[y % height];
      BestTakeLoops().by_int32({input.as<char>() + row * input.shape[2] * pixel_bytes, 1,
                                input.shape[2], pixel_bytes, columns.data(), out.shape[2],
                                out.as<char>() + y * line_bytes, false});
    }
  });
}

void ResizeBilinearGradient(const Array& gradient, Sampling sampling, const Array& out,
                            Workers& workers) {
  const Contributions rows(out.shape[1], gradient.shape[1], sampling);
  const Contributions columns(out.shape[2], gradient.shape[2], sampling);
  const int64_t height = out.shape[1], line = Volume(gradient.shape, 2);
  ForJobs(out.shape[0] * height, 3 * (gradient.bytes() + out.bytes()), line, workers,
          [&](int64_t y, JobMemory& memory) {
            rows.Collect(gradient.as<float>() + y / height * Volume(gradient.shape, 1), line,
                         y % height, 1, memory.data);
            columns.Collect(memory.data, out.shape[3], 0, out.shape[2],
                            out.as<float>() + y * Volume(out.shape, 2));
          });
}

}  // namespace txo
