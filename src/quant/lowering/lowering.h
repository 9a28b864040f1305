#pragma once

#include "model/graph/editor.h"
#include "quant/plan/plan.h"

// These passes rewrite a model that has its Q/DQ nodes into the forms that runtimes need. Each has its own file, which
// opens with the graph before and after. They may leave dead nodes.

namespace onnxquant {

/// `is_for_cpu` says that the pools that hang over the edge must be protected too.
void protect_float_nodes(Editor& editor, bool is_for_cpu);
void protect_outer_weights(Editor& editor);
void protect_float8(Editor& editor);
void keep_matmuls_fusable(Editor& editor);
void pad_input_channels(Editor& editor);
void batch_norms_as_convs(Editor& editor);
void fit_newer_opset(Model& model);
void split_blocked_gemms(Editor& editor);
void quantize_inputs_at_run_time(Editor& editor);
/// `is_signed` says whether the rows are rounded to int8, or else to uint8.
void scale_rows(Editor& editor, std::span<const std::string> layers, bool is_signed);
void spell_out_hard_sigmoid(Editor& editor);

// These give a transformer the forms that are the fastest in ONNX Runtime on a CPU.
void sum_residuals(Editor& editor);
void fuse_attention(Editor& editor);
void use_gelu_operators(Editor& editor);
void add_biases_in_kernels(Editor& editor);
void compute_one_row(Editor& editor);
/// Undoes `compute_one_row`, so that the tensors can be compared with those of the float model.
void compute_all_rows(Editor& editor);

// These do the same for the float parts of a convolutional net.
void spell_out_prelu(Editor& editor);
void spell_out_channel_softmax(Editor& editor);
void fill_conv_lanes(Editor& editor);
void split_pixel_shuffle(Editor& editor);
inline void use_fast_float_forms(Editor& editor) {
  spell_out_prelu(editor);
  spell_out_channel_softmax(editor);
  fill_conv_lanes(editor);
  split_pixel_shuffle(editor);
  compute_one_row(editor);
}

// These keep OpenCV and OpenVINO from rewrites that they get wrong.
void split_gemm_biases(Editor& editor);
void protect_from_opencv(Model& model);
void protect_maxima(Editor& editor);
void cast_weights_twice(Model& model);

void store_once(Model& model);
void fold_from_int8(Model& model);
/// Returns the number of nodes whose weights it has turned into integers.
std::size_t store_trained_weights(Editor& editor);
/// `type` is float16 or bfloat16.
void narrow_constants(Model& model, ElementType type);
/// Stores these float32 constants as float16, even if that rounds them.
void halve_constants(Model& model, std::span<const std::string> names);
void spell_out_block_lookups(Model& model);

void use_int8_cache(Model& model, const CacheScales& scales);
/// Gives a model with an int8 cache the cache inputs and outputs of `reference` again, so that both take the same
/// feeds.
void restore_float_cache(Model& model, const Model& reference);

/// Bit 0 of `transposed` says that the first operand is given transposed, and bit 1 the second.
void use_gemm_float8(Editor& editor, std::size_t transposed);
/// Undoes `use_gemm_float8`, for runtimes that lack the GemmFloat8 operator.
void lower_gemm_float8(Editor& editor);

std::vector<IntegerIo> use_integer_io(Model& model);
/// Returns the integer graph inputs and outputs that the metadata of a saved model describes.
std::vector<IntegerIo> stored_integer_io(const Model& model);
/// Gives the inputs and outputs of `model` the types of `reference` again, through Q/DQ or Cast nodes.
void restore_io_types(Model& model, const Model& reference, const std::vector<IntegerIo>& io_tensors);

void compute_in_float16(Model& model, const Float16Plan& plan);
void store_in_float16(Model& model, const Float16Plan& plan);

}  // namespace onnxquant
