#include "cc/ops/tensors.h"

namespace txo {

void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw Error(static_cast<Code>(status.code()), status.message());
}

absl::Status StatusOf(const std::optional<Error>& error) {
  if (!error) return absl::OkStatus();
  return absl::Status(static_cast<absl::StatusCode>(error->code()), error->what());
}

const tf::OpDef& OpDefOf(const tf::NodeDef& node) {
  const tf::OpDef* op;
  ThrowIfError(tf::OpRegistry::Global()->LookUpOpDef(node.op(), &op));
  return *op;
}

std::optional<DType> FindDType(tf::DataType type) {
#define TXO_CASE(name, element, text, tensorflow, xla) \
  if (type == tf::tensorflow) return DType::name;
  TXO_DTYPES(TXO_CASE)
#undef TXO_CASE
  return std::nullopt;
}

DType DTypeOf(tf::DataType type) {
  if (const auto dtype = FindDType(type)) return *dtype;
  throw InvalidArgument("Expected a numeric or bool tensor, not ", tf::DataTypeString(type));
}

tf::DataType DataTypeOf(DType dtype) {
#define TXO_TYPE(name, element, text, tensorflow, xla) tf::tensorflow,
  static constexpr tf::DataType kTypes[] = {TXO_DTYPES(TXO_TYPE)};
#undef TXO_TYPE
  if (!IsNumeric(dtype)) return dtype == kString ? tf::DT_STRING : tf::DT_VARIANT;
  return kTypes[static_cast<int>(dtype)];
}

Shape ShapeOf(const tf::Tensor& tensor) {
  Shape shape(tensor.dims());
  for (int axis = 0; axis < tensor.dims(); ++axis) shape[axis] = tensor.dim_size(axis);
  return shape;
}

tf::TensorShape TensorShapeOf(const Shape& shape) {
  tf::TensorShape result;
  ThrowIfError(tf::TensorShape::BuildTensorShape(shape, &result));
  return result;
}

Array ArrayOf(const tf::Tensor& tensor) {
  return {DTypeOf(tensor.dtype()), ShapeOf(tensor), tensor.data()};
}

std::vector<Array> ArraysOf(const std::vector<tf::Tensor>& tensors) {
  std::vector<Array> arrays;
  arrays.reserve(tensors.size());
  for (const tf::Tensor& tensor : tensors) arrays.push_back(ArrayOf(tensor));
  return arrays;
}

tf::Tensor NewTensor(DType dtype, const Shape& shape) {
  tf::Tensor tensor(DataTypeOf(dtype), TensorShapeOf(shape));
  if (!tensor.IsInitialized()) throw std::bad_alloc();
  return tensor;
}

tf::Tensor CopyToTensor(const Array& array) {
  tf::Tensor tensor = NewTensor(array.dtype, array.shape);
  CopyElements(array, tensor);
  return tensor;
}

Message MessageOf(std::vector<tf::Tensor> tensors) {
  struct Owner {
    std::vector<tf::Tensor> tensors;
    std::vector<std::vector<std::string_view>> strings = {};
  };
  const auto owner = std::make_shared<Owner>(Owner{std::move(tensors)});
  Message message{{}, owner};
  message.values.reserve(owner->tensors.size());
  for (const tf::Tensor& tensor : owner->tensors) {
    void* data = tensor.data();
    if (tensor.dtype() == tf::DT_STRING) {
      const auto* first = static_cast<const tf::tstring*>(data);
      data = owner->strings.emplace_back(first, first + tensor.NumElements()).data();
    }
    message.values.push_back({CarriedDTypeOf(tensor.dtype()), ShapeOf(tensor), data});
  }
  return message;
}

void CopyElements(const Array& from, tf::Tensor& to, int64_t offset) {
  if (from.dtype == kString) {
    std::copy_n(from.as<std::string_view>(), from.size(), to.flat<tf::tstring>().data() + offset);
  } else if (from.dtype == kVariant) {
    std::copy_n(from.as<tf::Variant>(), from.size(), to.flat<tf::Variant>().data() + offset);
  } else {
    CopyBytes(static_cast<char*>(to.data()) + offset * SizeOf(from.dtype), from.data, from.bytes());
  }
}

DType CarriedDTypeOf(tf::DataType type) {
  return type == tf::DT_STRING ? kString : type == tf::DT_VARIANT ? kVariant : DTypeOf(type);
}

std::vector<Spec> SpecsFromAttrs(const tf::NodeDef& node, const std::string& types,
                                 const std::string& shapes) {
  const bool single = node.attr().at(types).value_case() == tf::AttrValue::kType;
  const auto dtypes = single ? std::vector{Attr<tf::DataType>(node, types)}
                             : Attr<std::vector<tf::DataType>>(node, types);
  const auto partial = single ? std::vector{Attr<tf::PartialTensorShape>(node, shapes)}
                              : Attr<std::vector<tf::PartialTensorShape>>(node, shapes);
  if (dtypes.size() != partial.size()) {
    throw InvalidArgument(node.op(), " has ", dtypes.size(), " dtypes but ", partial.size(),
                          " shapes");
  }
  std::vector<Spec> specs;
  for (size_t i = 0; i < dtypes.size(); ++i) {
    specs.push_back({CarriedDTypeOf(dtypes[i]), {}, partial[i].unknown_rank()});
    for (int axis = 0; axis < partial[i].dims(); ++axis)
      specs[i].shape.push_back(partial[i].dim_size(axis));
  }
  return specs;
}

int64_t DeviceOrdinal(const tf::OpKernelContext* context) {
  return context->device()->parsed_name().id;
}

}  // namespace txo
