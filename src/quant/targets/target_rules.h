#pragma once

#include "model/graph/index.h"

// These are the rules that targets impose on a finished model. They read only the model, never the plan that made it.
// Each returns a message if the model breaks it.

namespace onnxquant {

inline constexpr float smallest_qnn_range = 1e-4F;

using Violation = std::optional<std::string>;

Violation sums_cannot_saturate(const GraphIndex& index);
Violation channels_share_a_zero_point(const GraphIndex& index);
Violation bias_scales_match_their_operands(const GraphIndex& index);

Violation kernel_weights_are_signed(const GraphIndex& index);
Violation activations_are_signed(const GraphIndex& index);
Violation gpu_forms_stay_on_webgpu(const GraphIndex& index);

Violation types_suit_opencv(const GraphIndex& index);
Violation blocks_suit_openvino_and_opencv(const GraphIndex& index);

Violation zero_points_are_zero(const GraphIndex& index);
Violation types_suit_tensorrt(const GraphIndex& index);
Violation blocks_are_whole(const GraphIndex& index);
Violation activations_have_one_scale(const GraphIndex& index);
Violation scales_follow_output_channels(const GraphIndex& index);
Violation operators_are_standard(const GraphIndex& index);

Violation shapes_are_static(const GraphIndex& index);
Violation control_flow_is_absent(const GraphIndex& index);
Violation activations_are_unsigned(const GraphIndex& index);
Violation weights_suit_qnn(const GraphIndex& index);
Violation ranges_are_wide_enough(const GraphIndex& index);
Violation gates_have_fixed_scales(const GraphIndex& index);
Violation every_operator_is_quantized(const GraphIndex& index);

}  // namespace onnxquant
