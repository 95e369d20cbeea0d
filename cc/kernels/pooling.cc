#include "cc/kernels/pooling.h"

#include "cc/kernels/channelwise.h"

namespace txo {
namespace {

// `input` is null for an average. Windows overlap, so a task owns rows of `in_gradient`, and visits
// each window that reaches them. The sums then have the same order however the rows are shared out.
void PoolGradient(const float* input, const Array& out_gradient, const Window& window,
                  const Array& in_gradient, Workers& workers) {
  if (in_gradient.size() == 0) return;
  const Shape &in = in_gradient.shape, &out = out_gradient.shape;
  const ChannelwiseLoops& loops = BestChannelwiseLoops();
  const int64_t cost = 2 * ChannelwiseCost(window, in, out), threads = workers.CountFor(cost);
  const int64_t parts = threads == 1 ? 1 : std::min(in[1], CeilDiv(4 * threads, in[0]));
  workers.ForEach(in[0] * parts, cost, [&](int64_t task) {
    const int64_t image = task / parts, part = task % parts, first = image * Volume(in, 1);
    loops.pool_gradient({input ? input + first : nullptr,
                         out_gradient.as<float>() + image * Volume(out, 1),
                         in_gradient.as<float>() + first,
                         window,
                         {in[1], in[2]},
                         {out[1], out[2]},
                         in[3],
                         PartStart(in[1], parts, part),
                         PartStart(in[1], parts, part + 1)});
  });
}

}  // namespace

void Pool(Pooling pooling, const Array& input, const Window& window, const Array& out,
          Workers& workers) {
  CombineTaps(pooling == Pooling::kMax ? TapCombiner::kMax : TapCombiner::kAverage,
              Patches::kForward, input, nullptr, window, {}, out, workers);
}

void MaxPoolGradient(const Array& input, const Array& out_gradient, const Window& window,
                     const Array& in_gradient, Workers& workers) {
  PoolGradient(input.as<float>(), out_gradient, window, in_gradient, workers);
}

void AveragePoolGradient(const Array& out_gradient, const Window& window, const Array& in_gradient,
                         Workers& workers) {
  PoolGradient(nullptr, out_gradient, window, in_gradient, workers);
}

}  // namespace txo
