#include "pipeline/check_result.h"

#include <algorithm>

#include "analysis/verify.h"
#include "graph/check.h"
#include "lowering/lowering.h"
#include "quant/target.h"
#include "runtime/session.h"
#include "support/error.h"
#include "support/text.h"

namespace onnxquant {
namespace {

bool has_unshielded_float8(const Model& model, const Finish& finish) {
  if (finish.shields) return false;
  const GraphIndex index(model);
  return std::ranges::any_of(all_nodes(model.graph), [&](const Node* node) {
    return node->is("QuantizeLinear") && is_floating(index.type(node->input(2)).element);
  });
}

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
  if (transposed != 2) log.warn("ONNX Runtime documents float8 products only for --index-transpose 2.");
  if (!unaligned.empty())
    log.warn("cuBLAS may refuse {}, whose sizes are no multiples of 16. See --exclude-nodes.",
             quoted_list(unaligned, 3));
}

void warn_of_float_ports(const Outcome& outcome, Log& log) {
  std::vector<std::string> names;
  for (const auto* infos : {&outcome.model.graph.inputs, &outcome.model.graph.outputs}) {
    for (const ValueInfo& info : *infos) {
      if (is_floating(info.type.element) && std::ranges::find(names, info.name) == names.end())
        names.push_back(info.name);
    }
  }
  if (!names.empty())
    log.warn("--integer-io: what is not quantized at the model's border stays float: {}.", quoted_list(names));
}

}  // namespace

void check_rules(const Outcome& outcome, const Finish& finish, bool source_was_valid, Log& log) {
  require_valid(outcome.model, source_was_valid, log);
  for (const std::string& violation :
       target_violations(outcome.model, traits(outcome.job.target.value_or(Target::cpu))))
    log.warn("{}", violation);
  if (finish.gemm_float8) warn_of_gemm_float8(outcome.model, *finish.gemm_float8, log);
  if (finish.integer_io) warn_of_float_ports(outcome, log);
  if (has_unshielded_float8(outcome.model, finish)) {
    log.warn(
        "ONNX Runtime's optimizer breaks float8 in the form that TensorRT wants. To load this model there, set the "
        "session option graph_optimization_level to ORT_DISABLE_ALL.");
  }
}

void measure(Outcome& outcome, const Finish& finish, const Model& reference, const Samples& samples, Log& log) {
  Result& result = outcome.result;
  if (!result.integer_ports.empty())
    with_context("the quantized model", [&] { const Session as_it_is_saved(outcome.model); });
  Model runnable = outcome.model;
  restore_ports(runnable, reference, result.integer_ports);
  if (finish.gemm_float8) {
    Editor editor(runnable);
    lower_gemm_float8(editor);
  }
  const bool as_written = finish.gemm_float8 || has_unshielded_float8(runnable, finish);
  Verification verification = verify(
      reference, runnable, samples,
      {.threads = *outcome.job.threads, .timing_threads = *outcome.job.timing_threads, .as_written = as_written}, log);
  result.outputs = std::move(verification.outputs);
  result.latency_ms = verification.latency_ms;
  result.integer_nodes = verification.integer_nodes;
}

}  // namespace onnxquant
