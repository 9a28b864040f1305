#include "model/shapes/schema_inference.h"

#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>

#include "model/graph/proto.h"

namespace onnxquant {
namespace {

onnx::TypeProto to_type_proto(const SymbolicTensor& tensor, Sizes& sizes) {
  onnx::TypeProto proto;
  if (!tensor.other_type.empty() && proto.ParseFromString(tensor.other_type)) return proto;
  ValueType type{.element = tensor.element};
  if (tensor.shape) {
    std::vector<Dim>& dims = type.shape.emplace();
    for (const Expr& size : *tensor.shape) dims.push_back(sizes.to_dim(size));
  }
  write_type(type, proto);
  return proto;
}

SymbolicTensor from_type_proto(const onnx::TypeProto& proto, Sizes& sizes) {
  if (!proto.has_tensor_type()) return {.other_type = proto.SerializeAsString()};
  const ValueType type = read_type(proto);
  SymbolicTensor tensor{.element = type.element};
  if (type.shape) {
    Exprs& shape = tensor.shape.emplace();
    for (const Dim& dim : *type.shape) shape.push_back(sizes.from_dim(dim));
  }
  return tensor;
}

class BodyInferencer : public onnx::GraphInferencer {
 public:
  BodyInferencer(const Graph& body, Sizes& sizes, const BodyInference& infer)
      : body_(&body), sizes_(&sizes), infer_(&infer) {}

  std::vector<const onnx::TypeProto*> doInferencing(const std::vector<const onnx::TypeProto*>& types,
                                                    const std::vector<const onnx::TensorProto*>& /*data*/) override {
    std::vector<SymbolicTensor> inputs;
    inputs.reserve(types.size());
    for (const onnx::TypeProto* type : types)
      inputs.push_back(type ? from_type_proto(*type, *sizes_) : SymbolicTensor{});
    std::vector<const onnx::TypeProto*> outputs;
    for (const SymbolicTensor& output : (*infer_)(*body_, inputs)) {
      outputs.push_back(&outputs_.emplace_back(to_type_proto(output, *sizes_)));
    }
    return outputs;
  }

 private:
  const Graph* body_;
  Sizes* sizes_;
  const BodyInference* infer_;
  std::list<onnx::TypeProto> outputs_;
};

class NodeContext : public onnx::InferenceContext {
 public:
  NodeContext(const Node& node, std::span<const SymbolicTensor* const> inputs, Sizes& sizes, const BodyInference& infer)
      : node_(&node),
        proto_(to_proto_without_bodies(node)),
        types_(inputs.size()),
        data_(inputs.size()),
        outputs_(node.outputs.size()),
        sizes_(&sizes),
        infer_(&infer) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      if (inputs[index] == nullptr) continue;
      types_[index] = to_type_proto(*inputs[index], sizes);
      const auto& constant = inputs[index]->constant;
      if (constant && constant->data().size() < small_tensor_bytes) write_tensor(*constant, data_[index]);
    }
  }

  // An input that comes from an unknown operator takes its element type from another input with the same constraint.
  // Returns whether every input has a type now, which inference functions rely on.
  bool complete_types(const onnx::OpSchema& schema) {
    const auto constraint = [&](std::size_t index) -> const std::string& {
      return schema.inputs()[std::min(index, schema.inputs().size() - 1)].GetTypeStr();
    };
    for (std::size_t index = 0; index < types_.size(); ++index) {
      if (node_->inputs[index].empty() || getInputType(index) != nullptr) continue;
      for (std::size_t other = 0; other < types_.size() && !node_->has_body(); ++other) {
        if (types_[other].has_tensor_type() && constraint(other) == constraint(index)) {
          types_[index].mutable_tensor_type()->set_elem_type(types_[other].tensor_type().elem_type());
        }
      }
      if (getInputType(index) == nullptr) return false;
    }
    return true;
  }

  [[nodiscard]] const onnx::NodeProto& proto() const { return proto_; }

  [[nodiscard]] const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const auto found = std::ranges::find(proto_.attribute(), name, &onnx::AttributeProto::name);
    return found == proto_.attribute().end() ? nullptr : &*found;
  }
  [[nodiscard]] std::size_t getNumInputs() const override { return types_.size(); }
  [[nodiscard]] const onnx::TypeProto* getInputType(std::size_t index) const override {
    return types_.at(index).value_case() == onnx::TypeProto::VALUE_NOT_SET ? nullptr : &types_[index];
  }
  [[nodiscard]] const onnx::TensorProto* getInputData(std::size_t index) const override {
    return data_.at(index).has_data_type() ? &data_[index] : nullptr;
  }
  [[nodiscard]] const onnx::SparseTensorProto* getInputSparseData(std::size_t /*index*/) const override {
    return nullptr;
  }
  [[nodiscard]] const onnx::TensorShapeProto* getSymbolicInput(std::size_t /*index*/) const override { return nullptr; }
  [[nodiscard]] std::size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(std::size_t index) override { return &outputs_.at(index); }

  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& name) override {
    const auto found = std::ranges::find(node_->attributes, name, &Attribute::name);
    if (found == node_->attributes.end() || found->body.empty() || !*infer_) throw onnx::InferenceError("no body");
    return &bodies_.emplace_back(found->body.front(), *sizes_, *infer_);
  }

 private:
  const Node* node_;
  onnx::NodeProto proto_;
  std::vector<onnx::TypeProto> types_;
  std::vector<onnx::TensorProto> data_;
  std::vector<onnx::TypeProto> outputs_;
  Sizes* sizes_;
  const BodyInference* infer_;
  std::list<BodyInferencer> bodies_;
};

}  // namespace

std::optional<std::vector<SymbolicTensor>> infer_by_schema(const Node& node, std::int64_t opset,
                                                           std::span<const SymbolicTensor* const> inputs, Sizes& sizes,
                                                           const BodyInference& infer_body) {
  const onnx::OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(node.op_type, static_cast<int>(opset), node.is_standard() ? "" : node.domain);
  if (schema == nullptr || !schema->has_type_and_shape_inference_function()) return std::nullopt;

  NodeContext context(node, inputs, sizes, infer_body);
  try {
    schema->Verify(context.proto());
    if (!context.complete_types(*schema)) return std::nullopt;
    schema->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    // A branch that never runs may well be inconsistent. Where it matters, the runtime reports it.
    return std::nullopt;
  }
  std::vector<SymbolicTensor> outputs;
  outputs.reserve(node.outputs.size());
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    outputs.push_back(from_type_proto(*context.getOutputType(index), sizes));
  }
  return outputs;
}

SymbolicTensor declared(const ValueInfo& info, Sizes& sizes) { return from_type_proto(declared_type(info), sizes); }

}  // namespace onnxquant
