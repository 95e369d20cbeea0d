#include "cc/passes/faster/products.h"

#include "cc/fusion/products.h"

namespace txo {
namespace {

// The axes of the left operand, the right operand and the result, as in an einsum: "...ij".
using Subscripts = std::array<std::string, 3>;
enum Party { kLeft, kRight, kOut };

Subscripts SubscriptsOf(const tf::NodeDef& node) {
  std::string equation;
  if (tf::TryGetNodeAttr(node, "equation", &equation)) {
    const std::vector<std::string> parts = absl::StrSplit(equation, absl::ByAnyChar(",-"));
    return {parts.at(0), parts.at(1), parts.at(2).substr(1)};
  }
  const bool batched = node.attr().contains("adj_x");
  const std::string batch = batched ? "..." : "";
  return {batch + (Attr<bool>(node, batched ? "adj_x" : "transpose_a") ? "ji" : "ij"),
          batch + (Attr<bool>(node, batched ? "adj_y" : "transpose_b") ? "kj" : "jk"),
          batch + "ik"};
}

// A label for each axis. Those of an ellipsis count down to 1, so that they align from the right.
std::optional<std::string> LabelsOf(std::string subscript, int rank) {
  if (const size_t dots = subscript.find("..."); dots != std::string::npos) {
    subscript.erase(dots, 3);
    for (int label = 1; int(subscript.size()) < rank; ++label) subscript.insert(dots, 1, label);
  }
  const std::set<char> distinct(subscript.begin(), subscript.end());
  const bool fits = int(subscript.size()) == rank && distinct.size() == subscript.size();
  return fits ? std::optional(subscript) : std::nullopt;
}

class Contraction {
 public:
  // Returns false for what is no plain product, such as a diagonal, or for sizes that do not fit.
  bool Read(const Subscripts& subscripts, const std::vector<Array>& operands) {
    constexpr int kMostRank = 8;
    int broadcast_rank = 0;
    for (int party : {kLeft, kRight}) {
      const Shape& shape = operands[party].shape;
      const auto labels = LabelsOf(subscripts[party], shape.size());
      if (!labels || shape.size() > kMostRank || Volume(shape) == 0) return false;
      for (size_t i = 0; i < shape.size(); ++i) {
        const char label = (*labels)[i];
        Axis& axis = axes_.try_emplace(label, Axis{shape[i]}).first->second;
        const bool stretches = label <= kMostRank && (axis.size == 1 || shape[i] == 1);
        if (axis.size != shape[i] && !stretches) return false;
        if (label <= kMostRank) broadcast_rank = std::max<int>(broadcast_rank, label);
        axis.size = std::max(axis.size, shape[i]);
        axis.strides[party] = shape[i] == 1 ? 0 : Volume(shape, i + 1);
      }
      if (party == kLeft) summed_ = *labels;
    }
    const int named = absl::c_count_if(subscripts[kOut], [](char c) { return c != '.'; });
    const auto labels = LabelsOf(subscripts[kOut], named + broadcast_rank);
    if (!labels) return false;
    for (char label : *labels) {
      if (!axes_.count(label)) return false;
      result.push_back(axes_[label].size);
      if (result.back() > 1) kept_ += label;
    }
    for (size_t i = 0; i < result.size(); ++i)
      axes_[(*labels)[i]].strides[kOut] = Volume(result, i + 1);
    summed_ = Those(summed_, [](const Axis& axis) { return axis.size > 1 && !axis.strides[kOut]; });
    return !kept_.empty() && absl::c_all_of(axes_, [](const auto& entry) {
      const auto& [size, strides] = entry.second;
      return size == 1 || strides[kOut] || (strides[kLeft] && strides[kRight]);
    });
  }

  // The result's last axis has to be one of the kernel's columns, so the operands may swap.
  std::optional<StridedProduct> Plan() const {
    const int right = axes_.at(kept_.back()).strides[kLeft] ? kLeft : kRight, left = 1 - right;
    const std::string all_rows = Those(kept_, [&](const Axis& a) { return !a.strides[right]; });
    const std::string all_columns = Those(kept_, [&](const Axis& a) { return !a.strides[left]; });
    // An axis that does not join up with the others in memory becomes part of the batch.
    for (size_t skipped_columns = 0; skipped_columns < all_columns.size(); ++skipped_columns) {
      for (size_t skipped_rows = 0; skipped_rows < all_rows.size(); ++skipped_rows) {
        const auto product = PlanWith(left, right, all_rows.substr(skipped_rows),
                                      all_columns.substr(skipped_columns));
        if (product) return product;
      }
    }
    return std::nullopt;
  }

  Shape result;

 private:
  struct Axis {
    int64_t size;
    int64_t strides[3] = {};  // For each party. With 0, it lacks the axis.
  };

  template <typename Test>
  std::string Those(const std::string& labels, const Test& test) const {
    std::string found;
    absl::c_copy_if(labels, std::back_inserter(found), [&](char c) { return test(axes_.at(c)); });
    return found;
  }

  int64_t SizeOf(const std::string& labels) const {
    int64_t size = 1;
    for (char label : labels) size *= axes_.at(label).size;
    return size;
  }

  std::optional<StridedProduct> PlanWith(int left, int right, const std::string& rows,
                                         const std::string& columns) const {
    std::string batch;
    absl::c_copy_if(kept_, std::back_inserter(batch),
                    [&](char label) { return !absl::StrContains(rows + columns, label); });
    const fusion::ProductSizes sizes{SizeOf(batch), SizeOf(rows), SizeOf(columns), SizeOf(summed_)};
    if (!fusion::IsWorthKernel(sizes)) return std::nullopt;
    const auto matrices = [&](int party, const std::string& down, const std::string& across) {
      fusion::View view;
      for (char label : batch + down + across)
        view.Append({axes_.at(label).size, axes_.at(label).strides[party]});
      return fusion::MatricesOf(view, SizeOf(down), SizeOf(across), party);
    };
    const auto a = matrices(left, rows, summed_), b = matrices(right, summed_, columns),
               out = matrices(kOut, rows, columns);
    if (!a || !b || !out || out->column_step != 1) return std::nullopt;
    return StridedProduct{sizes.count, sizes.rows, sizes.columns, sizes.depth, false, *a, *b, *out};
  }

  std::map<char, Axis> axes_;
  std::string kept_, summed_;  // Without axes of size 1.
};

}  // namespace

FasterKernel ProductKernelFor(const tf::NodeDef& node) {
  const std::string& rule = OpTraits::Of(node)["padding"];
  if (rule != "matmul" && !(rule == "einsum" && Attr<int>(node, "N") == 2)) return nullptr;
  if (!HasOnly(node, tf::DT_FLOAT) && !HasOnly(node, tf::DT_DOUBLE)) return nullptr;
  return [subscripts = SubscriptsOf(node)](OpCall& call) {
    const std::vector<Array> operands = call.Inputs(0);
    Contraction contraction;
    const auto product = contraction.Read(subscripts, operands) ? contraction.Plan() : std::nullopt;
    if (!product) return false;
    void* const arrays[] = {operands[kLeft].data, operands[kRight].data,
                            call.Output(0, contraction.result).data};
    MultiplyStrided(*product, operands[kLeft].dtype, arrays, kEagernessOfKernels, call);
    return true;
  };
}

}  // namespace txo
