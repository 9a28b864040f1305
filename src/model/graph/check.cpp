#include "model/graph/check.h"

#include <onnx/checker.h>
#include <onnx/defs/schema.h>

#include "base/error.h"
#include "base/formatting/text.h"
#include "model/graph/exported_form.h"
#include "model/graph/proto.h"

namespace onnxquant {
namespace {

constexpr std::string_view unchecked_domain = "onnxquant.unchecked";

// ONNX Runtime keeps one operator of its own in the standard domain, and its exporters write it there. The checker
// would stop at it. Returns whether the graph has it.
bool move_out_of_standard_domain(onnx::GraphProto& graph) {
  bool found = false;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (node.op_type() == "SimplifiedLayerNormalization" && node.domain().empty()) {
      node.set_domain(unchecked_domain);
      found = true;
    }
    for (onnx::AttributeProto& attribute : *node.mutable_attribute())
      found |= attribute.has_g() && move_out_of_standard_domain(*attribute.mutable_g());
  }
  return found;
}

}  // namespace

std::optional<std::string> catch_onnx_error(const std::function<void()>& call) {
  try {
    call();
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return split(error.what(), '\n').front();
  }
}

std::optional<std::string> find_violation(const Model& model) {
  if (model.opset() > newest_known_opset()) return std::nullopt;
  return catch_onnx_error([&] {
    const std::optional<Model> exported = exported_form(model);
    onnx::ModelProto proto = HiddenWeights().hide(exported ? *exported : model);
    // A later IR version only adds types and fields, which the checker either meets and names, or passes over.
    proto.set_ir_version(std::min<std::int64_t>(proto.ir_version(), onnx::IR_VERSION));
    if (move_out_of_standard_domain(*proto.mutable_graph())) {
      onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
      opset.set_domain(unchecked_domain);
      opset.set_version(1);
    }
    onnx::checker::check_model(proto);
  });
}

void require_valid(const Model& result, bool source_was_valid, Log& log) {
  const auto violation = find_violation(result);
  if (!violation) return;
  if (source_was_valid) fail("the result is not valid ONNX, which is a fault in onnxquant: {}", *violation);
  log.warn("The model did not pass ONNX's checker, and neither does the result: {}", *violation);
}

std::int64_t newest_known_opset() {
  return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at(onnx::ONNX_DOMAIN).second;
}

bool schema_changed(const std::string& op_type, std::int64_t from, std::int64_t to) {
  return onnx::OpSchemaRegistry::Schema(op_type, static_cast<int>(from)) !=
         onnx::OpSchemaRegistry::Schema(op_type, static_cast<int>(to));
}

std::int64_t lowest_ir_version(std::int64_t opset) {
  if (opset >= 23) return 11;
  if (opset >= 21) return 10;
  if (opset >= 19) return 9;
  return opset >= 15 ? 8 : 7;
}

}  // namespace onnxquant
