#include "model/shapes/element_types.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <set>

#include "model/shapes/symbolic_shapes.h"

namespace onnxquant {
namespace {

using Parameter = onnx::OpSchema::FormalParameter;

const onnx::OpSchema* schema_of(const Node& node, std::int64_t opset) {
  if (!node.is_standard() || node.has_body()) return nullptr;
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type, static_cast<int>(opset));
  return schema && (node.inputs.empty() || !schema->inputs().empty()) && !schema->outputs().empty() ? schema : nullptr;
}

// The last parameter of a schema may be variadic, and then stands for all further indices.
const Parameter& parameter(const std::vector<Parameter>& parameters, std::size_t index) {
  return parameters[std::min(index, parameters.size() - 1)];
}

// The schemas of these operators allow float16, but ONNX Runtime on a CPU then fails, or gives wrong numbers.
bool breaks_in_float16(const Node& node) {
  return node.is("Attention") || node.is("MeanVarianceNormalization") ||
         (node.op_type.starts_with("Scatter") && node.text("reduction", "none") != "none");
}

bool admits_float16(const Parameter& formal) {
  return std::ranges::any_of(formal.GetTypes(), [](const std::string* type) { return *type == "tensor(float16)"; });
}

}  // namespace

ElementTypes::ElementTypes(const Model& model) {
  for (const auto& [name, tensor] : infer_symbolic_shapes(model, InputSizes::named)) {
    if (tensor.element != ElementType::undefined) types_[name] = tensor.element;
  }
  std::vector<const Node*> nodes = all_nodes(model.graph);
  for (bool changed = true; changed; std::ranges::reverse(nodes)) {
    changed = false;
    for (const Node* node : nodes) changed |= unify(*node, model.opset());
  }
}

ElementType ElementTypes::operator[](const std::string& tensor) const {
  const auto found = types_.find(tensor);
  return found == types_.end() ? ElementType::undefined : found->second;
}

// Gives all tensors that share a type variable in the node's schema the same type. Returns whether any type is new.
bool ElementTypes::unify(const Node& node, std::int64_t opset) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  if (schema == nullptr) return false;
  std::multimap<std::string, const std::string*> unknown;
  std::map<std::string, ElementType> known;
  const auto sort_in = [&](const std::vector<std::string>& names, const std::vector<Parameter>& parameters) {
    for (std::size_t at = 0; at < names.size(); ++at) {
      const Parameter& formal = parameter(parameters, at);
      if (names[at].empty() || !formal.GetIsHomogeneous()) continue;
      if (types_.contains(names[at])) {
        known[formal.GetTypeStr()] = types_[names[at]];
      } else {
        unknown.emplace(formal.GetTypeStr(), &names[at]);
      }
    }
  };
  sort_in(node.inputs, schema->inputs());
  sort_in(node.outputs, schema->outputs());
  bool changed = false;
  for (const auto& [variable, name] : unknown) {
    if (known.contains(variable)) changed |= types_.try_emplace(*name, known[variable]).second;
  }
  return changed;
}

std::optional<HalfSignature> half_signature(const Node& node, std::int64_t opset, const ElementTypes& types) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  const auto is_unknown = [&](const std::string& name) {
    return !name.empty() && types[name] == ElementType::undefined;
  };
  if (!schema || breaks_in_float16(node) || std::ranges::any_of(node.inputs, is_unknown) ||
      std::ranges::any_of(node.outputs, is_unknown))
    return std::nullopt;

  HalfSignature signature;
  std::set<std::string> variables;
  for (std::size_t at = 0; at < node.inputs.size(); ++at) {
    const Parameter& formal = parameter(schema->inputs(), at);
    const bool is_region = node.is("Resize") && at > 0;
    signature.inputs.push_back(types.is_float32(node.inputs[at]) && admits_float16(formal) && !is_region);
    if (signature.inputs.back()) variables.insert(formal.GetTypeStr());
  }
  const bool sets_own_type = node.is("Cast") || node.is("DequantizeLinear");
  for (std::size_t at = 0; at < node.outputs.size(); ++at) {
    const Parameter& formal = parameter(schema->outputs(), at);
    const bool is_float = types.is_float32(node.outputs[at]);
    signature.outputs.push_back(is_float && admits_float16(formal) &&
                                (sets_own_type || variables.contains(formal.GetTypeStr())));
    // Such an output may follow an input's type by a rule outside the schema. LayerNormalization's statistics do not.
    if (is_float && !signature.outputs.back() && (at == 0 || !node.is("LayerNormalization"))) return std::nullopt;
  }
  if (variables.empty() && std::ranges::count(signature.outputs, true) == 0) return std::nullopt;
  return signature;
}

}  // namespace onnxquant
