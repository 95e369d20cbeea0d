// Between TensorFlow's types and the plugin's.
#ifndef TXO_OPS_TENSORS_H_
#define TXO_OPS_TENSORS_H_

#include "cc/ops/tensorflow.h"
#include "cc/runtime/values.h"

namespace txo {

void ThrowIfError(const absl::Status& status);
absl::Status StatusOf(const std::optional<Error>& error);

template <typename T>
T ValueOrThrow(absl::StatusOr<T> value) {
  ThrowIfError(value.status());
  return *std::move(value);
}

template <typename T>
T Attr(const tf::NodeDef& node, absl::string_view name) {
  T value;
  ThrowIfError(tf::GetNodeAttr(node, name, &value));
  return value;
}

template <typename T>
void SetAttr(tf::NodeDef& node, const std::string& name, const T& value) {
  tf::SetAttrValue(value, &(*node.mutable_attr())[name]);
}

const tf::OpDef& OpDefOf(const tf::NodeDef& node);

std::optional<DType> FindDType(tf::DataType type);
DType DTypeOf(tf::DataType type);
tf::DataType DataTypeOf(DType dtype);

Shape ShapeOf(const tf::Tensor& tensor);
tf::TensorShape TensorShapeOf(const Shape& shape);
Array ArrayOf(const tf::Tensor& tensor);
std::vector<Array> ArraysOf(const std::vector<tf::Tensor>& tensors);

// An uninitialised tensor in host memory.
tf::Tensor NewTensor(DType dtype, const Shape& shape);
tf::Tensor CopyToTensor(const Array& array);

// These three also take strings and variants. The message shares the tensors' memory.
Message MessageOf(std::vector<tf::Tensor> tensors);
// Copies `from` to the elements of `to` that start at `offset`.
void CopyElements(const Array& from, tf::Tensor& to, int64_t offset = 0);
DType CarriedDTypeOf(tf::DataType type);

// The specs in a node's type and shape attributes, which are both single or both lists.
std::vector<Spec> SpecsFromAttrs(const tf::NodeDef& node, const std::string& types,
                                 const std::string& shapes);

// An op's place among devices of its type: 1 on CPU:1.
int64_t DeviceOrdinal(const tf::OpKernelContext* context);

}  // namespace txo

#endif  // TXO_OPS_TENSORS_H_
