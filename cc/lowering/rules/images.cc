// Convolutions and pooling of float32 images.
#include "cc/lowering/rules/images.h"

#include "cc/lowering/gathered_rows.h"
#include "cc/lowering/rules/kernel_calls.h"

namespace txo {

using target::Slide;

// What SAME padding adds to both ends of an axis together. The end gets the odd one.
static int64_t SamePadding(int64_t size, int64_t span, int64_t stride) {
  return std::max<int64_t>(0, (CeilDiv(size, stride) - 1) * stride + span - size);
}

std::optional<Shape> WindowOf(const tf::NodeDef& node, const Images& images) {
  const Shape strides = images.strides.empty() ? Attr<Shape>(node, "strides") : images.strides;
  Shape dilations{1, 1, 1, 1}, pads;
  if (node.attr().contains("dilations")) dilations = Attr<Shape>(node, "dilations");
  tf::TryGetNodeAttr(node, "explicit_paddings", &pads);
  pads.resize(8);
  for (const Shape& steps : {strides, dilations}) {
    if (steps.size() != 4 || steps[0] != 1 || steps[3] != 1 || steps[1] < 1 || steps[2] < 1)
      return std::nullopt;
  }
  if (images.input[0] != images.output[0]) return std::nullopt;
  if (pads[0] || pads[1] || pads[6] || pads[7]) return std::nullopt;
  Shape window{images.height, images.width, strides[1], strides[2], dilations[1], dilations[2]};
  for (int axis : {1, 2}) {
    const int64_t size = images.input[axis], span = (window[axis - 1] - 1) * dilations[axis] + 1;
    int64_t before = pads[2 * axis], total = before + pads[2 * axis + 1];
    if (Attr<std::string>(node, "padding") == "SAME") {
      total = SamePadding(size, span, strides[axis]);
      before = total / 2;
    }
    if (span < 1 || size + total < span ||
        (size + total - span) / strides[axis] + 1 != images.output[axis])
      return std::nullopt;
    window.push_back(before + images.margin[axis - 1]);
  }
  return window;
}

std::optional<KernelFilter> KernelFilterOf(const tf::NodeDef& node, const Shape& input,
                                           const Shape& filter, const Shape& output) {
  if (input.size() != 4 || filter.size() != 4 || output.size() != 4 || Volume(filter) == 0)
    return std::nullopt;
  const bool depthwise = OpTraits::Of(node).Has("depthwise");
  if (depthwise ? filter[2] != input[3] || output[3] != filter[2] * filter[3]
                : input[3] == 0 || input[3] % filter[2] || output[3] != filter[3] ||
                      filter[3] % (input[3] / filter[2]))
    return std::nullopt;
  if (output[3] == input[3] && filter[2] * filter[3] == input[3] && (depthwise || filter[2] == 1))
    return KernelFilter{Slide::Operation::kDepthwise, {filter[0], filter[1], input[3], 1}};
  // A depthwise filter with a multiplier is that of one group for each channel, in the same order.
  return KernelFilter{Slide::Operation::kConvolve,
                      depthwise ? Shape{filter[0], filter[1], 1, output[3]} : filter};
}

namespace {

// Nothing unless the node gives a float32 image or filter, with channels last.
std::optional<Shape> ResultShape(Context& context, int rank = 4) {
  if (context.expected_output_dtype(0) != tf::DT_FLOAT ||
      Attr<std::string>(NodeOf(context), "data_format").back() != 'C')
    return std::nullopt;
  const tf::PartialTensorShape shape = InferredShapes(context)[0];
  if (!shape.IsFullyDefined() || shape.dims() != rank) return std::nullopt;
  const auto sizes = shape.dim_sizes();
  return Shape(sizes.begin(), sizes.end());
}

std::optional<XlaOp> SlideCall(Context& context, Slide slide, const Images& images,
                               std::vector<XlaOp> operands, const Shape& result) {
  if (Volume(images.output) == 0 || !IsWorthOwnKernel(context, Volume(images.input), 1))
    return std::nullopt;
  const std::optional<Shape> window = WindowOf(NodeOf(context), images);
  if (!window) return std::nullopt;
  slide.window = {window->data(), window->size()};
  return EmitOwnKernel(context, CustomCall(slide, operands, {{DType::kFloat32, result}}),
                       "float32 images with channels last")[0];
}

XlaOp Nothing(Context& context) { return xla::ConstantR1<float>(context.builder(), {}); }

// The image without the zeros that a Pad has put around it, which a window supplies for nothing.
XlaOp WithoutMargin(XlaOp image, Images& images) {
  const XlaOp pad = Unwrapped(image);
  if (!Is(pad, "pad") || Volume(Bounds(OperandOf(pad, 0))) == 0) return image;
  const auto& fill = InstructionOf(Unwrapped(OperandOf(pad, 1))).literal().f32s();
  if (fill.size() != 1 || fill[0] != 0) return image;
  const auto& axes = InstructionOf(pad).padding_config().dimensions();
  for (int axis = 0; axis < 4; ++axis) {
    const auto [least, most] =
        std::minmax({axes[axis].edge_padding_low(), axes[axis].edge_padding_high()});
    if (axes[axis].interior_padding() || least < 0 || (most > 0 && axis % 3 == 0)) return image;
  }
  images.margin = {axes[1].edge_padding_low(), axes[2].edge_padding_low()};
  return OperandOf(pad, 0);
}

// A filter of one tap is a matrix. As a product, it fuses with whatever ops follow; see cc/fusion.
std::optional<XlaOp> PointwiseProduct(Context& context, Slide::Pass pass, const Images& images,
                                      const std::vector<XlaOp>& operands) {
  const int64_t pixels = Volume(images.input, 0, 3);
  const int64_t channels = std::min(images.input[3], images.output[3]);
  const std::optional<Shape> window = WindowOf(NodeOf(context), images);
  if (window != Shape{1, 1, 1, 1, 1, 1, 0, 0} || Volume(images.output, 0, 3) != pixels ||
      channels < 8 || pixels < 64 || !IsWorthOwnKernel(context, pixels, 1))
    return std::nullopt;
  const auto matrix = [](XlaOp array) {
    return xla::Reshape(array, {Volume(Bounds(array), 0, 3), Bounds(array)[3]});
  };
  const XlaOp first = matrix(operands[0]), second = matrix(operands[1]);
  if (pass == Slide::Pass::kForward) return xla::Dot(first, second);
  const XlaOp turned = xla::Transpose(first, {1, 0});
  return pass == Slide::Pass::kInputGradient ? xla::Dot(second, turned) : xla::Dot(turned, second);
}

// A depthwise filter with a multiplier, as a plain one over an image whose channels are repeated.
// The general kernel would work on groups that are too narrow for a vector.
std::optional<XlaOp> OnRepeatedChannels(Context& context, Slide::Pass pass, Images images,
                                        std::vector<XlaOp> operands) {
  const int64_t channels = images.input[3], copies = images.output[3] / channels;
  const auto with_copies = [&](const Shape& image) {
    return Shape{image[0], image[1], image[2], channels, copies};
  };
  const Shape filter{images.height, images.width, channels * copies, 1};
  images.input[3] = channels * copies;
  const bool for_input = pass == Slide::Pass::kInputGradient;
  if (!for_input) {
    const Shape image = Bounds(operands[0]);
    operands[0] = xla::Reshape(BroadcastPrefix(operands[0], with_copies(image)),
                               {image[0], image[1], image[2], channels * copies});
  }
  if (pass != Slide::Pass::kFilterGradient)
    operands[!for_input] = xla::Reshape(operands[!for_input], filter);
  const Shape& result = pass == Slide::Pass::kForward ? images.output
                        : for_input                   ? images.input
                                                      : filter;
  const auto call =
      SlideCall(context, {Slide::Operation::kDepthwise, pass}, images, operands, result);
  if (!call || !for_input) return call;
  const XlaOp parts = xla::Reshape(*call, with_copies(images.input));
  XlaOp sum = xla::SliceInDim(parts, 0, 1, 1, 4);
  for (int64_t copy = 1; copy < copies; ++copy)
    sum = sum + xla::SliceInDim(parts, copy, copy + 1, 1, 4);
  return sum;
}

template <Slide::Pass kPass>
bool LowerConvolution(Context& context) {
  const std::optional<Shape> result = ResultShape(context);
  if (!result) return false;
  // A gradient's op has the sizes of its result in the place of the array that it is for.
  const Shape input = kPass == Slide::Pass::kInputGradient ? *result : Bounds(context.Input(0));
  const Shape filter = kPass == Slide::Pass::kFilterGradient ? *result : Bounds(context.Input(1));
  const Shape output = kPass == Slide::Pass::kForward ? *result : Bounds(context.Input(2));
  const std::optional<KernelFilter> kernel = KernelFilterOf(NodeOf(context), input, filter, output);
  if (!kernel) return false;
  const Shape& as_given = kernel->shape;
  Images images{input, output, filter[0], filter[1]};
  std::vector<XlaOp> operands;
  if (kPass != Slide::Pass::kInputGradient)
    operands.push_back(WithoutMargin(context.Input(0), images));
  if (kPass != Slide::Pass::kFilterGradient)
    operands.push_back(xla::Reshape(context.Input(1), as_given));
  if (kPass == Slide::Pass::kForward) {
    operands.resize(Slide::kLimits + 1, Nothing(context));
  } else {
    operands.push_back(context.Input(2));
  }
  const Slide slide{kernel->operation, kPass};
  std::optional<XlaOp> call;
  const bool has_margin = kPass != Slide::Pass::kInputGradient && Bounds(operands[0]) != input;
  if (!TraitsOf(context).Has("depthwise") && filter[2] == input[3] && !has_margin)
    call = PointwiseProduct(context, kPass, images, operands);
  constexpr int64_t kMostCopies = 4;
  if (TraitsOf(context).Has("depthwise") && filter[3] > 1 && filter[3] <= kMostCopies)
    call = OnRepeatedChannels(context, kPass, images, operands);
  if (!call)
    call = SlideCall(context, slide, images, operands,
                     kPass == Slide::Pass::kFilterGradient ? as_given : *result);
  if (call) context.SetOutput(0, xla::Reshape(*call, *result));
  return call.has_value();
}
const BetterRule kConvolveRule("convolve", LowerConvolution<Slide::Pass::kForward>);
const BetterRule kConvolveInputRule("convolve_input",
                                    LowerConvolution<Slide::Pass::kInputGradient>);
const BetterRule kConvolveFilterRule("convolve_filter",
                                     LowerConvolution<Slide::Pass::kFilterGradient>);

// A pooling op has its window in attributes, or in its last two inputs.
struct PoolingWindow {
  explicit PoolingWindow(Context& context) : arrays(context.num_inputs()) {
    const tf::NodeDef& node = NodeOf(context);
    if (node.attr().contains("ksize")) {
      size = Attr<Shape>(node, "ksize"), strides = Attr<Shape>(node, "strides");
    } else {
      arrays -= 2;
      ThrowIfError(context.ConstantInputAsIntVector(arrays, &size));
      ThrowIfError(context.ConstantInputAsIntVector(arrays + 1, &strides));
    }
  }

