#include "base/error.h"
#include "evaluation/verify.h"
#include "model/graph/check.h"
#include "quant/targets/target.h"

namespace onnxquant {
namespace {

void warn_of_gemm_float8(const Model& model, std::size_t transposed, Log& log) {
  // cuBLAS multiplies float8 only where rows start at multiples of 16 bytes.
  constexpr std::int64_t alignment = 16;
  const GraphIndex index(model);
  std::vector<std::string> unaligned;
  for (const Node* node : all_nodes(model.graph)) {
    const Tensor* weight = node->op_type == "GemmFloat8" ? index.constant(node->input(1)) : nullptr;
    if (weight && std::ranges::any_of(weight->shape(), [](std::int64_t size) { return size % alignment != 0; }))
      unaligned.push_back(node->name);
  }
  log.warn(
      "GemmFloat8 runs only in ONNX Runtime on CUDA. Any check here lowers it to standard operators, and is not "
      "timed.");
  if (transposed != 2) log.warn("ONNX Runtime documents float8 matrix multiplication only for --index-transpose 2.");
  if (!unaligned.empty())
    log.warn("cuBLAS may refuse {}, whose sizes are no multiples of 16. See --exclude-nodes.",
             quoted_list(unaligned, 3));
}

void warn_of_float_io(const Model& model, Log& log) {
  std::vector<std::string> names;
  for (const auto* infos : {&model.graph.inputs, &model.graph.outputs}) {
    for (const ValueInfo& info : *infos) {
      if (is_floating(info.type.element) && std::ranges::find(names, info.name) == names.end())
        names.push_back(info.name);
    }
  }
  if (!names.empty())
    log.warn("--integer-io: graph inputs and outputs that are not quantized stay float: {}.", quoted_list(names));
}

}  // namespace

bool has_unprotected_float8(const Model& model, const Lowerings& lowerings) {
  if (lowerings.fusion_barriers) return false;
  const GraphIndex index(model);
  return std::ranges::any_of(all_nodes(model.graph), [&](const Node* node) {
    return node->is("QuantizeLinear") && is_floating(index.type(node->input(2)).element);
  });
}

void check_rules(const Model& model, const Plan& plan, bool source_was_valid, Log& log) {
  const Lowerings& lowerings = plan.lowerings;
  require_valid(model, source_was_valid, log);
  if (const auto broken = strict_violations(model, traits(plan.target)); !broken.empty()) {
    fail("the result would not load on {}. {}\nLeave those nodes out with --exclude-nodes, or choose another --target.",
         traits(plan.target).name, fmt::join(broken, " "));
  }
  for (const std::string& violation : target_violations(model, traits(plan.target))) log.warn("{}", violation);
  if (lowerings.gemm_float8) warn_of_gemm_float8(model, *lowerings.gemm_float8, log);
  if (lowerings.integer_io) warn_of_float_io(model, log);
  if (has_unprotected_float8(model, lowerings)) {
    log.warn(
        "ONNX Runtime's optimizer breaks float8 in the form that TensorRT wants. To load this model there, set the "
        "session option graph_optimization_level to ORT_DISABLE_ALL.");
  }
}

}  // namespace onnxquant
