#include "cc/lowering/lowering.h"

#include "cc/lowering/padding/guard.h"
#include "cc/lowering/rules/rules.h"
#include "cc/lowering/token.h"

namespace txo {
namespace {

constexpr char kKernelLabel[] = "txo";

std::map<std::string, Lowering>& Lowerings() {
  static auto* lowerings = new std::map<std::string, Lowering>;
  return *lowerings;
}

tf::NodeDef Unlabelled(tf::NodeDef node) {
  node.mutable_attr()->erase("_kernel");
  return node;
}

Lower ChooseLowering(Context& context) {
  const tf::NodeDef& node = NodeOf(context);
  const Lowering* own = FindLowering(node);
  if (!own || (own->role == Role::kCompanion && !FindToken(context))) return LowerAsStock;
  if (IsOnAccelerator(node) && AcceleratorKeepsStock(node) && HasExactSizes(context))
    return LowerAsStock;
  return own->lower;
}

class LoweringKernel : public tf::XlaOpKernel {
 public:
  using XlaOpKernel::XlaOpKernel;

  void Compile(Context* context) override {
    context->SetStatus(StatusOf(Attempt([&] {
      CheckByRule(*context);
      ChooseLowering (*context)(*context);
      ThrowIfError(context->builder()->first_error());
    })));
  }

