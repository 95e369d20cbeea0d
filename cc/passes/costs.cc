#include "cc/passes/costs.h"

#include "cc/passes/faster/kernels.h"
#include "cc/passes/infer_shapes.h"

namespace txo {
namespace {

// Measured on two x86 cores. Only their ratios matter.
constexpr double kMicrosToCompile = 25'000, kMicrosToCompileNode = 1'400;
constexpr double kMicrosToStartUncompiled = 4, kMicrosToStartKernel = 1;
constexpr double kBytesPerMicro = 10'000, kOwnBytesPerMicro = 24'000, kFusedBytesPerMicro = 64'000;
constexpr double kFlopsPerMicro = 120'000;
// What is left of each cost in compiled code.
constexpr double kLeftOfStart = 0.1, kLeftOfOthers = 0.7;
// Both ways, a product has the same kernel.
constexpr double kLeftOfProducts = 0.9;
// Times the cube of a matrix's size. Such work runs far below the speed of a product.
constexpr double kFlopsToFactorize = 10;
// For a loop whose limit is no constant.
constexpr double kTurns = 10;

bool RunsKernel(const tf::NodeDef& node) {
  return node.input_size() > 0 && node.op() != "Identity";
}

struct NodeTime {
  double uncompiled, compiled;
};

class CostWalker {
 public:
  CostWalker(Functions& flat, const std::vector<Shape>& shapes) : flat_(flat) {
    tf::FunctionDef& entry = *flat.mutable_function(0);
    for (size_t i = 0; i < shapes.size(); ++i) {
      tf::SetAttrValue(std::vector{tf::PartialTensorShape(shapes[i])},
                       &(*(*entry.mutable_arg_attr())[i].mutable_attr())[kShapesAttr]);
    }
    DropUnneededNodes(flat, entry);
    InferShapes(flat);
    Walk(entry, {}, 1);
  }

  std::vector<NodeTime> times;

 private:
  using Sizes = absl::InlinedVector<double, 4>;
  using Integers = absl::flat_hash_map<std::string, std::optional<int64_t>>;

  static double Count(const Sizes& sizes) {
    return absl::c_accumulate(sizes, 1.0, std::multiplies());
  }

  // A size that depends on data is mostly a number of rows, and like that of the largest operand.
  static Sizes Guessed(const tf::TensorShapeProto& shape, const std::vector<Sizes>& operands) {
    Sizes largest, sizes;
    for (const Sizes& operand : operands) {
      if (Count(operand) > Count(largest)) largest = operand;
    }
    if (shape.unknown_rank()) return largest;
    for (const auto& size : shape.dim()) {
      const bool has_twin = sizes.empty() || shape.dim_size() == int(largest.size());
      sizes.push_back(size.size() >= 0               ? size.size()
                      : has_twin && !largest.empty() ? largest[sizes.size()]
                                                     : 1);
    }
    return sizes;
  }

  // The product of the sizes that both operands of a product have, and its result too.
  static double Batch(const tf::NodeDef& node, const std::vector<Sizes>& operands,
                      const Sizes& result) {
    double batch = 1;
    std::string equation;
    if (tf::TryGetNodeAttr(node, "equation", &equation)) {
      const std::string labels = equation.substr(equation.find('>') + 1);
      for (size_t i = 0; labels.size() == result.size() && i < labels.size(); ++i)
        batch *= absl::c_count(equation, labels[i]) == 3 ? result[i] : 1;
      return batch;
    }
    const size_t rank = std::min({operands[0].size(), operands[1].size(), result.size()});
    for (size_t axis = 0; axis + 2 < rank; ++axis)
      batch *= std::min({operands[0][axis], operands[1][axis], result[axis]});
    return batch;
  }

  // The least constant that the loop's condition compares something with.
  static double Turns(const tf::NodeDef& loop, const tf::FunctionDef& condition,
                      const Integers& outside) {
    Integers integers;
    for (int i = 0; i < loop.input_size(); ++i) {
      if (const auto found = outside.find(NodeName(loop.input(i))); found != outside.end())
        integers[condition.signature().input_arg(i).name()] = found->second;
    }
    double turns = INFINITY;
    for (const tf::NodeDef& node : condition.node_def()) {
      integers[node.name()] = IntegerIn(node);
      const int64_t limit = node.op() == "Less" ? integers[NodeName(node.input(1))].value_or(0) : 0;
      if (limit > 0) turns = std::min<double>(turns, limit);
    }
    return std::isinf(turns) ? kTurns : turns;
  }

