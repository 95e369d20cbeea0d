#include "cc/fusion/fused_call.h"

#include "cc/fusion/assembler.h"
#include "cc/lowering/custom_call.h"
#include "xla/hlo/ir/hlo_module.h"

namespace txo::fusion {
namespace {

bool IsMask(const HloInstruction* array) { return array->shape().element_type() == xla::PRED; }

// Outside a program, a mask is the floats 0 and 1.
xla::Shape StoredShape(const HloInstruction* array) {
  return xla::ShapeUtil::MakeShapeWithDescendingLayout(
      IsMask(array) ? xla::F32 : array->shape().element_type(), array->shape().dimensions());
}

HloInstruction* AsFloats(HloInstruction* array) {
  if (!IsMask(array)) return array;
  return array->AddInstruction(HloInstruction::CreateConvert(StoredShape(array), array));
}

class CallWriter {
 public:
  CallWriter(const Nodes& nodes, const Group& group) : nodes_(nodes), group_(group) {
    const auto is_product = [&](int member) { return nodes[member].kind == Node::Kind::kProduct; };
    const auto product = absl::c_find_if(group.members, is_product);
    if (product != group.members.end()) product_ = &nodes[*product];
    // The results are numbered after all the operands.
    if (product_) absl::c_for_each(product_->sources, [&](const Source& s) { ArrayFor(s.array); });
    if (product_ && group.members.size() == 1) return;
    std::vector<int> values;
    for (int output : group.outputs) {
      const int value = ValueOf(output);
      values.push_back(IsMask(nodes[output].result) ? program_.With(RowOp::kAnd, value, 1) : value);
    }
    int result = 0;
    for (int output : group.outputs) {
      program_.Write(values[result], PlaceForOutput(nodes[output], arrays_.size() + result));
      ++result;
    }
    program_.Finish();
  }

  FusedCall AddCall(int64_t eagerness) {
    std::vector<HloInstruction*> operands;
    std::vector<xla::Shape> operand_shapes, result_shapes;
    absl::c_transform(arrays_, std::back_inserter(operands), AsFloats);
    absl::c_transform(arrays_, std::back_inserter(operand_shapes), StoredShape);
    for (int output : group_.outputs) result_shapes.push_back(StoredShape(nodes_[output].result));
    const bool lone = result_shapes.size() == 1;
    FusedCall fused{Principal()->AddInstruction(HloInstruction::CreateCustomCall(
        lone ? result_shapes[0] : xla::ShapeUtil::MakeTupleShape(result_shapes), operands,
        target::Fused::kName, operand_shapes, Attributes(eagerness), xla::API_VERSION_TYPED_FFI))};
    fused.call->set_frontend_attributes({});
    // For profiles.
    fused.call->GetModule()->SetAndUniquifyInstrName(
        fused.call, Concat("fused_", Principal()->metadata().op_type()));
    for (int output : group_.outputs) {
      HloInstruction *old = nodes_[output].result, *result = fused.call;
      if (!lone) {
        result = result->AddInstruction(
            HloInstruction::CreateGetTupleElement(result, fused.replacements.size()));
      }
      if (IsMask(old))
        result = result->AddInstruction(HloInstruction::CreateConvert(old->shape(), result));
      fused.replacements.emplace_back(old, result);
    }
    fused.overwrites = Overwrites();
    return fused;
  }

 private:
  int ArrayFor(HloInstruction* array) {
    if (!absl::c_linear_search(arrays_, array)) arrays_.push_back(array);
    return absl::c_find(arrays_, array) - arrays_.begin();
  }

  int Read(const Source& source) {
    if (const std::optional<float> constant = ConstantOf(source.array))
      return program_.Constant(*constant);
    for (const auto& [known, value] : reads_) {
      if (known == source) return value;
    }
    int value = program_.Read(group_.space.PlaceToRead(source.view, ArrayFor(source.array)));
    if (IsMask(source.array)) value = program_.With(RowOp::kNotEqual, value, 0);
    return reads_.emplace_back(source, value).second;
  }

  int ValueOf(int member) {
    if (const auto known = values_.find(member); known != values_.end()) return known->second;
    const Node& node = nodes_[member];
    if (node.kind == Node::Kind::kProduct)
      return values_[member] = program_.Read({Place::Kind::kProduct});
    std::vector<int> operands;
    for (const Source& source : node.sources) {
      const int server = nodes_.ServerOf(node, source);
      operands.push_back(group_.members.count(server) ? ValueOf(server) : Read(source));
    }
    return values_[member] = Compute(node, operands);
  }

  int Compute(const Node& node, const std::vector<int>& operands) {
    const int x = operands[0];
    if (node.kind == Node::Kind::kColumnSum) return x;
    if (const std::optional<HloOpcode> combiner = CombinerOf(node.result)) {
      return program_.ReduceRows(combiner == HloOpcode::kAdd       ? RowOp::kAddTo
                                 : combiner == HloOpcode::kMaximum ? RowOp::kMaxTo
                                                                   : RowOp::kMinTo,
                                 x);
    }
    return AddSteps(program_, node.result, operands);
  }

