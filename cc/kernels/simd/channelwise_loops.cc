#include "cc/kernels/channelwise_loops.h"

#include "cc/kernels/simd/pixels.h"

namespace txo::TXO_ISA {
namespace {

// Calls `visit(channel, lanes)` for each vector of a pixel.
template <typename Visitor>
TXO_INLINE void ForVectors(int64_t channels, const Visitor& visit) {
  int64_t channel = 0;
  for (; channel + kFloats <= channels; channel += kFloats) visit(channel, AllLanes());
  if (channel < channels) visit(channel, FirstLanes(channels - channel));
}

// Computes the cursor's next P pixels, or the last one repeatedly if fewer are left.
template <TapCombiner Combiner, int P>
TXO_INLINE void CombineTile(const Channelwise& arrays, const Patch& patch, int64_t channels,
                            NestCursor& cursor) {
  const float* sources[P];
  int64_t targets[P];
  for (int p = 0; p < P; ++p, cursor.Advance()) {
    sources[p] = arrays.source + patch.source + cursor.source();
    targets[p] = patch.target + cursor.other();
  }
  const Walk rows = patch.taps[0], columns = patch.taps[1];
  float* const target = arrays.target;
  ForVectors(channels, [&](int64_t channel, auto lanes) __attribute__((always_inline)) {
    Floats results[P];
    TXO_UNROLLED for (int p = 0; p < P; ++p) {
      results[p] = Broadcast(Combiner == TapCombiner::kMax ? kLowest<float> : 0);
    }
    for (int64_t row = 0; row < rows.count; ++row) {
      int64_t at = channel + row * rows.source_step;
      int64_t tap = patch.tap + channel + row * rows.other_step;
      for (int64_t left = columns.count; left > 0; --left) {
        Floats weight = {};
        if constexpr (Combiner == TapCombiner::kWeightedSum)
          weight = lanes.Load(arrays.filter + tap);
        TXO_UNROLLED for (int p = 0; p < P; ++p) {
          const Floats value = lanes.Load(sources[p] + at);
          if constexpr (Combiner == TapCombiner::kWeightedSum) results[p] += value * weight;
          if constexpr (Combiner == TapCombiner::kAverage) results[p] += value;
          if constexpr (Combiner == TapCombiner::kMax) results[p] = MaxOf(results[p], value);
        }
        at += columns.source_step, tap += columns.other_step;
      }
    }
    if constexpr (Combiner == TapCombiner::kWeightedSum) {
      ApplyEpilogue(arrays.epilogue, channel, lanes, targets, results);
    }
    TXO_UNROLLED for (int p = 0; p < P; ++p) {
      if constexpr (Combiner == TapCombiner::kAverage)
        results[p] /= float(rows.count * columns.count);
      lanes.Store(target + targets[p] + channel, results[p]);
    }
  });
}

template <TapCombiner Combiner>
void CombinePatch(const Channelwise& arrays, const Patch& patch, int64_t channels) {
  NestCursor cursor(patch.pixels);
  while (cursor.left() > 4) CombineTile<Combiner, 8>(arrays, patch, channels, cursor);
  while (cursor.left() > 0) CombineTile<Combiner, 2>(arrays, patch, channels, cursor);
}

void Combine(const Channelwise& arrays, const Patch& patch, int64_t channels) {
  switch (arrays.combiner) {
    case TapCombiner::kWeightedSum:
      return CombinePatch<TapCombiner::kWeightedSum>(arrays, patch, channels);
    case TapCombiner::kAverage:
      return CombinePatch<TapCombiner::kAverage>(arrays, patch, channels);
    case TapCombiner::kMax:
      return CombinePatch<TapCombiner::kMax>(arrays, patch, channels);
  }
}

// Sums for the cursor's next T taps, or for the last one repeatedly if fewer are left.
template <int T>
TXO_INLINE void CorrelateTaps(const float* source, const float* target, const Patch& patch,
                              int64_t channels, float* filter, NestCursor& cursor) {
  const int64_t distinct = Smaller<int64_t>(T, cursor.left());
  const float* sources[T];
  float* taps[T];
  for (int t = 0; t < T; ++t, cursor.Advance()) {
    sources[t] = source + patch.source + cursor.source();
    taps[t] = filter + patch.tap + cursor.other();
  }
  const Walk images = patch.pixels[0], rows = patch.pixels[1], columns = patch.pixels[2];
  ForVectors(channels, [&](int64_t channel, auto lanes) __attribute__((always_inline)) {
    Floats sums[T];
    TXO_UNROLLED for (int t = 0; t < T; ++t) sums[t] = Floats{};
    for (int64_t image = 0; image < images.count; ++image) {
      for (int64_t row = 0; row < rows.count; ++row) {
        int64_t at = channel + image * images.source_step + row * rows.source_step;
        int64_t pixel = patch.target + channel + image * images.other_step + row * rows.other_step;
        for (int64_t left = columns.count; left > 0; --left) {
          const Floats factor = lanes.Load(target + pixel);
          TXO_UNROLLED for (int t = 0; t < T; ++t) sums[t] += lanes.Load(sources[t] + at) * factor;
          at += columns.source_step, pixel += columns.other_step;
        }
      }
    }
    TXO_UNROLLED for (int t = 0; t < T; ++t) {
      if (t < distinct) lanes.Store(taps[t] + channel, lanes.Load(taps[t] + channel) + sums[t]);
    }
  });
}

void Correlate(const float* source, const float* target, const Patch& patch, int64_t channels,
               float* filter) {
  const Walk taps[3] = {{1, 0, 0}, patch.taps[0], patch.taps[1]};
  NestCursor cursor(taps);
  while (cursor.left() > 4) CorrelateTaps<9>(source, target, patch, channels, filter, cursor);
  if (cursor.left() > 0) CorrelateTaps<4>(source, target, patch, channels, filter, cursor);
}

// Calls `visit(output pixel, tap, value)` for each product that a strip has with one input row.
// Bit i of `inside` says whether the strip's input column i is inside the image.
template <int Size, int Stride, typename Lanes, typename Visitor>
TXO_INLINE void ForProducts(const float* source, int64_t at, int64_t channels, uint32_t inside,
                            const Lanes& lanes, const Visitor& visit) {
  TXO_UNROLLED for (int column = 0; column < (kStripPixels - 1) * Stride + Size;
                    ++column, at += channels) {
    // Only the columns near a strip's ends can be padding.
    const bool middle = column >= Size - 1 && column <= (kStripPixels - 1) * Stride;
    if (!middle && __builtin_expect(!(inside >> column & 1), 0)) continue;
    const Floats value = InRegister(lanes.Load(source + at));
    TXO_UNROLLED for (int p = 0; p < kStripPixels; ++p) {
      const int tap = column - p * Stride;
      if (tap >= 0 && tap < Size) visit(p, tap, value);
    }
  }
}

// Calls `visit(source offset, target offset, inside)` for each strip.
template <int Stride, typename Visitor>
TXO_INLINE void ForStrips(const Strips& strips, const Visitor& visit) {
  for (int64_t strip = 0; strip < strips.count; ++strip) {
    const int64_t column = strips.column + strip * kStripPixels * Stride;
    const uint32_t before_end = (1u << Smaller<int64_t>(strips.width - column, 31)) - 1;
    visit(strips.source + column * strips.channels,
          strips.target + strip * kStripPixels * strips.channels,
          before_end & ~0u << Larger<int64_t>(-column, 0));
  }
}

template <int Size, int Stride>
__attribute__((noinline)) void CombineStripsOf(const Channelwise& shared_arrays,
                                               const Strips& shared_strips) {
  // Copies, which the compiler knows that no store changes.
  const Channelwise arrays = shared_arrays;
  const Strips strips = shared_strips;
  const int64_t channels = strips.channels;
  ForStrips<Stride>(
      strips, [&](int64_t source, int64_t target, uint32_t inside) __attribute__((always_inline)) {
        int64_t targets[kStripPixels];
        for (int p = 0; p < kStripPixels; ++p) targets[p] = target + p * channels;
        ForVectors(channels, [&](int64_t channel, auto lanes) __attribute__((always_inline)) {
          Floats sums[kStripPixels], weights[Size];
          TXO_UNROLLED for (int p = 0; p < kStripPixels; ++p) sums[p] = Floats{};
          for (int64_t row = 0; row < strips.rows.count; ++row) {
            const float* const taps =
                arrays.filter + strips.tap + row * strips.rows.other_step + channel;
            TXO_UNROLLED for (int tap = 0; tap < Size; ++tap) weights[tap] =
                lanes.Load(taps + tap * channels);
            ForProducts<Size, Stride>(
                arrays.source, source + row * strips.rows.source_step + channel, channels, inside,
                lanes, [&](int p, int tap, Floats value) { sums[p] += value * weights[tap]; });
          }
          ApplyEpilogue(arrays.epilogue, channel, lanes, targets, sums);
          TXO_UNROLLED for (int p = 0; p < kStripPixels; ++p)
              lanes.Store(arrays.target + targets[p] + channel, sums[p]);
        });
      });
}

template <int Size, int Stride>
__attribute__((noinline)) void CorrelateStripsOf(const float* sources, const float* targets,
                                                 const Strips& shared_strips, float* filter) {
  const Strips strips = shared_strips;
  const int64_t channels = strips.channels;
  ForStrips<Stride>(
      strips, [&](int64_t source, int64_t target, uint32_t inside) __attribute__((always_inline)) {
        ForVectors(channels, [&](int64_t channel, auto lanes) __attribute__((always_inline)) {
          Floats factors[kStripPixels], sums[Size];
          TXO_UNROLLED for (int p = 0; p < kStripPixels; ++p) factors[p] =
              lanes.Load(targets + target + p * channels + channel);
          for (int64_t row = 0; row < strips.rows.count; ++row) {
            float* const taps = filter + strips.tap + row * strips.rows.other_step + channel;
            TXO_UNROLLED for (int tap = 0; tap < Size; ++tap) sums[tap] = Floats{};
            ForProducts<Size, Stride>(
                sources, source + row * strips.rows.source_step + channel, channels, inside, lanes,
                [&](int p, int tap, Floats value) { sums[tap] += value * factors[p]; });
            TXO_UNROLLED for (int tap = 0; tap < Size; ++tap) {
              lanes.Store(taps + tap * channels, lanes.Load(taps + tap * channels) + sums[tap]);
            }
          }
        });
      });
}

// Calls `visit(Constant<size>(), Constant<stride>())`.
template <typename Visitor>
TXO_INLINE void WithShapeOf(const Strips& strips, const Visitor& visit) {
  const auto with_stride = [&](auto size) {
    strips.stride == 1 ? visit(size, Constant<1>()) : visit(size, Constant<2>());
  };
  if (strips.size == 3) return with_stride(Constant<3>());
  strips.size == 5 ? with_stride(Constant<5>()) : with_stride(Constant<7>());
}

void CombineStrips(const Channelwise& arrays, const Strips& strips) {
  WithShapeOf(strips, [&](auto size, auto stride) {
    CombineStripsOf<size.value, stride.value>(arrays, strips);
  });
}

void CorrelateStrips(const float* source, const float* target, const Strips& strips,
                     float* filter) {
  WithShapeOf(strips, [&](auto size, auto stride) {
    CorrelateStripsOf<size.value, stride.value>(source, target, strips, filter);
  });
}

// The positions first, first + step ... below `end` that a window covers along one axis.
struct Covered {
  int64_t first, end, step, count;
};

TXO_INLINE Covered CoveredBy(const Window& window, int axis, int64_t position, int64_t size) {
  const int64_t step = window.dilation[axis];
  int64_t first = position * window.stride[axis] - window.pad_before[axis];
  int64_t count = window.size[axis], last = first + (count - 1) * step;
  for (; count > 0 && first < 0; --count) first += step;
  for (; count > 0 && last >= size; --count) last -= step;
  return {first, first + count * step, step, count};
}

// Hands the gradient of one output pixel to the input pixels of its window.
template <bool Max>
TXO_INLINE void SpreadPixel(const PoolGradientRows& job, const Covered& rows,
                            const Covered& columns, bool overlap, const float* out_gradient) {
  const int64_t channels = job.channels, row_size = job.in_size[1] * channels;
  ForVectors(channels, [&](int64_t channel, auto lanes) __attribute__((always_inline)) {
    Floats gradient = lanes.Load(out_gradient + channel);
    FloatMask winner = {}, tap = {};
    if constexpr (Max) {
      Floats best = Broadcast(kLowest<float>);
      for (int64_t y = rows.first; y < rows.end; y += rows.step) {
        for (int64_t x = columns.first; x < columns.end; x += columns.step, tap += 1) {
          const Floats value = lanes.Load(job.input + y * row_size + x * channels + channel);
          winner = best < value ? tap : winner;
          best = MaxOf(best, value);
        }
      }
      tap = FloatMask{};
    } else {
      gradient /= float(rows.count * columns.count);
    }
    for (int64_t y = rows.first; y < rows.end; y += rows.step) {
      if (y < job.begin || y >= job.end) {
        tap += int32_t(columns.count);
        continue;
      }
      for (int64_t x = columns.first; x < columns.end; x += columns.step, tap += 1) {
        float* const sum = job.in_gradient + y * row_size + x * channels + channel;
        const Floats share = Max ? (winner == tap ? gradient : Floats{}) : gradient;
        lanes.Store(sum, (overlap ? lanes.Load(sum) : Floats{}) + share);
      }
    }
  });
}

template <bool Max>
void SpreadRows(const PoolGradientRows job) {
  const Window& window = job.window;
  const int64_t row_size = job.in_size[1] * job.channels;
  const int64_t reach = (window.size[0] - 1) * window.dilation[0];
  // If windows do not overlap, nothing needs reading back. With few channels, such a load would
  // wait for the store to the pixel before.
  const bool overlap =
      reach >= window.stride[0] || (window.size[1] - 1) * window.dilation[1] >= window.stride[1];
  // Rows are zeroed just before their first use, so that they are still in the cache for it.
  int64_t zeroed = job.begin;
  const auto zero_until = [&](int64_t end) {
    if (end <= zeroed) return;
    __builtin_memset(job.in_gradient + zeroed * row_size, 0,
                     (end - zeroed) * row_size * sizeof(float));
    zeroed = end;
  };
  for (int64_t y =
           Larger<int64_t>(0, (job.begin + window.pad_before[0] - reach) / window.stride[0]);
       y < job.out_size[0] && y * window.stride[0] - window.pad_before[0] < job.end; ++y) {
    const Covered rows = CoveredBy(window, 0, y, job.in_size[0]);
    if (rows.count == 0 || rows.end - rows.step < job.begin) continue;
    zero_until(Smaller(job.end, rows.end));
    for (int64_t x = 0; x < job.out_size[1]; ++x) {
      SpreadPixel<Max>(job, rows, CoveredBy(window, 1, x, job.in_size[1]), overlap,
                       job.out_gradient + (y * job.out_size[1] + x) * job.channels);
    }
  }
  zero_until(job.end);
}

void PoolGradient(const PoolGradientRows& rows) {
  rows.input ? SpreadRows<true>(rows) : SpreadRows<false>(rows);
}

}  // namespace

extern const ChannelwiseLoops kChannelwiseLoops = {Combine, Correlate, CombineStrips,
                                                   CorrelateStrips, PoolGradient};

}  // namespace txo::TXO_ISA
