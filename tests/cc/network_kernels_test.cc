// Convolution, pooling and softmax against plain loops, in buffers of exactly the right size.
#include <cfloat>
#include <cmath>

#include "cc/kernels/convolution.h"
#include "cc/kernels/depthwise.h"
#include "cc/kernels/pooling.h"
#include "cc/kernels/softmax.h"
#include "tests/cc/check.h"
#include "tests/cc/kernel_support.h"

// For the plain loops, which would otherwise take most of the time.
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

namespace txo {
namespace {

// Starts as small integers, so that sums are exact in any order, and a result that a kernel fails
// to write is seen.
struct Tensor : Array {
  explicit Tensor(const Shape& shape) : Array{DType::kFloat32, shape}, values(size()) {
    data = values.data();
    Fill(values.data(), values.size(), generator());
  }
  Tensor(const Tensor&) = delete;

  UNCHECKED static void Fill(float* to, int64_t size, uint32_t state) {
    for (int64_t i = 0; i < size; ++i)
      to[i] = int((state = state * 1664525 + 1013904223) >> 29) - 3;
  }

  void Spoil() {
    const float specials[] = {NAN, INFINITY, -INFINITY};
    for (int64_t left = OneOf({0, 1, 3}); left > 0 && !values.empty(); --left) {
      values[generator() % values.size()] = specials[generator() % 3];
    }
  }

  std::vector<float> values;
};

UNCHECKED bool Matches(const Tensor& tensor, const std::vector<float>& wanted,
                       float tolerance = 0) {
  const float *const got = tensor.values.data(), *const want = wanted.data();
  for (int64_t i = 0, size = wanted.size(); i < size; ++i) {
    if (got[i] == want[i] || (got[i] != got[i] && want[i] != want[i])) continue;
    if (!(__builtin_fabsf(got[i] - want[i]) <= tolerance)) return false;
  }
  return true;
}

struct Geometry {
  Window window;
  int64_t batch, in[2], out[2];

  Shape Input(int64_t channels) const { return {batch, in[0], in[1], channels}; }
  Shape Output(int64_t channels) const { return {batch, out[0], out[1], channels}; }

  struct Tap {
    int64_t pixel, number;
  };

