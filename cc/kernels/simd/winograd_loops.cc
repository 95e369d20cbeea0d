#include "cc/kernels/winograd_loops.h"

#include "cc/kernels/simd/pixels.h"

namespace txo::TXO_ISA {
namespace {

// The transforms along one axis. The last two are the transposes that a filter gradient needs.
TXO_INLINE void InputLine(const Floats (&d)[4], Floats (&m)[4]) {
  m[0] = d[0] - d[2], m[1] = d[1] + d[2], m[2] = d[2] - d[1], m[3] = d[1] - d[3];
}
TXO_INLINE void FilterLine(const Floats (&g)[3], Floats (&m)[4]) {
  const Floats ends = g[0] + g[2];
  m[0] = g[0], m[1] = (ends + g[1]) * 0.5f, m[2] = (ends - g[1]) * 0.5f, m[3] = g[2];
}
TXO_INLINE void OutputLine(const Floats (&m)[4], Floats (&y)[2]) {
  y[0] = m[0] + m[1] + m[2], y[1] = m[1] - m[2] - m[3];
}
TXO_INLINE void OutGradientLine(const Floats (&y)[2], Floats (&m)[4]) {
  m[0] = y[0], m[1] = y[0] + y[1], m[2] = y[0] - y[1], m[3] = -y[1];
}
TXO_INLINE void FilterGradientLine(const Floats (&m)[4], Floats (&g)[3]) {
  const Floats middle = (m[1] + m[2]) * 0.5f;
  g[0] = m[0] + middle, g[1] = (m[1] - m[2]) * 0.5f, g[2] = middle + m[3];
}

// Applies `Line` along both axes of the square that `load(i)` gives in row-major order.
template <int In, int Out, void (*Line)(const Floats (&)[In], Floats (&)[Out]), typename Loader>
TXO_INLINE void Transform(const Loader& load, Floats (&result)[Out * Out]) {
  Floats columns[Out][In];
  TXO_UNROLLED for (int y = 0; y < In; ++y) {
    Floats row[In], line[Out];
    TXO_UNROLLED for (int x = 0; x < In; ++x) row[x] = load(y * In + x);
    Line(row, line);
    TXO_UNROLLED for (int x = 0; x < Out; ++x) columns[x][y] = line[x];
  }
  TXO_UNROLLED for (int x = 0; x < Out; ++x) {
    Floats line[Out];
    Line(columns[x], line);
    TXO_UNROLLED for (int y = 0; y < Out; ++y) result[y * Out + x] = line[y];
  }
}

TXO_INLINE void StoreProducts(float* to, int64_t stride, const Floats (&values)[16]) {
  TXO_UNROLLED for (int i = 0; i < 16; ++i) StoreFloats(to + i * stride, values[i]);
}

// Calls `visit(tile, pixels)` with the offsets of each tile's N x N pixels, or -1 for those outside
// the image.
template <int N, typename Visitor>
TXO_INLINE void ForTiles(const WinogradTiles& tiles, const Visitor& visit) {
  const uint64_t height = tiles.size[0], width = tiles.size[1];
  int64_t column = tiles.first % tiles.per_image[1], row = tiles.first / tiles.per_image[1];
  int64_t image = row / tiles.per_image[0];
  row %= tiles.per_image[0];
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    int64_t pixels[N * N];
    TXO_UNROLLED for (int i = 0; i < N * N; ++i) {
      const uint64_t y = 2 * row - tiles.pad[0] + i / N, x = 2 * column - tiles.pad[1] + i % N;
      pixels[i] =
          y < height && x < width ? ((image * height + y) * width + x) * tiles.pixel_step : -1;
    }
    visit(tile, pixels);
    if (++column < tiles.per_image[1]) continue;
    column = 0;
    if (++row == tiles.per_image[0]) row = 0, ++image;
  }
}

template <int N, void (*Line)(const Floats (&)[N], Floats (&)[4])>
void FromImage(const WinogradTiles& shared_tiles, const float* zeros,
               const WinogradMatrices& matrices) {
  // Copies, which the compiler knows that no store changes.
  const WinogradTiles tiles = shared_tiles;
  const WinogradMatrices to = matrices;
  ForTiles<N>(tiles, [&](int64_t tile, const int64_t* pixels) {
    const float* sources[N * N];
    TXO_UNROLLED for (int i = 0; i < N * N; ++i) {
      sources[i] = pixels[i] < 0 ? zeros : tiles.images + pixels[i] + tiles.channel;
    }
    for (int64_t at = 0; at < tiles.channels; at += kFloats) {
      const FirstLanes lanes(tiles.channels - at);
      Floats values[16];
      Transform<N, 4, Line>([&](int i) { return lanes.Load(sources[i] + at); }, values);
      StoreProducts(to.data + tile * to.width + at, to.stride, values);
    }
  });
}

void FromFilter(const float* taps, int64_t rows, const WinogradMatrices& matrices) {
  const WinogradMatrices to = matrices;
  const int64_t size = rows * to.width;
  for (int64_t at = 0; at < size; at += kFloats) {
    Floats values[16];
    Transform<3, 4, FilterLine>([&](int i) { return LoadFloats(taps + i * size + at); }, values);
    StoreProducts(to.data + at, to.stride, values);
  }
}

void PrefetchTiles(const WinogradTiles& tiles) {
  ForTiles<2>(tiles, [&](int64_t, const int64_t* pixels) __attribute__((always_inline)) {
    for (int i = 0; i < 4; ++i) {
      for (int64_t at = 0; at < tiles.channels && pixels[i] >= 0; at += 16) {
        __builtin_prefetch(tiles.images + pixels[i] + tiles.channel + at, 0, 2);
      }
    }
    // Without this, GCC finds that the function has no effect, and drops its loops.
    asm volatile("");
  });
}

// Zero times a value is zero if that is finite, and NaN if not.
class FiniteCheck {
 public:
  template <int N>
  TXO_INLINE void Add(const Floats (&values)[N]) {
    Floats zero = {};
    TXO_UNROLLED for (int i = 0; i < N; ++i) zero *= values[i];
    zero_ += zero;
  }
  TXO_INLINE bool passed() const {
    return AcrossLanes<kFloats>(zero_, [](Floats a, Floats b) { return a + b; })[0] == 0;
  }