  static double Flops(const tf::NodeDef& node, const std::vector<Sizes>& operands,
                      const Sizes& result) {
    // For [m, k] times [k, n], the three counts multiply to (m k n) squared. A batch is in all
    // three.
    if ((OpTraits::Of(node)["padding"] == "matmul" || OpTraits::Of(node)["padding"] == "einsum") &&
        operands.size() == 2) {
      return 2 * std::sqrt(Count(operands[0]) * Count(operands[1]) * Count(result) /
                           std::max(1.0, Batch(node, operands, result)));
    }
    const std::string& rule = OpTraits::Of(node)["better"];
    if (rule == "matrices" && !operands[0].empty())
      return kFlopsToFactorize * Count(operands[0]) * operands[0].back();
    if (rule != "convolve" && rule != "convolve_input" && rule != "convolve_filter") return 0;
    const Sizes& filter = rule == "convolve_filter" ? result : operands[1];
    const Sizes& image = rule == "convolve" ? result : operands[2];
    return image.empty() ? 0 : 2 * Count(filter) * Count(image) / std::max(1.0, image.back());
  }

  void Walk(const tf::FunctionDef& function, const std::vector<Sizes>& passed, double runs) {
    absl::flat_hash_map<std::string, Sizes> values;
    for (int i = 0; i < function.signature().input_arg_size(); ++i) {
      const auto& shape = function.arg_attr().at(i).attr().at(kShapesAttr).list().shape(0);
      values[function.signature().input_arg(i).name()] =
          Guessed(shape, {i < int(passed.size()) ? passed[i] : Sizes()});
    }
    Integers integers;
    for (const tf::NodeDef& node : function.node_def()) {
      integers[node.name()] = IntegerIn(node);
      std::vector<Sizes> operands, results;
      for (const std::string& input : node.input()) operands.push_back(values[input]);
      for (const std::string& output : OutputNames(node)) {
        const auto& shape = node.attr().at(kShapesAttr).list().shape(results.size());
        results.push_back(values[output] = Guessed(shape, operands));
      }
      const std::vector<tf::FunctionDef*> bodies = BodiesOf(flat_, node);
      for (const tf::FunctionDef* body : bodies) {
        Walk(*body, {operands.begin() + IsBranch(node), operands.end()},
             IsLoop(node) ? runs * Turns(node, *bodies[1], integers) : runs / bodies.size());
      }
      if (bodies.empty() && RunsKernel(node)) Add(node, operands, results, runs);
    }
  }

  void Add(const tf::NodeDef& node, const std::vector<Sizes>& operands,
           const std::vector<Sizes>& results, double runs) {
    const OpTraits& traits = OpTraits::Of(node);
    const std::string& rule = traits["padding"];
    double read = 0, written = 0;
    for (const Sizes& operand : operands) read += Count(operand);
    for (const Sizes& result : results) written += Count(result);
    const bool picks = absl::StrContains(rule, "gather") || absl::EndsWith(rule, "slice");
    if (picks) read = written;
    if (rule == "scatter_rows") read -= Count(operands[0]);
    const bool shares_buffer = traits.Has("shape_query") || traits["effect"] == "reads" ||
                               rule == "reshape" || rule == "expand_dims" || rule == "squeeze";
    const double speed = HasFasterKernel(node) ? kOwnBytesPerMicro : kBytesPerMicro;
    const double moving = shares_buffer && !picks ? 0 : 4 * (read + written) / speed;
    const double computing =
        results.empty() ? 0 : Flops(node, operands, results[0]) / kFlopsPerMicro;
    const bool fuses = computing == 0 && !traits.Has("stays") && !traits.Has("kernel");
    const double left = fuses           ? speed / kFusedBytesPerMicro
                        : computing > 0 ? kLeftOfProducts
                                        : kLeftOfOthers;
    times.push_back({runs * kMicrosToStartKernel, runs * kMicrosToStartKernel * kLeftOfStart});
    const double work = runs * (moving + computing);
    times.push_back({work, work * left});
  }

  Functions& flat_;
};

}  // namespace

double MicrosToStart(const tf::FunctionDef& function) {
  return kMicrosToStartUncompiled +
         kMicrosToStartKernel * absl::c_count_if(function.node_def(), RunsKernel);
}

Costs EstimateCosts(Functions flat, const std::vector<Shape>& shapes,
                    const std::vector<Shape>& doubled) {
  const std::vector<NodeTime> times = CostWalker(flat, shapes).times;
  const std::vector<NodeTime> later = shapes == doubled ? times : CostWalker(flat, doubled).times;
  Costs costs{{{kMicrosToStartUncompiled}}, {}, kMicrosToCompile};
  for (size_t i = 0; i < times.size(); ++i) {
    const double growth = (later[i].uncompiled + 1e-9) / (times[i].uncompiled + 1e-9);
    const int degree = std::clamp<double>(std::round(std::log2(growth)), 0, 3);
    costs.uncompiled.terms[degree] += times[i].uncompiled;
    costs.compiled.terms[degree] += times[i].compiled;
  }
  // Each node has two entries: its start and its work.
  costs.compilation += times.size() / 2 * kMicrosToCompileNode;
  return costs;
}

}  // namespace txo