  // Calls `visit(output pixel, its taps inside the input)`.
  template <typename Visitor>
  void ForWindows(Visitor visit) const {
    std::vector<Tap> taps;
    for (int64_t pixel = 0; pixel < batch * out[0] * out[1]; ++pixel) {
      taps.clear();
      for (int64_t tap = 0; tap < window.size[0] * window.size[1]; ++tap) {
        const int64_t y = pixel / out[1] % out[0] * window.stride[0] +
                          tap / window.size[1] * window.dilation[0] - window.pad_before[0];
        const int64_t x = pixel % out[1] * window.stride[1] +
                          tap % window.size[1] * window.dilation[1] - window.pad_before[1];
        if (y < 0 || y >= in[0] || x < 0 || x >= in[1]) continue;
        taps.push_back({(pixel / out[1] / out[0] * in[0] + y) * in[1] + x, tap});
      }
      visit(pixel, taps);
    }
  }
};

// Includes empty arrays, negative padding, and windows that see only padding.
Geometry AnyGeometry() {
  Geometry geometry;
  geometry.batch = generator() % 30 ? OneOf({1, 1, 2, 3}) : 0;
  for (int axis : {0, 1}) {
    Window& window = geometry.window;
    window.size[axis] = OneOf({1, 2, 3, 3, 5});
    window.stride[axis] = OneOf({1, 1, 1, 2, 2, 3, 4});
    window.dilation[axis] = OneOf({1, 1, 1, 2, 3});
    window.pad_before[axis] = OneOf({-1, 0, 0, 1, 1, 2, 4});
    geometry.in[axis] = generator() % 40 ? OneOf({1, 2, 5, 7, axis ? 21 : 8}) : 0;
    geometry.out[axis] =
        std::max<int64_t>(0, geometry.in[axis] / window.stride[axis] + OneOf({-1, 0, 1, 1}));
  }
  return geometry;
}

Geometry Square(int64_t batch, int64_t height, int64_t width, int64_t size, int64_t stride,
                int64_t pad) {
  return {{{size, size}, {stride, stride}, {1, 1}, {pad, pad}},
          batch,
          {height, width},
          {(height + 2 * pad - size) / stride + 1, (width + 2 * pad - size) / stride + 1}};
}

// What one tap of one window adds to the output and to both gradients.
UNCHECKED void AddTap(int64_t groups, int64_t depth, int64_t columns, const float* input,
                      const float* filter, const float* out_gradient, float* out,
                      float* in_gradient, float* filter_gradient) {
  for (int64_t from = 0; from < groups * depth; ++from) {
    const int64_t row = from % depth * groups * columns, first = from / depth * columns;
    for (int64_t to = first; to < first + columns; ++to) {
      out[to] += input[from] * filter[row + to];
      in_gradient[from] += out_gradient[to] * filter[row + to];
      filter_gradient[row + to] += input[from] * out_gradient[to];
    }
  }
}

// A group has `depth` input channels and `columns` output channels.
void TestConvolution(const Geometry& geometry, int64_t groups, int64_t depth, int64_t columns,
                     bool spoil, bool depthwise = false) {
  const Window& window = geometry.window;
  const int64_t inputs = groups * depth, outputs = groups * columns;
  Tensor input(geometry.Input(inputs)), out_gradient(geometry.Output(outputs));
  Tensor filter(
      {window.size[0], window.size[1], depthwise ? groups : depth, depthwise ? 1 : outputs});
  Tensor scale({outputs}), shift({outputs}), addend(out_gradient.shape);
  if (spoil) input.Spoil(), filter.Spoil(), out_gradient.Spoil(), addend.Spoil();
  Epilogue epilogue;
  if (generator() % 2) epilogue.scale = scale.as<float>();
  if (generator() % 2) epilogue.shift = shift.as<float>();
  if (generator() % 2) epilogue.addend = addend.as<float>();
  if (generator() % 4 == 0) epilogue.low = 0;
  if (generator() % 4 == 0) epilogue.high = 60;

  std::vector<float> want(out_gradient.size()), want_input(input.size()),
      want_filter(filter.size());
  geometry.ForWindows([&](int64_t pixel, const auto& taps) {
    const int64_t to = pixel * outputs;
    for (const auto& tap : taps) {
      const int64_t from = tap.pixel * inputs, weight = tap.number * depth * outputs;
      AddTap(groups, depth, columns, &input.values[from], &filter.values[weight],
             &out_gradient.values[to], &want[to], &want_input[from], &want_filter[weight]);
    }
    for (int64_t channel = 0; channel < outputs; ++channel) {
      float value = want[to + channel];
      if (epilogue.scale) value *= epilogue.scale[channel];
      if (epilogue.shift) value += epilogue.shift[channel];
      if (epilogue.addend) value += epilogue.addend[to + channel];
      want[to + channel] = value < epilogue.low    ? epilogue.low
                           : value > epilogue.high ? epilogue.high
                                                   : value;
    }
  });

  const Tensor out(out_gradient.shape), in_gradient(input.shape), filter_gradient(filter.shape);
  (depthwise ? Depthwise : Convolve)(input, filter, window, epilogue, out, workers);
  CHECK(Matches(out, want));
  (depthwise ? DepthwiseInputGradient : ConvolveInputGradient)(filter, out_gradient, window,
                                                               in_gradient, workers);
  CHECK(Matches(in_gradient, want_input));
  (depthwise ? DepthwiseFilterGradient : ConvolveFilterGradient)(input, out_gradient, window,
                                                                 filter_gradient, workers);
  CHECK(Matches(filter_gradient, want_filter));
}

void TestDepthwise(const Geometry& geometry, int64_t channels) {
  TestConvolution(geometry, channels, 1, 1, generator() % 2, true);
}

void TestPooling(const Geometry& geometry, int64_t channels) {
  Tensor input(geometry.Input(channels)), out_gradient(geometry.Output(channels));
  input.Spoil(), out_gradient.Spoil();
  std::vector<float> most(out_gradient.size()), mean(most.size());
  std::vector<float> most_gradient(input.size()), mean_gradient(input.size());
  geometry.ForWindows([&](int64_t pixel, const auto& taps) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t to = pixel * channels + channel;
      const float gradient = out_gradient.values[to], count = taps.size();
      float best = -FLT_MAX, sum = 0;
      int64_t winner = -1;
      for (const auto& tap : taps) {
        const int64_t from = tap.pixel * channels + channel;
        const float value = input.values[from];
        if (winner < 0 || value > best) winner = from;
        if (value > best) best = value;
        sum += value;
        mean_gradient[from] += gradient / count;
      }
      most[to] = best, mean[to] = sum / count;
      if (winner >= 0) most_gradient[winner] += gradient;
    }
  });