  Place PlaceForOutput(const Node& node, int64_t array) const {
    const auto kind = node.kind == Node::Kind::kColumnSum      ? Place::Kind::kColumnSums
                      : node.kind == Node::Kind::kRowReduction ? Place::Kind::kRowNumbers
                                                               : Place::Kind::kElements;
    return group_.space.PlaceToWrite(kind, array);
  }

  // A result may overwrite an array that is read only at the same position, and before it.
  std::vector<std::pair<int, int>> Overwrites() const {
    std::vector<int> views(arrays_.size());
    for (const auto& [source, value] : reads_)
      views[absl::c_find(arrays_, source.array) - arrays_.begin()] += source.IsWhole() ? 1 : 2;
    for (int i = 0; product_ && i < 2; ++i)
      views[absl::c_find(arrays_, product_->sources[i].array) - arrays_.begin()] += 2;
    std::map<int, size_t> last_reads;
    const auto array_at = [&](int64_t place) {
      const auto& [kind, rows] = program_.places[place];
      return kind == Place::Kind::kElements ? rows.array : -1;
    };
    for (size_t i = 0; i < program_.steps.size(); ++i) {
      const auto [op, a, b] = program_.steps[i];
      if (op == RowOp::kLoad || (op >= RowOp::kAdd && op <= RowOp::kSelect))
        last_reads[array_at(a)] = i;
      if (op == RowOp::kSelect) last_reads[array_at(b)] = i;
    }
    last_reads.erase(-1);
    std::vector<std::pair<int, int>> pairs;
    for (size_t i = 0; i < program_.steps.size(); ++i) {
      if (program_.steps[i].op != RowOp::kStore) continue;
      for (const auto& [array, last] : last_reads) {
        if (views[array] == 1 && last < i)
          pairs.emplace_back(array_at(program_.steps[i].a) - arrays_.size(), array);
      }
    }
    return pairs;
  }

  // The instruction that the call is named after.
  HloInstruction* Principal() const {
    if (product_) return product_->result;
    const auto rank = [&](int member) {
      return std::pair(nodes_[member].kind == Node::Kind::kRowReduction ||
                           nodes_[member].kind == Node::Kind::kColumnSum,
                       StepOf(nodes_[member].result) >= RowOp::kExp);
    };
    return nodes_[*absl::c_max_element(group_.members,
                                       [&](int a, int b) { return rank(a) < rank(b); })]
        .result;
  }

  std::string Attributes(int64_t eagerness) {
    const RowSpace rows = group_.space.ToRowSpace(program_.element_cost);
    target::Fused fused{{},
                        FieldsOf(&rows),
                        FieldsOf(program_.steps.data(), program_.steps.size()),
                        FieldsOf(program_.places.data(), program_.places.size()),
                        eagerness};
    StridedProduct product;
    if (product_) {
      const auto [count, height, width, depth] = product_->product;
      const Source &left = product_->sources[0], &right = product_->sources[1];
      product = {count,
                 height,
                 width,
                 depth,
                 product_->right_in_panels,
                 *MatricesOf(left.view, height, depth, ArrayFor(left.array)),
                 *MatricesOf(right.view, depth, width, ArrayFor(right.array)),
                 *MatricesOf(product_->product_out, height, width, arrays_.size())};
      fused.product = FieldsOf(&product);
    }
    CustomCall call(fused, {});
    const xla::OpMetadata& origin = Principal()->metadata();
    call.Explain(origin.op_name(), origin.op_type(),
                 product_
                     ? "the plugin's kernel: it is faster for products, with the ops after them"
                     : "a row program: it passes over memory once for the ops around it too");
    return call.AttributeText();
  }

  const Nodes& nodes_;
  const Group& group_;
  const Node* product_ = nullptr;
  Assembler program_;
  std::vector<HloInstruction*> arrays_;
  std::vector<std::pair<Source, int>> reads_;
  std::map<int, int> values_;
};

}  // namespace

int AddSteps(Assembler& program, const HloInstruction* instruction,
             const std::vector<int>& operands) {
  const int x = operands[0];
  switch (instruction->opcode()) {
    case HloOpcode::kNot:
      return program.With(RowOp::kEqual, x, 0);
    case HloOpcode::kConvert:
      return IsMask(instruction) ? program.With(RowOp::kNotEqual, x, 0)
                                 : program.With(RowOp::kAnd, x, 1);
    case HloOpcode::kNegate:
      return program.With(RowOp::kMultiply, x, -1);
    case HloOpcode::kAbs:
      return program.With(RowOp::kAnd, x, __builtin_bit_cast(float, INT32_MAX));
    case HloOpcode::kRsqrt:
      return program.With(RowOp::kDivideInto, program.Apply(RowOp::kSqrt, {x}), 1);
    case HloOpcode::kClamp:
      return program.Apply(RowOp::kMin,
                           {program.Apply(RowOp::kMax, {operands[1], x}), operands[2]});
    case HloOpcode::kPower: {
      const int square = program.Apply(RowOp::kMultiply, {x, x});
      const bool is_cube = ConstantOf(instruction->operand(1)) == 3;
      return is_cube ? program.Apply(RowOp::kMultiply, {square, x}) : square;
    }
    default:
      return program.Apply(*StepOf(instruction), operands);
  }
}

FusedCall AddCall(const Nodes& nodes, const Group& group, int64_t eagerness) {
  return CallWriter(nodes, group).AddCall(eagerness);
}

}  // namespace txo::fusion
