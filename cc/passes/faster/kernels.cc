#include "cc/passes/faster/kernels.h"

#include "cc/lowering/rules/images.h"
#include "cc/lowering/rules/kernel_calls.h"
#include "cc/ops/stand_in.h"
#include "cc/passes/faster/products.h"
#include "cc/passes/faster/rows.h"
#include "cc/runtime/ffi/handler.h"

namespace txo {
namespace {

using SlidePass = target::Slide::Pass;
using SlideOperation = target::Slide::Operation;

template <typename Target>
bool ServeNow(const Target& target, OpCall& call, std::vector<Array> args,
              std::vector<Array> results) {
  Call served{std::move(args), std::move(results)};
  served.workers = &call;
  Serve(target, served);
  return true;
}

bool FitsKernel(const Shape& shape) { return Volume(shape) > 0 && Volume(shape) <= INT32_MAX; }

// Empty unless the operands fit the op, and it gives an image or a filter.
Shape ImageResult(const OpCall& call) {
  std::vector<tf::PartialTensorShape> shapes;
  std::vector<const tf::Tensor*> tensors;
  for (int i = 0; i < call.context->num_inputs(); ++i) {
    tensors.push_back(&call.context->input(i));
    shapes.emplace_back(tensors[i]->shape().dim_sizes());
  }
  tf::PartialTensorShape shape;
  if (Attempt([&] { shape = InferredShapes(call.node(), shapes, tensors)[0]; }) ||
      !shape.IsFullyDefined() || shape.dims() != 4)
    return {};
  const auto sizes = shape.dim_sizes();
  return {sizes.begin(), sizes.end()};
}

// The kernel sees the result in the shape `as_given`.
bool RunSlide(OpCall& call, target::Slide slide, const Images& images, std::vector<Array> args,
              const Shape& result, const Shape& as_given) {
  const std::optional<Shape> window = WindowOf(call.node(), images);
  if (!window || !FitsKernel(images.input) || !FitsKernel(images.output)) return false;
  slide.window = {window->data(), window->size()};
  Array out = call.Output(0, result);
  out.shape = as_given;
  return ServeNow(slide, call, std::move(args), {out});
}

template <SlidePass kPass>
bool RunConvolution(OpCall& call) {
  const Shape result = ImageResult(call);
  std::vector<Array> args = call.Inputs(0);
  // A gradient's op has the sizes of its result in the place of the array that it is for.
  const Shape input = kPass == SlidePass::kInputGradient ? result : args[0].shape;
  const Shape filter = kPass == SlidePass::kFilterGradient ? result : args[1].shape;
  const Shape output = kPass == SlidePass::kForward ? result : args[2].shape;
  const std::optional<KernelFilter> kernel = KernelFilterOf(call.node(), input, filter, output);
  if (!kernel) return false;
  args[1].shape = kernel->shape;
  if (kPass == SlidePass::kForward) {
    args.resize(target::Slide::kLimits + 1, {DType::kFloat32, {0}, nullptr});
  } else {
    args.erase(args.begin() + (kPass == SlidePass::kFilterGradient));
  }
  return RunSlide(call, {kernel->operation, kPass}, {input, output, filter[0], filter[1]}, args,
                  result, kPass == SlidePass::kFilterGradient ? kernel->shape : result);
}

template <SlideOperation kOperation, SlidePass kPass>
bool RunPooling(OpCall& call) {
  if (!call.node().attr().contains("ksize")) return false;
  const Shape result = ImageResult(call), size = Attr<Shape>(call.node(), "ksize");
  std::vector<Array> args{call.Input(call.context->num_inputs() - 1)};
  const bool forward = kPass == SlidePass::kForward;
  const Images images{forward ? args[0].shape : result, forward ? result : args[0].shape, size[1],
                      size[2]};
  if (result.empty() || args[0].shape.size() != 4 || images.input[3] != images.output[3])
    return false;
  if (!forward && kOperation == SlideOperation::kMaxPool) args.insert(args.begin(), call.Input(0));
  return RunSlide(call, {kOperation, kPass}, images, args, result, result);
}

template <bool kLog>
bool RunSoftmax(OpCall& call) {
  const Array logits = call.Input(0);
  return !logits.shape.empty() && FitsKernel(logits.shape) &&
         ServeNow(target::Softmax{kLog}, call, {logits}, {call.Output(0, logits.shape)});
}

bool RunTopK(OpCall& call) {
  const Array input = call.Input(0), k = call.Input(1);
  if (input.shape.empty() || !FitsKernel(input.shape) || k.dtype != DType::kInt32 ||
      !k.shape.empty() || k.IndexAt(0) < 1 || k.IndexAt(0) > input.shape.back() ||
      call.context->expected_output_dtype(1) == tf::DT_INT16)
    return false;
  Shape shape = input.shape;
  shape.back() = k.IndexAt(0);
  return ServeNow(target::TopK{}, call, {input}, {call.Output(0, shape), call.Output(1, shape)});
}

// By the name of the op's rule in the table of traits.
FasterKernel FasterKernelFor(const tf::NodeDef& node) {
  static const auto* kernels = new std::map<std::string, FasterKernel>{
      {"convolve", RunConvolution<SlidePass::kForward>},
      {"convolve_input", RunConvolution<SlidePass::kInputGradient>},
      {"convolve_filter", RunConvolution<SlidePass::kFilterGradient>},
      {"max_pool", RunPooling<SlideOperation::kMaxPool, SlidePass::kForward>},
      {"max_pool_gradient", RunPooling<SlideOperation::kMaxPool, SlidePass::kInputGradient>},
      {"average_pool", RunPooling<SlideOperation::kAveragePool, SlidePass::kForward>},
      {"average_pool_gradient",
       RunPooling<SlideOperation::kAveragePool, SlidePass::kInputGradient>},
      {"softmax", RunSoftmax<false>},
      {"log_softmax", RunSoftmax<true>},
      {"top_k", RunTopK}};
  if (const auto found = kernels->find(OpTraits::Of(node)["better"]); found != kernels->end())
    return HasOnly(node, tf::DT_FLOAT) ? found->second : nullptr;
  // TensorFlow's kernels have vectors that are wider than those of the oldest CPUs.
  if (BestInstructionSet() == InstructionSet::kBaseline) return nullptr;
  if (FasterKernel product = ProductKernelFor(node)) return product;
  return HasOnly(node, tf::DT_FLOAT) ? RowKernelFor(node) : nullptr;
}

class FasterOp : public StandIn {
 public:
  using StandIn::StandIn;

 private:
  bool Run(OpCall& call) override {
    call.recycler = recycler_;
    return kernel_ && kernel_(call);
  }

  const FasterKernel kernel_ = FasterKernelFor(def());
  const std::shared_ptr<Recycler> recycler_ = std::make_shared<Recycler>();
};

}  // namespace

bool HasOnly(const tf::NodeDef& node, tf::DataType type) {
  const auto has = [&](const char* name) {
    return node.attr().contains(name) && node.attr().at(name).type() == type;
  };
  return has("T") || (has("Ta") && has("Tb") && has("Tout"));
}

bool HasFasterKernel(const tf::NodeDef& node) {
  return FasterKernelFor(node) && !HasWindowOnlyForXla(node);
}

void UseFasterKernel(tf::NodeDef& node) {
  if (KeepsStock(node.op()) || node.attr().contains("_kernel")) return;
  if (node.attr().contains(kErrorHintAttr) || HasFasterKernel(node))
    return LabelWithKernel<FasterOp>(node, "txo_faster");
  if (OpTraits::Of(node).Has("kernel") && HasStandIn(node)) SetAttr(node, "_kernel", kStandInLabel);
}

}  // namespace txo
