#include "quant/targets/target.h"

#include <algorithm>

#include "quant/targets/target_rules.h"

namespace onnxquant {
namespace {

using Type = IntegerType;

// This row was measured on ONNX Runtime. Its Softmax kernel is left out, as 256 levels lose the small probabilities.
TargetTraits cpu() {
  using enum Precision;
  return {
      .id = Target::cpu,
      .name = "cpu",
      .defaults = {.reduce_range = true, .pad_channels = true, .float_where_faster = true},
      .precisions = {int8, int16, w8a16, w16a8, w4a8, int4, w4a16, w8a32, dynamic, fp8, fp16},
      .weight_types = {Type::uint8, Type::int8, Type::uint16, Type::int16, Type::uint4, Type::int4},
      .activation_types = {Type::uint8, Type::int8, Type::uint16, Type::int16},
      .block_sizes = {16, 32, 64, 128, 256},
      .is_local = true,
      .has_runtime_operators = true,
      .needs_fusion_barriers = true,
      .has_slow_skip_norm = true,
      .has_fast_fused_operators = true,
      .spread = Spread::between_weighted,
      .weighted = {{"Conv", Needs::input_and_output}, {"Gemm", Needs::input}, {"MatMul", Needs::input}},
      .restores_weights = true,
      .keeps_quantized = {"DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "MaxPool", "Reshape",
                          "Resize", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"},
      .integer_kernels = {"Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid"},
      .integer_biases = {"Conv", "ConvTranspose", "Gemm"},
      .rules = {sums_cannot_saturate, channels_share_a_zero_point, bias_scales_match_their_operands},
  };
}

// This row is that of the CPU, in the standard operators that other runtimes read too.
TargetTraits portable() {
  TargetTraits row = cpu();
  row.id = Target::portable;
  row.name = "portable";
  row.blocks_divide_axis = true;
  row.has_runtime_operators = false;
  row.has_fast_fused_operators = false;
  row.is_read_by_opencv = true;
  row.is_read_by_openvino = true;
  row.folds_weights = true;
  // OpenCV gets a Gemm with an int32 bias wrong. See quant/lowering/split_gemm_biases.cpp.
  row.integer_biases.erase("Gemm");
  row.known_faults = {types_suit_opencv, blocks_suit_openvino_and_opencv};
  return row;
}

// This row was measured on OpenVINO's CPU device. It applies float operators to a Conv's output within the same kernel,
// so they need no Q/DQ of their own. Its sums saturate without VNNI, as those of ONNX Runtime do.
TargetTraits openvino() {
  using enum Precision;
  return {
      .id = Target::openvino,
      .name = "openvino",
      .defaults = {.reduce_range = true},
      .precisions = {int8, int4, w8a32, fp16},
      .weight_types = {Type::int8, Type::uint4, Type::int4},
      .activation_types = {Type::uint8, Type::int8},
      .block_sizes = {16, 32, 64, 128, 256},
      .blocks_divide_axis = true,
      .needs_fusion_barriers = true,
      .is_read_by_openvino = true,
      .has_slow_hard_sigmoid = true,
      .spread = Spread::between_weighted,
      .weighted = {{"Conv", Needs::input_and_wanted_output},
                   {"ConvTranspose", Needs::input_and_wanted_output},
                   {"Gemm", Needs::input},
                   {"MatMul", Needs::input}},
      .restores_weights = true,
      .folds_weights = true,
      .keeps_quantized = {"DepthToSpace", "Flatten", "Gather", "MaxPool", "Reshape", "Resize", "Slice", "Split",
                          "Squeeze", "Transpose", "Unsqueeze"},
      .integer_kernels = {"Add", "Concat", "GlobalAveragePool"},
      .rules = {sums_cannot_saturate, kernel_weights_are_signed, operators_are_standard},
      .known_faults = {blocks_suit_openvino_and_opencv},
      .timing_advice = "--verify-provider openvino",
  };
}

// This row is that of the CPU, for the dot-product kernels of Arm64. They are made for two signed operands, and add
// their products in 32 bits. The model of the kernels' costs is for x86, so here it decides nothing by default.
TargetTraits arm() {
  TargetTraits row = cpu();
  row.id = Target::arm;
  row.name = "arm";
  row.defaults = {.signed_activations = true};
  row.is_local = false;
  row.folds_weights = true;
  row.rules = {kernel_weights_are_signed, activations_are_signed, channels_share_a_zero_point,
               bias_scales_match_their_operands};
  row.timing_advice = "ONNX Runtime on the device";
  return row;
}

// This row is that of the CPU, whose kernels WebAssembly shares. Under Node.js, transformers.js runs the native ones,
// which may saturate. WebGPU has no integer kernels, so it gets float16 and weights in blocks.
TargetTraits web() {
  using enum Precision;
  TargetTraits row = cpu();
  row.id = Target::web;
  row.name = "web";
  row.folds_weights = true;
  row.precisions = {int8, int4, w4a16, w8a32, dynamic, fp16};
  row.weight_types = {Type::uint8, Type::int8, Type::uint4, Type::int4};
  row.activation_types = {Type::uint8, Type::int8};
  row.has_fast_fused_operators = false;
  row.has_little_memory = true;
  row.rules.push_back(gpu_forms_stay_on_webgpu);
  return row;
}

// This row follows NVIDIA's guide to explicit quantization.
TargetTraits tensorrt() {
  using enum Precision;
  return {
      .id = Target::tensorrt,
      .name = "tensorrt",
      .defaults = {.signed_activations = true, .method = Method::mse},
      .precisions = {int8, int4, w4a16, fp8, fp16},
      .weight_types = {Type::int8, Type::int4},
      .activation_types = {Type::int8},
      .block_sizes = {64, 128},
      .only_symmetric = true,
      .blocks_divide_axis = true,
      .blocks_only_for_int4 = true,
      .spread = Spread::weighted_inputs,
      .weighted = {{"Conv", Needs::input},
                   {"ConvTranspose", Needs::input},
                   {"Gemm", Needs::input},
                   {"MatMul", Needs::input}},
      .any_layout = true,
      .strict_rules = {zero_points_are_zero, types_suit_tensorrt, blocks_are_whole, activations_have_one_scale,
                       scales_follow_output_channels},
      .rules = {operators_are_standard},  // The user may have a plug-in.
      .timing_advice = "trtexec --onnx=MODEL --stronglyTyped",
  };
}

// This row follows the source of ONNX Runtime's QNN provider, and what release 2.7 of it accepts on the NPU's emulator.
TargetTraits qnn() {
  using enum Precision;
  constexpr Needs both = Needs::input_and_output;
  return {
      .id = Target::qnn,
      .name = "qnn",
      .precisions = {int8, int16, w8a16, w4a8, fp16},
      .weight_types = {Type::uint8, Type::int8, Type::uint16, Type::int16, Type::int4},
      .activation_types = {Type::uint8, Type::uint16},
      .needs_fusion_barriers = true,
      .spread = Spread::everywhere,
      .weighted = {{"Conv", both}, {"ConvTranspose", both}, {"Gemm", both}, {"MatMul", both}},
      .any_layout = true,
      .unsigned_per_tensor = {"Gemm", "MatMul"},
      .symmetric_wide_operands = {"Gemm", "LayerNormalization", "MatMul"},
      // clang-format off
      .operators = {"Abs", "Add", "ArgMax", "ArgMin", "Asin", "Atan", "AveragePool", "BatchNormalization", "Ceil", "Clip",
                    "Concat", "Cos", "CumSum", "DepthToSpace", "Div", "Einsum", "Elu", "Equal", "Exp", "Expand", "Flatten",
                    "Floor", "Gather", "GatherElements", "GatherND", "Gelu", "GlobalAveragePool", "GlobalMaxPool",
                    "Greater", "GreaterOrEqual", "GridSample", "HardSigmoid", "HardSwish", "Identity",
                    "InstanceNormalization", "LRN", "LayerNormalization", "LeakyRelu", "Less", "LessOrEqual", "Log",
                    "LogSoftmax", "LpNormalization", "LpPool", "MatMul", "Max", "MaxPool", "Mean", "Min", "Mish", "Mul",
                    "Neg", "PRelu", "Pad", "Pow", "RMSNormalization", "Reciprocal", "ReduceL2", "ReduceMax", "ReduceMean",
                    "ReduceMin", "ReduceSum", "Relu", "Reshape", "Resize", "Round", "ScatterElements", "ScatterND", "Selu",
                    "Sigmoid", "Sign", "Sin", "Slice", "Softmax", "Softplus", "SpaceToDepth", "Split", "Sqrt", "Squeeze",
                    "Sub", "Sum", "Tan", "Tanh", "ThresholdedRelu", "Tile", "TopK", "Transpose", "Unsqueeze", "Where"},
      // clang-format on
      .narrow_operators = {"Einsum", "LRN"},
      .needs_whole_gelu = true,
      .needs_whole_norms = true,
      .lacks_batch_norm = true,
      .integer_biases = {"Conv", "ConvTranspose", "Gemm", "InstanceNormalization", "LayerNormalization"},
      // The provider fixes the last two. The first is for ONNX Runtime, whose Softmax overflows at a finer scale.
      .fixed_encodings = {{"Softmax", ElementType::uint8, {0x1p-8F, 0}},
                          {"Sigmoid", ElementType::uint16, {0x1p-16F, 0}, true},
                          {"Tanh", ElementType::uint16, {0x1p-15F, 32768}, true}},
      .smallest_range = smallest_qnn_range,
      .wide_weight_headroom = 4,
      .narrows_dilated_filters = true,
      .rules = {shapes_are_static, control_flow_is_absent, activations_are_unsigned, activations_have_one_scale,
                weights_suit_qnn, ranges_are_wide_enough, gates_have_fixed_scales, bias_scales_match_their_operands,
                every_operator_is_quantized, operators_are_standard},
      .timing_advice = "--verify-provider qnn, on the device",
  };
}

const std::vector<TargetTraits>& target_table() {
  static const std::vector table{portable(), cpu(), openvino(), arm(), web(), tensorrt(), qnn()};
  return table;
}

std::vector<std::string> violations_of(const Model& model, std::span<const TargetRule> rules) {
  if (rules.empty()) return {};
  const GraphIndex index(model);
  std::vector<std::string> violations;
  for (const TargetRule rule : rules) {
    if (auto violation = rule(index)) violations.push_back(std::move(*violation));
  }
  return violations;
}

}  // namespace

const TargetTraits& traits(Target target) { return *std::ranges::find(target_table(), target, &TargetTraits::id); }

EnumNames<Target> names(Target /*type*/) {
  EnumNames<Target> all;
  for (const TargetTraits& target : target_table()) all.emplace_back(target.name, target.id);
  return all;
}

std::vector<std::string> strict_violations(const Model& model, const TargetTraits& target) {
  return violations_of(model, target.strict_rules);
}

std::vector<std::string> known_faults_in(const Model& model, const TargetTraits& target) {
  return violations_of(model, target.known_faults);
}

std::vector<std::string> target_violations(const Model& model, const TargetTraits& target) {
  std::vector<TargetRule> all = target.strict_rules;
  all.insert(all.end(), target.rules.begin(), target.rules.end());
  return violations_of(model, all);
}

}  // namespace onnxquant
