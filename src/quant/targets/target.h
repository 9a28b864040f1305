#pragma once

#include <set>

#include "base/formatting/enum_names.h"
#include "model/graph/index.h"
#include "quant/formats/format.h"

namespace onnxquant {

// The target table says what each runtime fuses and demands. Other code reads a row's fields, and never tests its id.

/// Says which tensors of a weighted operator must be quantized, besides its weight, for it to run in integers.
enum class Needs {
  no_integer_kernel,
  input,
  input_and_wanted_output,  ///< Its output may be float, but is best quantized if that leads to another weighted node.
  input_and_output,
};

/// Says how far quantization reaches beyond the weighted nodes.
enum class Spread {
  weighted_inputs,   ///< Only their inputs and residual inputs, since the runtime finds the rest by itself.
  between_weighted,  ///< Also the operators that the runtime runs in integers on the way from one to the next.
  everywhere,        ///< Around every operator, since a float one would have to leave the device.
};

/// Says how a finished model breaks one of a runtime's rules, if it does.
using TargetRule = std::optional<std::string> (*)(const GraphIndex& index);

/// An output whose scale and zero point the runtime dictates.
struct FixedEncoding {
  std::string_view op_type;
  ElementType type = ElementType::undefined;
  Encoding encoding;
  bool overrides_symmetry = false;  ///< Whether it also applies where the user asks for symmetric activations.
};

struct TargetTraits {
  Target id = Target::cpu;
  std::string_view name;

  /// The values that options take with this target if the user does not set them.
  struct Defaults {
    bool signed_activations = false;
    bool reduce_range = false;
    bool pad_channels = false;  ///< See quant/lowering/pad_input_channels.cpp.
    bool float_where_faster = false;
    Method method = Method::minmax;
  } defaults;

  // These fields describe the formats that the target can run.
  std::set<Precision> precisions;
  std::set<IntegerType> weight_types;
  std::set<IntegerType> activation_types;
  std::set<std::size_t> block_sizes;
  bool only_symmetric = false;
  bool blocks_divide_axis = false;    ///< Whether a DequantizeLinear with a last, shorter block is refused.
  bool blocks_only_for_int4 = false;  ///< Whether int4 weights must be in blocks, and all others must not.

  /// Whether it has the kernels of the runtime that we link, so that its fusions and its speed can be measured here.
  bool is_local = false;
  bool has_runtime_operators = false;  ///< Whether results may hold ONNX Runtime's own operators.
  /// Whether ONNX Runtime's optimizer loads the model, and must be kept from fusions that would break it.
  bool needs_fusion_barriers = false;
  bool is_read_by_opencv = false;         ///< Whether the model must be kept from OpenCV's fusions too.
  bool is_read_by_openvino = false;       ///< The same for OpenVINO.
  bool has_slow_skip_norm = false;        ///< See quant/lowering/sum_residuals.cpp.
  bool has_fast_fused_operators = false;  ///< See `Lowerings::fused_operators`.
  bool has_slow_hard_sigmoid = false;     ///< See quant/lowering/spell_out_hard_sigmoid.cpp.
  bool has_little_memory = false;  ///< Whether scales stay float32, since widening them at load time makes a copy.

  Spread spread = Spread::between_weighted;
  std::map<std::string_view, Needs> weighted;
  /// Whether a weight on the left of a MatMul, or one that is no matrix, has an integer kernel too.
  bool any_layout = false;
  /// Whether weights that no integer kernel reads, such as an LSTM's, may still be stored quantized. Only then are
  /// there forms without ranges, mixes of widths, and weights that several nodes share.
  bool restores_weights = false;
  /// Whether such a weight is always a `FoldedWeight`, unless it is a MatMul's. Otherwise the format decides.
  bool folds_weights = false;
  /// Operators whose weights of 8 or 16 bits are unsigned, with one scale.
  std::set<std::string_view> unsigned_per_tensor;
  /// Operators whose constant second input must be symmetric if it has 16 bits.
  std::set<std::string_view> symmetric_wide_operands;
  /// With `Spread::everywhere`, the operators that it runs between Q/DQ nodes, and those of them that need 8 bits.
  std::set<std::string_view> operators;
  std::set<std::string_view> narrow_operators;
  bool needs_whole_gelu = false;   ///< Whether it has Gelu, but not the Erf by which older opsets spell it out.
  bool needs_whole_norms = false;  ///< See model/passes/fuse_norms.cpp.
  bool lacks_batch_norm = false;   ///< See quant/lowering/batch_norms_as_convs.cpp.
  /// Operators that it runs directly on quantized values, if input and output share a scale.
  std::set<std::string_view> keeps_quantized;
  /// Operators with an integer kernel, whose output has a scale of its own.
  std::set<std::string_view> integer_kernels;
  /// Operators whose bias is int32.
  std::set<std::string_view> integer_biases;
  std::vector<FixedEncoding> fixed_encodings;
  float smallest_range = 0;
  /// The factor by which the scales of 16-bit weights are widened, since its kernels lose precision near their limits.
  float wide_weight_headroom = 1;
  bool narrows_dilated_filters = false;  ///< Whether a dilated Conv reads only the high byte of a 16-bit weight.

  /// A model that breaks one of the first does not load there, and is an error. The second give warnings.
  std::vector<TargetRule> strict_rules;
  std::vector<TargetRule> rules;
  /// These find the patterns that one of its runtimes gets wrong, and that no form avoids. The summary names them.
  std::vector<TargetRule> known_faults;
  std::string_view timing_advice;  ///< How to time a model there, if it is not local.
};

const TargetTraits& traits(Target target);
EnumNames<Target> names(Target type);

/// Returns a sentence for each of the runtime's documented rules that a normalized model breaks.
std::vector<std::string> target_violations(const Model& model, const TargetTraits& target);
/// Does the same for its `strict_rules` alone.
std::vector<std::string> strict_violations(const Model& model, const TargetTraits& target);
/// Does the same for its `known_faults`.
std::vector<std::string> known_faults_in(const Model& model, const TargetTraits& target);

}  // namespace onnxquant
