#include "cc/lowering/back_ends/deferred_checks.h"

#include "cc/lowering/custom_call.h"
#include "cc/lowering/gathered_rows.h"
#include "cc/lowering/token.h"

namespace txo {
namespace {

// Set by the planner: how many elements of each value the message shows.
constexpr char kShownAttr[] = "_txo_shown";

int64_t EvidenceWords(Context& context) {
  return Bounds(TokenOf(context).value())[0] - DeviceToken::kHeadWords;
}

// A word for each number, with the number's bytes at its low end.
XlaOp WordsOf(XlaOp vector) {
  const int64_t size = Bounds(vector)[0];
  if (IsComplex(DTypeOf(vector))) {
    const XlaOp column = xla::Reshape(vector, {size, 1});
    vector = xla::Reshape(
        xla::ConcatInDim(vector.builder(), {xla::Real(column), xla::Imag(column)}, 1), {2 * size});
  }
  if (TypeOf(vector) != xla::PRED) {
    vector = xla::BitcastConvertType(
        vector, xla::primitive_util::SignedIntegralTypeForBitWidth(8 * SizeOf(DTypeOf(vector))));
  }
  return xla::ConvertElementType(vector, xla::S64);
}

// The first `count` live elements.
XlaOp FirstElements(XlaOp value, int64_t count) {
  const Shape bounds = Bounds(value);
  XlaOp rest = xla::Iota(value.builder(), xla::S64, count), offsets = xla::ZerosLike(rest);
  for (int axis = Rank(value) - 1; axis >= 0; --axis) {
    const XlaOp size = xla::Max(xla::ConvertElementType(LiveSize(value, axis), xla::S64),
                                xla::ScalarLike(rest, 1));
    offsets = offsets + rest % size * xla::ScalarLike(rest, Volume(bounds, axis + 1));
    rest = rest / size;
  }
  return TakeRows(xla::Reshape(Padded(value), {Volume(bounds)}), offsets);
}

// CheckNumerics says which of these three it has seen.
XlaOp NonFiniteKinds(XlaOp padded_value) {
  const XlaOp zero = xla::ScalarLike(padded_value, 0), value = PaddedWith(padded_value, zero);
  const XlaOp infinity = xla::MaxValue(value.builder(), TypeOf(value));
  const auto if_any = [&](XlaOp hits, XlaOp kind) {
    return xla::Reshape(xla::Select(xla::Any(hits), kind, zero), {1});
  };
  return xla::ConcatInDim(
      value.builder(),
      {if_any(xla::Ne(value, value), xla::NanValue(value.builder(), TypeOf(value))),
       if_any(xla::Eq(value, infinity), infinity), if_any(xla::Eq(value, -infinity), -infinity)},
      0);
}

// Makes the call with zeros for all elements that the message leaves out.
void CallWithEvidence(Run& run, int64_t site, const std::vector<Spec>& specs, int64_t shown,
                      const int64_t* evidence) {
  std::vector<tf::Tensor> args;
  for (const Spec& spec : specs) {
    const Shape live(evidence, evidence + spec.shape.size());
    evidence += live.size();
    const Array arg = ArrayOf(args.emplace_back(NewTensor(spec.dtype, live)));
    ZeroBytes(arg.data, arg.bytes());
    const int64_t parts = IsComplex(spec.dtype) ? 2 : 1, bytes = SizeOf(spec.dtype) / parts;
    for (int64_t i = 0; i < std::min(shown, arg.size()) * parts; ++i) {
      CopyBytes(arg.as<char>() + i * bytes, evidence + i, bytes);
    }
    evidence += std::min(shown, Volume(spec.shape)) * parts;
  }
  MessageSink no_results;
  run.CallHost(site, std::vector<int64_t>(args.size(), -1).data(), ArraysOf(args), no_results);
}

}  // namespace

void DeferCheck(Context& context, XlaOp failed, XlaOp evidence, const std::string& description,
                RaiseFromEvidence raise) {
  const std::string origin = ErrorOrigin(NodeOf(context));
  const int64_t number =
      NumberCheck(description + origin, [origin, raise](Run& run, const int64_t* evidence) {
        if (const auto error = Attempt([&] { raise(run, evidence); })) {
          throw Error(error->code(), error->what(), origin);
        }
      });
  tf::XlaResource& token = TokenOf(context);
  const XlaOp with_failure =
      xla::ConcatInDim(context.builder(),
                       {xla::SliceInDim(token.value(), 0, 1, 1, 0),
                        xla::ConstantR1<int64_t>(context.builder(), {number}),
                        WithBounds(evidence, {EvidenceWords(context)})},
                       0);
  ThrowIfError(token.SetValue(xla::Select(failed & Healthy(context), with_failure, token.value())));
}

bool DeferHostCheck(Context& context, XlaOp failed) {
  const tf::NodeDef& node = NodeOf(context);
  std::vector<XlaOp> args;
  int64_t shown = 3;
  if (OpTraits::Of(StockOpOf(node))["check"] == "finite") {
    args = {~failed, NonFiniteKinds(context.Input(1))};
  } else if (tf::TryGetNodeAttr(node, kShownAttr, &shown)) {
    for (int i = 0; i < context.num_inputs(); ++i) args.push_back(context.Input(i));
  } else {
    return false;
  }

  std::vector<Spec> specs;
  std::vector<XlaOp> words;
  for (XlaOp arg : args) {
    specs.push_back({DTypeOf(arg), Bounds(arg)});
    for (int axis = 0; axis < Rank(arg); ++axis)
      words.push_back(SizesVector(context.builder(), {LiveSize(arg, axis)}));
    words.push_back(WordsOf(FirstElements(arg, std::min(shown, Volume(Bounds(arg))))));
  }
  const XlaOp evidence = xla::ConcatInDim(context.builder(), words, 0);
  if (Bounds(evidence)[0] > EvidenceWords(context)) return false;
  const int64_t site = Attr<int64_t>(node, "site");
  DeferCheck(
      context, failed, evidence, Concat(site, " ", shown, SpecsText(specs)),
      [=](Run& run, const int64_t* kept) { CallWithEvidence(run, site, specs, shown, kept); });
  return true;
}

}  // namespace txo