 private:
  Floats zero_ = {};
};

bool ToOutput(const WinogradMatrices& matrices, const Epilogue& epilogue,
              const WinogradTiles& shared_tiles) {
  const WinogradTiles tiles = shared_tiles;
  const WinogradMatrices from = matrices;
  FiniteCheck check;
  ForTiles<2>(tiles, [&](int64_t tile, const int64_t* pixels) {
    // A pixel past the image's edge goes to the place of the first, which is stored after it.
    int64_t targets[4];
    TXO_UNROLLED for (int i = 0; i < 4; ++i) targets[i] = pixels[i] < 0 ? pixels[0] : pixels[i];
    for (int64_t at = 0; at < tiles.channels; at += kFloats) {
      const FirstLanes lanes(tiles.channels - at);
      const float* const products = from.data + tile * from.width + at;
      Floats sums[4];
      Transform<4, 2, OutputLine>([&](int i) { return LoadFloats(products + i * from.stride); },
                                  sums);
      check.Add(sums);
      ApplyEpilogue(epilogue, tiles.channel + at, lanes, targets, sums);
      TXO_UNROLLED for (int i = 3; i >= 0; --i) {
        lanes.Store(tiles.images + targets[i] + tiles.channel + at, sums[i]);
      }
    }
  });
  return check.passed();
}

bool ToFilterGradient(const WinogradMatrices& from, int64_t rows, int64_t columns, float* filter,
                      int64_t row_step, int64_t tap_step) {
  FiniteCheck check;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at < columns; at += kFloats) {
      const FirstLanes lanes(columns - at);
      const float* const products = from.data + row * from.width + at;
      Floats taps[9];
      Transform<4, 3, FilterGradientLine>(
          [&](int i) { return LoadFloats(products + i * from.stride); }, taps);
      check.Add(taps);
      TXO_UNROLLED for (int i = 0; i < 9; ++i)
          lanes.Store(filter + i * tap_step + row * row_step + at, taps[i]);
    }
  }
  return check.passed();
}

}  // namespace

extern const WinogradLoops kWinogradLoops = {
    FromImage<4, InputLine>, FromImage<2, OutGradientLine>, FromFilter, PrefetchTiles, ToOutput,
    ToFilterGradient};

}  // namespace txo::TXO_ISA
