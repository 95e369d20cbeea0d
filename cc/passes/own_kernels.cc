#include "cc/passes/own_kernels.h"

#include "cc/lowering/rules/rules.h"
#include "cc/ops/stand_in.h"
#include "cc/passes/infer_shapes.h"

namespace txo {
namespace {

class KernelSwapper {
 public:
  explicit KernelSwapper(tf::FunctionDef& function)
      : function_(function), shapes_(ShapesOfValues(function)), uses_(UsesOfValues(function)) {}

  void Swap() {
    std::map<std::string, std::string> renamed;
    for (tf::NodeDef& node : TakeNodes(function_)) {
      if (node.op() == "Where" && Attr<tf::DataType>(node, "T") == tf::DT_BOOL) {
        renamed[OutputNames(node)[0]] =
            OutputNames(AddNode(function_, node.name(), "TxoWhere", {node.input(0)}))[0];
      } else if (IsReplaceableSegmentOp(node)) {
        AddSegmentOp(node);
      } else {
        tf::NodeDef& kept = *function_.add_node_def() = std::move(node);
        NameWayBack(kept, kept);
        nodes_[kept.name()] = &kept;
      }
    }
    ReplaceUses(function_, renamed);
  }

 private:
  // Row i is source[indices[i]] * weights[i]. The last two may be empty.
  struct Rows {
    std::string source, indices = "", weights = "";
    tf::DataType index_type = tf::DT_INT32;
  };

  // As compiled code does, for an error that stock XLA would not have raised.
  static void NameWayBack(tf::NodeDef& node, const tf::NodeDef& stock) {
    const OpTraits& traits = OpTraits::Of(StockOpOf(stock));
    if (traits.Has("unchecked") || (traits.Has("checks") && RulesApply(stock)))
      SetAttr(node, kErrorHintAttr, ErrorOrigin(stock, /*adds_check=*/true));
  }

  static bool IsIndexType(tf::DataType type) {
    return type == tf::DT_INT32 || type == tf::DT_INT64;
  }

  static bool IsReplaceableSegmentOp(const tf::NodeDef& node) {
    const OpTraits& traits = OpTraits::Of(node);
    return traits["segments"] == "unsorted" && !traits.Has("own") &&
           FindDType(Attr<tf::DataType>(node, "T")) &&
           IsIndexType(Attr<tf::DataType>(node, "Tindices"));
  }

  void AddSegmentOp(const tf::NodeDef& node) {
    const auto type = Attr<tf::DataType>(node, "T");
    Rows rows = shapes_.at(node.input(1)).dims() == 1 ? Find(node.input(0)) : Rows{node.input(0)};
    if (!rows.weights.empty()) Broadcast(node.name(), type, rows);
    tf::NodeDef& reduce = AddNode(function_, node.name(), "TxoSegmentReduce",
                                  {rows.source, node.input(1), node.input(2)});
    for (const std::string& more : {rows.indices, rows.weights}) {
      if (!more.empty()) reduce.add_input(more);
    }
    SetAttr(reduce, "reduction", OpTraits::Of(node)["reduction"]);
    SetAttr(reduce, "sorted", false);
    SetAttr(reduce, "has_indices", int(!rows.indices.empty()));
    SetAttr(reduce, "has_weights", int(!rows.weights.empty()));
    SetAttr(reduce, "T", type);
    SetAttr(reduce, "Tids", Attr<tf::DataType>(node, "Tindices"));
    SetAttr(reduce, "Tnumsegments", Attr<tf::DataType>(node, "Tnumsegments"));
    SetAttr(reduce, "Tindices", rows.index_type);
    if (!rows.indices.empty()) SetAttr(reduce, "_txo_stands_for_gather", true);
    NameWayBack(reduce, node);
  }

  // The node that gives the value, if it is of this op and nothing else uses the value.
  const tf::NodeDef* Sole(const std::string& value, const char* op) {
    const tf::NodeDef* node = nodes_[NodeName(value)];
    if (!node || uses_[value] != 1) return nullptr;
    return node->op() == "Identity" ? Sole(node->input(0), op) : node->op() == op ? node : nullptr;
  }

  std::optional<Rows> Gathered(const std::string& value) {
    const tf::NodeDef* gather = Sole(value, "GatherV2");
    const tf::NodeDef* axis = gather ? nodes_[NodeName(gather->input(2))] : nullptr;
    if (!axis || IntegerIn(*axis) != 0 || Attr<int>(*gather, "batch_dims") != 0 ||
        shapes_.at(gather->input(1)).dims() != 1 ||
        !IsIndexType(Attr<tf::DataType>(*gather, "Tindices")))
      return std::nullopt;
    return Rows{gather->input(0), gather->input(1), "", Attr<tf::DataType>(*gather, "Tindices")};
  }

  Rows Find(const std::string& value) {
    const tf::NodeDef* product = Sole(value, "Mul");
    for (int side = 0; product && side < 2; ++side) {
      std::optional<Rows> rows = Gathered(product->input(side));
      const tf::PartialTensorShape& weights = shapes_.at(product->input(1 - side));
      if (!rows || weights.dims() != 2 || weights.dim_size(1) != 1 ||
          shapes_.at(product->input(side)).dims() != 2)
        continue;
      rows->weights = product->input(1 - side);
      return *rows;
    }
    return Gathered(value).value_or(Rows{value});
  }

  // The product would have stretched a single index or a single weight. This copies neither
  // otherwise.
  void Broadcast(const std::string& name, tf::DataType type, Rows& rows) {
    int added = 0;
    const auto add = [&](const char* op, tf::DataType of, const std::vector<std::string>& inputs) {
      tf::NodeDef& node = AddNode(function_, Concat(name, "/weights_", ++added), op, inputs);
      SetAttr(node, "T", of);
      if (node.op() == "Squeeze") SetAttr(node, "squeeze_dims", std::vector{1});
      tf::AddDefaultsToNodeDef(OpDefOf(node), &node);
      return OutputNames(node)[0];
    };
    const std::string weights = add("Squeeze", type, {rows.weights});
    const std::string count =
        add("BroadcastArgs", tf::DT_INT32,
            {add("Shape", type, {weights}), add("Shape", rows.index_type, {rows.indices})});
    rows.indices = add("BroadcastTo", rows.index_type, {rows.indices, count});
    rows.weights = add("BroadcastTo", type, {weights, count});
  }

  tf::FunctionDef& function_;
  const ShapesByValue shapes_;
  absl::flat_hash_map<std::string, int> uses_;
  absl::flat_hash_map<std::string, const tf::NodeDef*> nodes_;
};

}  // namespace

void UseOwnKernels(Functions& flat, tf::FunctionDef& function) {
  for (const tf::NodeDef& node : function.node_def()) {
    for (tf::FunctionDef* body : BodiesOf(flat, node)) UseOwnKernels(flat, *body);
  }
  KernelSwapper(function).Swap();
}

}  // namespace txo