  static tf::OpKernel* Create(tf::OpKernelConstruction* construction) {
    return new LoweringKernel(construction);
  }
};

void RegisterLabelledKernels(const std::string& op) {
  static std::mutex mutex;
  static auto* registered = new std::set<std::string>;
  std::lock_guard lock(mutex);
  if (!registered->insert(op).second) return;
  for (const char* device : {"XLA_CPU_JIT", "XLA_GPU_JIT"}) {
    tf::kernel_factory::OpKernelRegistrar(
        tf::KernelDefBuilder(op.c_str()).Device(device).Label(kKernelLabel).Build(),
        "LoweringKernel", LoweringKernel::Create);
  }
}

bool HasOnlyKnownTypes(const tf::NodeDef& node) {
  const auto known = [](int type) {
    return type == tf::DT_RESOURCE || FindDType(static_cast<tf::DataType>(type));
  };
  for (const auto& [name, value] : node.attr()) {
    if (value.value_case() == tf::AttrValue::kType && !known(value.type())) return false;
    if (!absl::c_all_of(value.list().type(), known)) return false;
  }
  return true;
}

std::unique_ptr<tf::OpKernel> StockKernel(Context& context) {
  tf::FunctionLibraryRuntime* runtime = context.function_library();
  std::shared_ptr<const tf::NodeProperties> properties;
  ThrowIfError(tf::NodeProperties::CreateFromNodeDef(
      Unlabelled(NodeOf(context)), runtime->GetFunctionLibraryDefinition(), &properties));
  tf::OpKernel* created;
  ThrowIfError(runtime->CreateKernel(properties, &created));
  return std::unique_ptr<tf::OpKernel>(created);
}

}  // namespace

Register::Register(std::initializer_list<std::string> ops, Lower lower, Role role,
                   std::initializer_list<const char*> constant_inputs) {
  for (const std::string& op : ops) {
    Lowerings()[op] = {lower, role};
    RegisterLabelledKernels(op);
    if (constant_inputs.size() == 0) continue;
    // Only this registry can declare constant inputs. Its own kernel is never asked for.
    auto declaration = tf::XlaOpRegistrationBuilder::Name(op);
    declaration.Label("txo_constant_inputs");
    for (const char* input : constant_inputs) declaration.CompileTimeConstantInput(input);
    tf::XlaOpRegistrar(declaration.Build(LoweringKernel::Create));
  }
}

bool HasLowering(const std::string& op) { return Lowerings().count(op) && !KeepsStock(op); }

const Lowering* FindLowering(const tf::NodeDef& node) {
  return HasLowering(node.op()) && HasOnlyKnownTypes(node) ? &Lowerings().at(node.op()) : nullptr;
}

bool HasStockLowering(const tf::NodeDef& node) {
  tf::XlaOpRegistry::RegisterCompilationKernels();
  // TensorFlow lowers the same ops for CPUs and GPUs, and every build has the former.
  return tf::KernelDefAvailable(tf::DeviceType("XLA_CPU_JIT"), Unlabelled(node));
}

bool AcceleratorKeepsStock(const tf::NodeDef& node) {
  const Role role = FindLowering(node)->role;
  return (role == Role::kPure || role == Role::kChecked) && HasStockLowering(node);
}

void Label(tf::NodeDef& node, bool on_accelerator) {
  RegisterLabelledKernels(node.op());
  SetAttr(node, "_kernel", kKernelLabel);
  if (on_accelerator) SetAttr(node, kOnAcceleratorAttr, true);
}

const tf::NodeDef& NodeOf(const Context& context) { return context.op_kernel().def(); }

const OpTraits& TraitsOf(const Context& context) { return OpTraits::Of(NodeOf(context)); }

void LowerAsStock(Context& context) {
  if (LowerIfPadded(context) || LowerByRule(context)) return;
  StockKernel(context)->Compute(context.op_kernel_context());
  ThrowIfError(context.status());
}

// A lowering reads its operands from tensors that hold expressions, so it gets a context with
// tensors of ours.
std::vector<XlaOp> StockResults(Context& context, const std::map<int, XlaOp>& replaced,
                                bool by_rule) {
  tf::OpKernelContext* outer = context.op_kernel_context();
  std::vector<tf::TensorValue> inputs(outer->params()->inputs.begin(),
                                      outer->params()->inputs.end());
  std::vector<tf::Tensor> tensors(inputs.size());
  for (const auto& [i, value] : replaced) {
    const tf::DataType dtype = context.input_type(i);
    ThrowIfError(outer->allocate_temp(dtype, TensorShapeOf(Bounds(value)), &tensors[i]));
    tf::XlaExpression::AssignExpressionToTensor(tf::XlaExpression::XlaOp(value, dtype),
                                                &tensors[i]);
    inputs[i] = tf::TensorValue(&tensors[i]);
  }
  const auto kernel = StockKernel(context);
  tf::OpKernelContext::Params params = *outer->params();
  params.eigen_gpu_device = nullptr;  // The original owns it.
  params.op_kernel = kernel.get();
  params.inputs = inputs;
  tf::OpKernelContext inner(&params, context.num_outputs());
  Context lowering(&inner);
  if (!by_rule || !LowerByRule(lowering)) kernel->Compute(&inner);
  ThrowIfError(inner.status());
  std::vector<XlaOp> results;
  for (int i = 0; i < context.num_outputs(); ++i) {
    results.push_back(tf::XlaExpression::CastExpressionFromTensor(*inner.mutable_output(i))
                          ->AsXlaOp(context.builder()));
  }
  return results;
}

bool FoldIfConstant(Context& context) {
  constexpr int64_t kMaxElements = 4096;
  std::vector<std::string> outputs;
  for (int i = 0; i < context.num_outputs(); ++i) {
    if (!tf::DataTypeIsInteger(context.expected_output_dtype(i))) return false;
    outputs.push_back(Concat("folded:", i));
  }
  for (int i = 0; i < context.num_inputs(); ++i) {
    const xla::XlaOp input = context.Input(i);
    if (!IsStatic(input) || Volume(Bounds(input)) > kMaxElements) return false;
    if (!context.builder()->IsConstant(input).value_or(false)) return false;
  }

  tf::Graph graph(tf::OpRegistry::Global());
  tf::NodeDef definition = Unlabelled(NodeOf(context));
  definition.set_name("folded");
  definition.clear_device();
  tf::Node* node = ValueOrThrow(graph.AddNode(definition));
  for (int i = 0; i < context.num_inputs(); ++i) {
    const auto value = context.ConstantInputTensor(i);
    if (!value.ok()) return false;
    tf::NodeDef constant;
    constant.set_name(Concat("input", i));
    constant.set_op("Const");
    SetAttr(constant, "dtype", value->dtype());
    SetAttr(constant, "value", *value);
    graph.AddEdge(ValueOrThrow(graph.AddNode(constant)), 0, node, i);
  }
  tf::FixupSourceAndSinkEdges(&graph);
  std::vector<tf::Tensor> results;
  // An error is left for run time, where this node may be in a branch that is not taken.
  if (!tf::GraphRunner(tf::Env::Default()).Run(&graph, nullptr, {}, outputs, &results).ok())
    return false;
  if (absl::c_any_of(results,
                     [](auto& result) { return result.NumElements() > 4 * kMaxElements; })) {
    return false;
  }
  for (size_t i = 0; i < results.size(); ++i) context.SetConstantOutput(i, results[i]);
  return true;
}

int64_t ConstantScalar(Context& context, int input) {
  int64_t value;
  ThrowIfError(context.ConstantInputAsIntScalar(input, &value));
  return value;
}

}  // namespace txo
