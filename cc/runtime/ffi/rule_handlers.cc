// The handlers behind the rules of the trait `better`.
#include "cc/kernels/convolution.h"
#include "cc/kernels/depthwise.h"
#include "cc/kernels/pooling.h"
#include "cc/kernels/scan.h"
#include "cc/kernels/search_sorted.h"
#include "cc/kernels/softmax.h"
#include "cc/kernels/take.h"
#include "cc/kernels/top_k.h"
#include "cc/runtime/ffi/handler.h"

namespace txo {

void Serve(const target::TopK&, Call& call) {
  const auto indices = call.results.size() > 1 ? std::optional(call.results[1]) : std::nullopt;
  TopK(call.args[0], call.results[0], indices, *call.workers);
}

void Serve(const target::Scan& scan, Call& call) {
  Scan(scan.combiner, call.args[0], scan.axis, scan.exclusive, scan.reverse, call.results[0],
       *call.workers);
}

void Serve(const target::SearchSorted& attributes, Call& call) {
  SearchSorted(call.args[0], call.args[1], attributes.upper, call.results[0], *call.workers);
}

void Serve(const target::TakeRows&, Call& call) {
  Array &source = call.args[0], &indices = call.args[1], &out = call.results[0];
  const int64_t inner = Volume(source.shape, 1);
  source.shape = {1, source.shape[0], inner};
  indices.shape = {indices.size()};
  out.shape = {1, indices.size(), inner};
  Take(source, indices, out, *call.workers);
}

void Serve(const target::FillRandom& attributes, Call& call) {
  FillRandom(attributes.distribution, *call.args[0].as<uint64_t>(), call.args[1].as<uint64_t>(),
             call.results[0], *call.workers);
}

void Serve(const target::Softmax& attributes, Call& call) {
  Softmax(call.args[0], attributes.log, call.results[0], *call.workers);
}

static Epilogue EpilogueOf(const Call& call) {
  using target::Slide;
  const auto given = [&](int i) {
    return call.args[i].size() > 0 ? call.args[i].as<float>() : nullptr;
  };
  Epilogue epilogue{given(Slide::kScale), given(Slide::kShift), given(Slide::kAddend)};
  if (const float* limits = given(Slide::kLimits))
    epilogue.low = limits[0], epilogue.high = limits[1];
  return epilogue;
}

void Serve(const target::Slide& slide, Call& call) {
  using Operation = target::Slide::Operation;
  using Pass = target::Slide::Pass;
  Window window;
  CopyBytes(&window, slide.window.data, sizeof(window));
  const std::vector<Array>& args = call.args;
  const Array& out = call.results[0];
  Workers& workers = *call.workers;

  if (slide.operation == Operation::kMaxPool || slide.operation == Operation::kAveragePool) {
    const bool is_max = slide.operation == Operation::kMaxPool;
    if (slide.pass == Pass::kForward)
      return Pool(is_max ? Pooling::kMax : Pooling::kAverage, args[0], window, out, workers);
    return is_max ? MaxPoolGradient(args[0], args[1], window, out, workers)
                  : AveragePoolGradient(args[0], window, out, workers);
  }
  const bool depthwise = slide.operation == Operation::kDepthwise;
  if (slide.pass == Pass::kForward)
    return (depthwise ? Depthwise : Convolve)(args[0], args[1], window, EpilogueOf(call), out,
                                              workers);
  const auto gradient = slide.pass == Pass::kInputGradient
                            ? (depthwise ? DepthwiseInputGradient : ConvolveInputGradient)
                            : (depthwise ? DepthwiseFilterGradient : ConvolveFilterGradient);
  gradient(args[0], args[1], window, out, workers);
}

}  // namespace txo