  const Tensor out(out_gradient.shape), in_gradient(input.shape);
  Pool(Pooling::kMax, input, geometry.window, out, workers);
  CHECK(Matches(out, most));
  Pool(Pooling::kAverage, input, geometry.window, out, workers);
  CHECK(Matches(out, mean));
  MaxPoolGradient(input, out_gradient, geometry.window, in_gradient, workers);
  CHECK(Matches(in_gradient, most_gradient));
  AveragePoolGradient(out_gradient, geometry.window, in_gradient, workers);
  CHECK(Matches(in_gradient, mean_gradient, 1e-5));
}

void TestSoftmax(int64_t rows, int64_t width) {
  Tensor input({rows, width}), other(input.shape);
  const float spread = OneOf({1, 8, 120});
  for (float& value : input.values) value = spread * (generator() % 1024) / 1024 - 50;
  input.Spoil();
  if (rows > 1) std::fill_n(input.values.begin(), width, -INFINITY);
  const std::vector<float> logits = input.values;
  const bool log = generator() % 2;
  const Tensor& out = generator() % 2 ? input : other;
  Softmax(input, log, out, workers);
  for (int64_t first = 0; first < rows * width; first += width) {
    double most = -INFINITY, sum = 0;
    for (int64_t i = first; i < first + width; ++i) most = std::fmax(most, logits[i]);
    for (int64_t i = first; i < first + width; ++i) sum += std::exp(logits[i] - most);
    for (int64_t i = first; i < first + width; ++i) {
      const double want = log ? logits[i] - most - std::log(sum) : std::exp(logits[i] - most) / sum;
      const double got = out.values[i], allowed = 1e-6 * std::fabs(want) + (log ? 1e-6 : 2e-38);
      CHECK(std::isnan(want)   ? std::isnan(got)
            : std::isinf(want) ? got == want
                               : std::fabs(got - want) <= allowed);
    }
  }
}

void TestSmallShapes() {
  TestDepthwise(AnyGeometry(), OneOf({1, 2, 3, 8, 16, 24, 37, 72}));
  const int64_t size = OneOf({3, 5, 7});
  TestDepthwise(Square(1, size + 1, OneOf({7, 14, 17, 31}), size, OneOf({1, 2}),
                       OneOf({0, size / 2, size - 1})),
                OneOf({16, 19}));
  TestPooling(AnyGeometry(), OneOf({1, 2, 3, 8, 16, 24, 37}));
  TestConvolution(AnyGeometry(), OneOf({1, 1, 1, 2, 3}), OneOf({1, 2, 3, 13, 17}),
                  OneOf({1, 2, 3, 16, 24, 40, 70}), generator() % 2);
  TestSoftmax(OneOf({0, 1, 5, 37, 150}), OneOf({0, 1, 2, 3, 4, 5, 8, 10, 16, 17, 32, 50, 200}));
}

// Shapes that are large enough for threads, for Winograd, and for a filter that is packed in
// slices.
void TestLargeShapes() {
  TestDepthwise(Square(1, 67, 69, 3, 1, 1), 72);
  TestPooling(Square(1, 130, 131, 3, 2, 1), 20);
  TestSoftmax(41, 5003);
  TestConvolution(Square(1, 1, 2100, 1, 1, 0), 1, 24, 70, false);
  TestConvolution(Square(2, 5, 4, 5, 1, 2), 1, 430, 9, true);
  TestConvolution(Square(1, 86, 85, 3, 1, 1), 1, 16, 16, false);
  TestConvolution(Square(1, 23, 21, 3, 1, 1), 1, 70, 37, false);
  for (bool spoil : {false, true}) {
    TestConvolution(Square(2, 13, 14, 3, 1, OneOf({0, 1, 2})), 1, 35, OneOf({33, 70}), spoil);
  }
}

}  // namespace
}  // namespace txo

int main() {
  for (int round = 0; round < 150; ++round) txo::TestSmallShapes();
  txo::TestLargeShapes();
}
