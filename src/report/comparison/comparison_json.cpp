#include "report/comparison/views.h"

namespace onnxquant {
namespace {

Json accuracy_json(const std::string& name, const Difference& error) {
  return {{"name", name},
          {"sqnr_db", to_json(error.accuracy(name).sqnr_db)},
          {"cosine", error.is_floating() ? Json(error.cosine()) : Json()}};
}

}  // namespace

Json comparison_json(const Comparison& comparison) {
  Json json{{"samples", comparison.samples},
            {"tensor_samples", comparison.tensor_samples},
            {"outputs", Json::array()},
            {"fusion_differs", comparison.fusion_differs || !comparison.fused_failure.empty()},
            {"top1", nullptr},
            {"final_output_db", to_json(comparison.final_db)},
            {"kl", comparison.goes_by_kl ? Json(kl_of(*comparison.final_db)) : Json()},
            {"sensitive_nodes", Json::array()},
            {"exclude_nodes", comparison.suggestion.nodes},
            {"nodes", Json::array()},
            {"tensors", Json::array()},
            {"weights", Json::array()}};
  for (const Comparison::Output& output : comparison.outputs) {
    Json& entry = json["outputs"].emplace_back(accuracy_json(output.name, output.fused));
    entry["agreement"] = to_json(output.fused.accuracy("").agreement);
    entry["as_written_sqnr_db"] = to_json(output.as_written.accuracy("").sqnr_db);
  }
  if (const auto& top1 = comparison.top1) {
    json["top1"] = {{"labels", top1->labelled},
                    {"float", top1->reference()},
                    {"quantized", top1->quantized()},
                    {"agreement", top1->agreement()}};
  }
  for (const Comparison::Suspect& node : comparison.nodes) {
    json["sensitive_nodes"].push_back(node.name);
    json["nodes"].push_back({{"name", node.name},
                             {"op_type", node.op_type},
                             {"effect_db", node.effect_db},
                             {"effect_kl", comparison.goes_by_kl ? Json(kl_of(node.effect_db)) : Json()},
                             {"own_db", node.own_db},
                             {"fused_own_db", to_json(node.fused_own_db)},
                             {"inherited_db", node.inherited_db}});
  }
  for (const Comparison::Activation& tensor : comparison.tensors) {
    json["tensors"]
        .emplace_back(accuracy_json(tensor.name, tensor.error))
        .update({{"node", tensor.node},
                 {"clipped_share", tensor.clipped_share()},
                 {"range", tensor.range ? Json{tensor.range->low, tensor.range->high} : Json()}});
  }
  for (const Comparison::Weight& weight : comparison.weights)
    json["weights"].emplace_back(accuracy_json(weight.name, weight.error))["node"] = weight.node;
  return json;
}

}  // namespace onnxquant
