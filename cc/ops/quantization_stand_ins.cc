// TensorFlow's kernels for these ops go down one channel at a time, and so miss the cache.
#include "cc/kernels/quantization.h"
#include "cc/ops/stand_in.h"
#include "tensorflow/core/kernels/fake_quant_ops_functor.h"

namespace txo {
namespace {

class ChannelQuantizer : public StandIn {
  using StandIn::StandIn;

  // The gradient's op has one more input, in front.
  bool Run(OpCall& call) override {
    const std::vector<Array> given = call.Inputs(0);
    const Array &x = given.end()[-3], &lows = given.end()[-2], &highs = given.back();
    if (x.shape.empty() || x.size() == 0 || given[0].shape != x.shape ||
        lows.shape != Shape{x.shape.back()} || highs.shape != lows.shape)
      return false;
    const int first = Attr<bool>(def(), "narrow_range");
    const int last = (1 << Attr<int>(def(), "num_bits")) - 1;
    ChannelRanges ranges;
    for (int64_t c = 0; c < lows.size(); ++c) {
      const float low = lows.as<float>()[c], high = highs.as<float>()[c];
      if (!(high - low > 1e-30f && high - low < 1e30f)) return false;
      tf::Nudge(low, high, first, last, &ranges.low.emplace_back(), &ranges.high.emplace_back(),
                &ranges.step.emplace_back(), &ranges.inverse_step.emplace_back());
      ranges.zero.push_back(std::floor(-ranges.low[c] * ranges.inverse_step[c] + 0.5f));
    }
    const Array out = call.Output(0, x.shape);
    if (given.size() == 3) return QuantizeChannels(ranges, x, out, call), true;
    SplitGradient(ranges, given[0].as<float>(), x, out.as<float>(),
                  call.Output(1, lows.shape).as<float>(), call.Output(2, lows.shape).as<float>(),
                  call);
    return true;
  }
};
const RegisterStandIn kChannelQuantizer(Tag<ChannelQuantizer>(),
                                        {"FakeQuantWithMinMaxVarsPerChannel",
                                         "FakeQuantWithMinMaxVarsPerChannelGradient"});

}  // namespace
}  // namespace txo
