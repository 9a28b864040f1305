#include "model/passes/prepare.h"

#include <array>

#include "base/error.h"
#include "base/limits.h"
#include "model/graph/check.h"
#include "model/graph/default_inputs.h"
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
    note("fold_constants", fold_constants(editor, run, spare_bytes, log, steps.edition >= Edition::more_weights));
    for (const Pass& pass : rewrites) note(pass.name, pass.run(editor));
  }
  drop_dead_nodes(model);
  return changed;
}

}  // namespace

Edition edition_numbered(int number) {
  if (number < static_cast<int>(Edition::first) || number > static_cast<int>(Edition::latest))
    reject("its 'preparation' is {}, which this release does not know. Use a newer onnxquant.", number);
  return static_cast<Edition>(number);
}

void normalize(Model& model) {
  // Before IR 4, every initializer had to be listed as an input.
  const std::vector<ValueInfo> declared = model.ir_version < 4 ? std::vector<ValueInfo>{} : model.graph.inputs;
  inline_functions(model);
  check_nesting(model.graph);
  normalize_names(model);
  sort_nodes(model);
  lift_constants(model);
  hide_default_inputs(model, declared);
}

Model normalized(Model model, const InputShapes& shapes) {
  normalize(model);
  override_inputs(model, shapes);
  return model;
}

Model prepare_for_blocks(Model model, const Preparation& steps) {
  if (steps.edition < Edition::spelled_out) freeze_default_inputs(model);
  expand_sparse_constants(model);
  raise_opset(model, base_opset);
  if (steps.optimization && steps.symbolic_shapes) share_sizes(model);
  return model;
}

Model prepare(Model model, const Preparation& steps, ConstantRunner run, Log& log) {
  const std::size_t nodes_before = all_nodes(model.graph).size();
  const std::int64_t opset_before = model.opset();
  const bool spells_out = steps.edition >= Edition::spelled_out;
  if (!spells_out) freeze_default_inputs(model);
  if (steps.edition >= Edition::more_weights) {
    expand_sparse_constants(model);
    widen_weights(model, ElementType::bfloat16);
  }
  widen_weights(model, ElementType::float16);
  raise_opset(model, base_opset);
  if (spells_out) spell_out_operators(model);
  simplify_attributes(model);

  std::size_t spare_bytes = most_folded_growth + (2 * weight_bytes(model));
  // Each round removes a node or an attribute, so this ends.
  for (bool changed = steps.optimization; changed;) changed = optimize_once(model, steps, run, spare_bytes, log);
  if (steps.symbolic_shapes) annotate(model, infer_symbolic_shapes(model, InputSizes::named));
  if (spells_out && steps.optimization && steps.fuses_norms) fuse_norms(model);
  if (steps.onnx_shapes) infer_onnx_shapes(model, log);
  check_sizes(model.graph);

  log.step("Prepared: {} nodes in opset {} became {} in opset {}", nodes_before, opset_before,
           all_nodes(model.graph).size(), model.opset());
  return model;
}

}  // namespace onnxquant
