#pragma once

#include "base/log.h"
#include "model/graph/editor.h"
#include "model/shapes/symbolic_shapes.h"

// Rewrites of the float model. Each has its own file, which starts with the graph before and after. None changes what
// the model computes, and a tensor that keeps its name keeps its values. Those that return a bool report whether they
// changed anything, and expect a normalized model of opset 13 or later.
namespace onnxquant {

// Normalization passes, which establish the form that all later stages rely on.
void inline_functions(Model& model);
void normalize_names(Model& model);
void sort_nodes(Model& model);
void lift_constants(Model& model);
void expand_sparse_constants(Model& model);
/// `type` is float16 or bfloat16.
void widen_weights(Model& model, ElementType type);
void raise_opset(Model& model, std::int64_t version);
void spell_out_operators(Model& model);
void simplify_attributes(Model& model);

/// Makes all that is float16 or bfloat16 float32, the inputs and outputs too. CPUs have few kernels for those types.
Model in_float32(Model model);
/// Returns the form that the CPU can run, or nullopt if the model has that already. It is never saved.
std::optional<Model> with_separate_attention_norms(const Model& model);

/// Runs a model that has no inputs. The passes must not depend on the runtime layer, so their caller supplies this.
using ConstantRunner = std::vector<Tensor> (*)(const Model& model);

// Optimization passes.
bool fold_shapes(Editor& editor, const SymbolicShapes& shapes);
/// Subtracts the growth of the constants from `spare_bytes`. A node that needs more than is left is not folded.
/// With `merges_weights`, a result may be as large as a constant that it is then combined with.
bool fold_constants(Editor& editor, ConstantRunner run, std::size_t& spare_bytes, Log& log, bool merges_weights = true);
bool inline_constant_if(Editor& editor);
bool drop_identities(Editor& editor);
bool fix_range_limits(Editor& editor);
bool fold_pad(Editor& editor);
bool fold_gemm_scales(Editor& editor);
bool fuse_matmul_add(Editor& editor);
bool fold_channel_affine(Editor& editor);
bool fuse_layer_norm(Editor& editor);
inline constexpr std::int64_t layer_norm_opset = 17;
/// It raises the opset as far as the norms that it finds need, and so runs only for a target that needs them whole.
void fuse_norms(Model& model);
bool fuse_gelu(Editor& editor);
inline constexpr std::int64_t gelu_opset = 20;
/// Returns the nodes that `fuse_gelu` would join in that opset. The last of each group writes the result.
std::vector<std::vector<const Node*>> find_gelus(const GraphIndex& index);
bool fuse_hard_sigmoid(Editor& editor);
/// It is no part of `prepare`, since it removes tensors that stored plans may name.
void share_sizes(Model& model);
void drop_dead_nodes(Model& model);

}  // namespace onnxquant
