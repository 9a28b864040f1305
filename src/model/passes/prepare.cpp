#include "model/passes/prepare.h"

#include <array>

#include "base/limits.h"
#include "model/graph/check.h"
#include "model/shapes/onnx_shapes.h"

namespace onnxquant {
namespace {

struct Pass {
  std::string_view name;
  bool (*run)(Editor&);
};

constexpr auto rewrites = std::to_array<Pass>({
    {"inline_constant_if", inline_constant_if},
    {"drop_identities", drop_identities},
    {"fix_range_limits", fix_range_limits},
    {"fold_pad", fold_pad},
    {"fuse_matmul_add", fuse_matmul_add},
    {"fold_gemm_scales", fold_gemm_scales},
    {"fuse_hard_sigmoid", fuse_hard_sigmoid},
    {"fold_channel_affine", fold_channel_affine},
    {"fuse_layer_norm", fuse_layer_norm},
    {"fuse_gelu", fuse_gelu},
});

// Runs every optimization pass once. Returns whether the graph changed, in which case another round may find more.
bool optimize_once(Model& model, const Preparation& steps, ConstantRunner run, std::size_t& spare_bytes, Log& log) {
  SymbolicShapes shapes;
  if (steps.symbolic_shapes) {
    shapes = infer_symbolic_shapes(model, InputSizes::independent);
    annotate(model, shapes);
  }
  bool changed = false;
  const auto note = [&](std::string_view name, bool did_something) {
    if (did_something) log.detail("pass {} changed the graph", name);
    changed |= did_something;
  };
  {
    Editor editor(model);
    // `shapes` is emptied here, since it would keep alive the weights that the passes below replace.
    note("fold_shapes", fold_shapes(editor, std::exchange(shapes, {})));
    note("fold_constants", fold_constants(editor, run, spare_bytes, log, steps.finds_more_weights));
    for (const Pass& pass : rewrites) note(pass.name, pass.run(editor));
  }
  drop_dead_nodes(model);
  return changed;
}

}  // namespace

void normalize(Model& model) {
  inline_functions(model);
  check_nesting(model.graph);
  normalize_names(model);
  sort_nodes(model);
  lift_constants(model);
}

Model normalized(Model model, const InputShapes& shapes) {
  normalize(model);
  override_inputs(model, shapes);
  return model;
}

Model prepare_for_blocks(Model model, const Preparation& steps) {
  expand_sparse_constants(model);
  raise_opset(model, base_opset);
  if (steps.optimization && steps.symbolic_shapes) share_sizes(model);
  return model;
}

Model prepare(Model model, const Preparation& steps, ConstantRunner run, Log& log) {
  const std::size_t nodes_before = all_nodes(model.graph).size();
  const std::int64_t opset_before = model.opset();
  if (steps.finds_more_weights) {
    expand_sparse_constants(model);
    widen_weights(model, ElementType::bfloat16);
  }
  widen_weights(model, ElementType::float16);
  raise_opset(model, base_opset);
  simplify_attributes(model);

  std::size_t spare_bytes = most_folded_growth + (2 * weight_bytes(model));
  // Each round removes a node or an attribute, so this ends.
  for (bool changed = steps.optimization; changed;) changed = optimize_once(model, steps, run, spare_bytes, log);
  if (steps.symbolic_shapes) annotate(model, infer_symbolic_shapes(model, InputSizes::named));
  if (steps.onnx_shapes) infer_onnx_shapes(model, log);
  check_sizes(model.graph);

  log.step("Prepared: {} nodes in opset {} became {} in opset {}", nodes_before, opset_before,
           all_nodes(model.graph).size(), model.opset());
  return model;
}

}  // namespace onnxquant