  bool StaysInImage(size_t rank) const {
    return size.size() == rank && strides.size() == rank && size[0] == 1 && size.back() == 1 &&
           strides[0] == 1 && strides.back() == 1;
  }

  int arrays;  // The number of other inputs.
  Shape size, strides;
};

template <Slide::Operation kOperation, Slide::Pass kPass>
bool LowerPooling(Context& context) {
  const std::optional<Shape> result = ResultShape(context);
  const PoolingWindow window(context);
  if (!result || !window.StaysInImage(4)) return false;
  const bool forward = kPass == Slide::Pass::kForward;
  const XlaOp last = context.Input(window.arrays - 1);
  const Images images{forward ? Bounds(last) : *result, forward ? *result : Bounds(last),
                      window.size[1], window.size[2], window.strides};
  if (Rank(last) != 4 || images.input[3] != images.output[3]) return false;
  std::vector<XlaOp> operands{last};
  if (!forward && kOperation == Slide::Operation::kMaxPool)
    operands.insert(operands.begin(), context.Input(0));
  const auto call = SlideCall(context, {kOperation, kPass}, images, operands, *result);
  if (call) context.SetOutput(0, *call);
  return call.has_value();
}
const BetterRule kMaxPoolRule("max_pool",
                              LowerPooling<Slide::Operation::kMaxPool, Slide::Pass::kForward>);
const BetterRule kMaxPoolGradientRule(
    "max_pool_gradient", LowerPooling<Slide::Operation::kMaxPool, Slide::Pass::kInputGradient>);
const BetterRule kAveragePoolRule(
    "average_pool", LowerPooling<Slide::Operation::kAveragePool, Slide::Pass::kForward>);
const BetterRule kAveragePoolGradientRule(
    "average_pool_gradient",
    LowerPooling<Slide::Operation::kAveragePool, Slide::Pass::kInputGradient>);

// Pools each slice of a volume, and then along its depth. The first maximum stays the first.
template <Slide::Operation kOperation, Slide::Pass kPass>
bool LowerVolumePooling(Context& context) {
  constexpr bool kForward = kPass == Slide::Pass::kForward;
  const std::optional<Shape> result = ResultShape(context, 5);
  const PoolingWindow window(context);
  const Shape &size = window.size, &strides = window.strides;
  const XlaOp last = context.Input(context.num_inputs() - 1);
  if (!result || Rank(last) != 5 || !window.StaysInImage(5) || TypeOf(last) != xla::F32)
    return false;
  const Shape in = kForward ? Bounds(last) : *result, out = kForward ? *result : Bounds(last);
  if (in[0] != out[0] || in[4] != out[4]) return false;
  const Images slices{{in[0] * in[1], in[2], in[3], in[4]},
                      {in[0] * in[1], out[2], out[3], in[4]},
                      size[2],
                      size[3],
                      {1, strides[2], strides[3], 1}};
  const Images depths{{in[0], in[1], out[2] * out[3], in[4]},
                      {in[0], out[1], out[2] * out[3], in[4]},
                      size[1],
                      1,
                      {1, strides[1], 1, 1}};

  const auto pool = [&](const Images& images, std::optional<XlaOp> input) {
    if (!input) return input;
    return SlideCall(context, {kOperation, Slide::Pass::kForward}, images,
                     {xla::Reshape(*input, images.input)}, images.output);
  };
  const auto spread = [&](const Images& images, std::optional<XlaOp> input,
                          std::optional<XlaOp> gradient) {
    if (!gradient) return gradient;
    std::vector<XlaOp> operands{xla::Reshape(*gradient, images.output)};
    if (input) operands.insert(operands.begin(), xla::Reshape(*input, images.input));
    return SlideCall(context, {kOperation, kPass}, images, operands, images.input);
  };
  std::optional<XlaOp> input;
  if (kForward || kOperation == Slide::Operation::kMaxPool) input = context.Input(0);
  const std::optional<XlaOp> pooled = pool(slices, input);
  if (input && !pooled) return false;
  const auto call =
      kForward ? pool(depths, pooled) : spread(slices, input, spread(depths, pooled, last));
  if (call) context.SetOutput(0, xla::Reshape(*call, *result));
  return call.has_value();
}
const BetterRule kVolumeRules[] = {
    {"max_pool_3d", LowerVolumePooling<Slide::Operation::kMaxPool, Slide::Pass::kForward>},
    {"max_pool_3d_gradient",
     LowerVolumePooling<Slide::Operation::kMaxPool, Slide::Pass::kInputGradient>},
    {"average_pool_3d", LowerVolumePooling<Slide::Operation::kAveragePool, Slide::Pass::kForward>},
    {"average_pool_3d_gradient",
     LowerVolumePooling<Slide::Operation::kAveragePool, Slide::Pass::kInputGradient>}};

// The second derivative of a max pool takes (input, pooled, values), and gives the value at each
// window's first maximum. As a chain of selects over the window's taps, it becomes one loop.
bool LowerAtMaxima(Context& context) {
  constexpr int64_t kMostTaps = 27;
  XlaOp input = context.Input(0), values = context.Input(2);
  const XlaOp pooled = context.Input(1);
  const Shape in = Bounds(input), out = Bounds(pooled);
  const PoolingWindow window(context);
  const auto result = ResultShape(context, in.size());
  if (result != out || Bounds(values) != in || !window.StaysInImage(in.size()) ||
      Volume(out) == 0 || Volume(window.size) > kMostTaps)
    return false;
  const bool same = Attr<std::string>(NodeOf(context), "padding") == "SAME";
  std::vector<std::pair<int64_t, int64_t>> pads;
  for (size_t axis = 0; axis < in.size(); ++axis) {
    const int64_t size = window.size[axis], stride = window.strides[axis];
    const int64_t room = same ? in[axis] : in[axis] - size + 1;
    if (size < 1 || stride < 1 || out[axis] != CeilDiv(room, stride)) return false;
    const int64_t total = same ? SamePadding(in[axis], size, stride) : 0;
    pads.emplace_back(total / 2, total - total / 2);
  }
  // A NaN equals no maximum.
  for (XlaOp* padded : {&input, &values})
    *padded = xla::Pad(*padded, xla::ScalarLike(input, NAN), xla::MakeEdgePaddingConfig(pads));
  XlaOp found = xla::ZerosLike(pooled);
  for (int64_t tap = Volume(window.size) - 1; tap >= 0; --tap) {
    Shape starts, ends;
    for (size_t axis = 0; axis < in.size(); ++axis) {
      starts.push_back(tap / Volume(window.size, axis + 1) % window.size[axis]);
      ends.push_back(starts.back() + (out[axis] - 1) * window.strides[axis] + 1);
    }
    const auto at_tap = [&](XlaOp x) { return xla::Slice(x, starts, ends, window.strides); };
    found = xla::Select(xla::Eq(at_tap(input), pooled), at_tap(values), found);
  }
  context.SetOutput(0, found);
  return true;
}
const BetterRule kAtMaximaRule("at_maxima", LowerAtMaxima);

}  // namespace
}  // namespace txo
