#include "quant/targets/target_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/formatting/text.h"
#include "model/ops/lineage.h"
#include "model/ops/operators.h"
#include "model/ops/quantizes.h"
#include "model/shapes/element_types.h"
#include "model/tensor/convert.h"
#include "quant/formats/weight_pairs.h"

namespace onnxquant {
namespace {

using enum ElementType;

// The parameters of a QuantizeLinear or DequantizeLinear node.
struct Parameters {
  const Tensor* constant = nullptr;  // The node's constant input, or null for an activation.
  ElementType type = uint8;
  std::vector<float> scales;
  std::vector<double> zero_points;
  std::int64_t axis = 1;
  std::int64_t block_size = 0;
};

std::optional<Parameters> parameters_of(const GraphIndex& index, const Node* node) {
  if (!node || (!node->is("QuantizeLinear") && !node->is("DequantizeLinear")) || !index.constant(node->input(1)))
    return std::nullopt;
  Parameters found{.constant = index.constant(node->input(0)),
                   .scales = to_floats(*index.constant(node->input(1))),
                   .zero_points = {0},
                   .axis = node->integer("axis", 1),
                   .block_size = node->integer("block_size", 0)};
  if (const Tensor* zero_point = index.constant(node->input(2))) {
    found.type = zero_point->type();
    found.zero_points = to_doubles(*zero_point);
  } else if (found.constant && node->is("DequantizeLinear")) {
    found.type = found.constant->type();
  }
  return found.scales.empty() || found.zero_points.empty() ? std::nullopt : std::optional(found);
}

std::optional<Parameters> input_parameters(const GraphIndex& index, const Node& node, std::size_t input) {
  return parameters_of(index, index.producer(node.input(input), "DequantizeLinear"));
}

// Returns the text `rule` followed by the nodes for which `breaks` holds, or nothing if there are none.
template <typename Breaks>
Violation nodes_that(const GraphIndex& index, std::string_view rule, const Breaks& breaks) {
  std::vector<std::string> names;
  for (const Node* node : all_nodes(index.model().graph)) {
    if (breaks(*node)) names.push_back(node->name);
  }
  if (names.empty()) return std::nullopt;
  return fmt::format("{} This concerns {}: {}.", rule, counted(names.size(), "node"), quoted_list(names, 2));
}

template <typename Breaks>
Violation quantizers_that(const GraphIndex& index, std::string_view rule, const Breaks& breaks) {
  return nodes_that(index, rule, [&](const Node& node) {
    const auto parameters = parameters_of(index, &node);
    return parameters && breaks(*parameters);
  });
}

// Returns the stored weight of a node that multiplies 8-bit integers, or null for any other node.
const Tensor* kernel_weight(const GraphIndex& index, const Node& node) {
  if (node.is("MatMulInteger") || node.op_type == "MatMulIntegerToFloat") return index.constant(node.input(1));
  const Node* dequantizer = index.producer(node.input(1), "DequantizeLinear");
  const auto input = role_of(node) == Role::weighted ? input_parameters(index, node, 0) : std::nullopt;
  return dequantizer && input && traits(input->type).bits <= 8 ? index.constant(dequantizer->input(0)) : nullptr;
}

bool has_short_block(const Parameters& found) {
  return found.constant && found.block_size > 0 &&
         found.constant->size() != found.scales.size() * static_cast<std::size_t>(found.block_size);
}

}  // namespace

Violation sums_cannot_saturate(const GraphIndex& index) {
  constexpr std::string_view rule =
      "Full-range int8 weights saturate on x86 CPUs without VNNI. If the model may run on one, add --reduce-range.";
  return nodes_that(index, rule, [&](const Node& node) {
    const Tensor* weight = kernel_weight(index, node);
    return weight && weight->type() == int8 && can_saturate(*weight, paired_axis(node, *weight));
  });
}

Violation kernel_weights_are_signed(const GraphIndex& index) {
  return nodes_that(index, "The fast integer kernels of this target take int8 weights with a zero point of 0.",
                    [&](const Node& node) {
                      const Tensor* weight = kernel_weight(index, node);
                      const auto found = input_parameters(index, node, 1).value_or(Parameters{});
                      const bool is_shifted = std::ranges::count(found.zero_points, 0) < std::ssize(found.zero_points);
                      return weight && (weight->type() == uint8 || (weight->type() == int8 && is_shifted));
                    });
}

Violation activations_are_signed(const GraphIndex& index) {
  return nodes_that(index, "Arm's fastest convolutions take int8 activations.", [&](const Node& node) {
    return node.is("Conv") && kernel_weight(index, node) && input_parameters(index, node, 0)->type == uint8;
  });
}

// A model that quantizes its activations is one for WebAssembly, and may have any of these nodes.
Violation gpu_forms_stay_on_webgpu(const GraphIndex& index) {
  if (quantizes_activations(index.model())) return std::nullopt;
  return nodes_that(index, "WebGPU leaves a Sum to the CPU. Weights in the form nbits need none.",
                    [](const Node& node) { return node.is("Sum"); });
}

Violation types_suit_opencv(const GraphIndex& index) {
  return nodes_that(index, "OpenCV 4 reads only Q/DQ nodes of 8-bit integers with stored ranges.",
                    [&](const Node& node) {
                      const ElementType type = parameters_of(index, &node).value_or(Parameters{}).type;
                      return node.is("DynamicQuantizeLinear") || (type != int8 && type != uint8 && type != int32);
                    });
}

Violation blocks_suit_openvino_and_opencv(const GraphIndex& index) {
  return quantizers_that(index, "OpenVINO and OpenCV 4 refuse blocks that do not divide their axis.", has_short_block);
}

Violation channels_share_a_zero_point(const GraphIndex& index) {
  return nodes_that(
      index, "ONNX Runtime's integer Conv refuses zero points that differ between channels.", [&](const Node& node) {
        const auto weight =
            node.is("Conv") && input_parameters(index, node, 0) ? input_parameters(index, node, 1) : std::nullopt;
        return weight && std::ranges::min(weight->zero_points) != std::ranges::max(weight->zero_points);
      });
}

Violation bias_scales_match_their_operands(const GraphIndex& index) {
  return nodes_that(
      index, "Integer kernels take a bias's scale to be the input's times the weight's.", [&](const Node& node) {
        const auto bias = role_of(node) == Role::weighted ? input_parameters(index, node, 2) : std::nullopt;
        if (!bias || bias->type != int32) return false;
        const auto input = input_parameters(index, node, 0);
        const auto weight = input_parameters(index, node, 1);
        return input && weight && !std::ranges::equal(bias->scales, weight->scales, [&](float own, float factor) {
                 return std::abs(own - (factor * input->scales[0])) <= 1e-5F * own;
               });
      });
}

Violation zero_points_are_zero(const GraphIndex& index) {
  return quantizers_that(index, "TensorRT takes only zero points of 0.", [](const Parameters& found) {
    return std::ranges::any_of(found.zero_points, [](double zero_point) { return zero_point != 0; });
  });
}

Violation types_suit_tensorrt(const GraphIndex& index) {
  return quantizers_that(index,
                         "TensorRT takes int8, float8, and int4 weights in blocks of 64 or 128; biases are float.",
                         [](const Parameters& found) {
                           if (found.type == int4)
                             return !found.constant || (found.block_size != 64 && found.block_size != 128);
                           return found.block_size > 0 || (found.type != int8 && found.type != float8e4m3fn);
                         });
}

Violation blocks_are_whole(const GraphIndex& index) {
  return quantizers_that(index, "TensorRT takes only blocks that divide their axis.", has_short_block);
}

Violation activations_have_one_scale(const GraphIndex& index) {
  return quantizers_that(index, "An activation must have one scale.",
                         [](const Parameters& found) { return !found.constant && found.scales.size() > 1; });
}

Violation scales_follow_output_channels(const GraphIndex& index) {
  return nodes_that(index, "A filter's scales must go by its output channels.", [&](const Node& node) {
    const auto weight = node.is("Conv") || node.is("ConvTranspose") ? input_parameters(index, node, 1) : std::nullopt;
    return weight && weight->scales.size() > 1 && (weight->block_size > 0 || weight->axis != (node.is("Conv") ? 0 : 1));
  });
}

Violation operators_are_standard(const GraphIndex& index) {
  return nodes_that(index,
                    "Operators of other domains, and those that quantize at run time, may be missing on this target.",
                    [](const Node& node) { return !node.is_standard() || node.is("DynamicQuantizeLinear"); });
}

Violation shapes_are_static(const GraphIndex& index) {
  for (const ValueInfo& input : index.model().graph.inputs) {
    if (input.type.shape && std::ranges::all_of(*input.type.shape, &Dim::is_fixed)) continue;
    return fmt::format("QNN needs static shapes, and the input '{}' has {}. Fix it with --batch-size or --input-shape.",
                       input.name, input.type.shape ? to_string(*input.type.shape) : "none");
  }
  return std::nullopt;
}

Violation control_flow_is_absent(const GraphIndex& index) {
  return nodes_that(index, "QNN cannot run If, Loop or Scan. Export the model without them.",
                    [](const Node& node) { return node.has_body(); });
}

Violation activations_are_unsigned(const GraphIndex& index) {
  return quantizers_that(index, "QNN takes uint8 or uint16 activations.", [](const Parameters& found) {
    return !found.constant && found.type != uint8 && found.type != uint16;
  });
}

Violation weights_suit_qnn(const GraphIndex& index) {
  constexpr std::string_view rule =
      "QNN takes 4-bit filters only per channel, and the 16-bit weights of Gemm and LayerNormalization only symmetric.";
  return nodes_that(index, rule, [&](const Node& node) {
    const auto weight = input_parameters(index, node, 1);
    if (!weight || !weight->constant) return false;
    if (node.is("Conv"))
      return weight->type == int4 && weight->scales.size() == 1 && weight->constant->shape().at(0) > 1;
    return (node.is("Gemm") || node.is("LayerNormalization")) && weight->type == uint16 &&
           weight->zero_points[0] != 32768;
  });
}

Violation ranges_are_wide_enough(const GraphIndex& index) {
  return quantizers_that(index, "QNN takes no range below 0.0001.", [](const Parameters& found) {
    const double steps = std::ldexp(1, static_cast<int>(traits(found.type).bits)) - 1;
    return found.type != int32 && std::ranges::min(found.scales) * steps < 0.999 * smallest_qnn_range;
  });
}

Violation gates_have_fixed_scales(const GraphIndex& index) {
  return nodes_that(
      index, "QNN dictates the scale of a 16-bit Sigmoid (1/65536) and Tanh (1/32768).", [&](const Node& node) {
        const bool is_sigmoid = node.is("Sigmoid");
        const auto output =
            is_sigmoid || node.is("Tanh") ? parameters_of(index, index.sole_consumer(node.output(0))) : std::nullopt;
        if (!output || output->type != uint16 || !input_parameters(index, node, 0)) return false;
        return output->scales[0] != (is_sigmoid ? 0x1p-16F : 0x1p-15F) ||
               output->zero_points[0] != (is_sigmoid ? 0 : 32768);
      });
}

Violation every_operator_is_quantized(const GraphIndex& index) {
  const std::vector<const Node*> nodes = all_nodes(index.model().graph);
  if (std::ranges::none_of(nodes, [](const Node* node) { return node->is("DequantizeLinear"); })) return std::nullopt;
  const ElementTypes types(index.model());
  const auto exact = find_exact_tensors(index);
  const auto is_float_data = [&](const std::string& name) {
    return types.is_float32(name) && !index.constant(name) && !exact.contains(name);
  };
  const auto comes_as_float = [&](const std::string& name) {
    return is_float_data(name) && !index.producer(name, "DequantizeLinear");
  };
  const auto leaves_as_float = [&](const std::string& name) {
    const Node* reader = index.sole_consumer(name);
    return is_float_data(name) && index.is_used(name) && !(reader && reader->is("QuantizeLinear"));
  };
  return nodes_that(
      index, "Operators without Q/DQ around them run in float, outside QNN's integer graph.", [&](const Node& node) {
        if (parameters_of(index, &node) || node.is("Cast") || node.has_body() || role_of(node) == Role::reads_shape)
          return false;
        if (std::ranges::none_of(node.inputs, is_float_data)) return false;
        return std::ranges::any_of(node.inputs, comes_as_float) || std::ranges::any_of(node.outputs, leaves_as_float);
      });
}

}  // namespace onnxquant
