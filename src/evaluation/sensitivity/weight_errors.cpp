#include "evaluation/sensitivity/measurements.h"
#include "model/ops/weights.h"
#include "model/tensor/convert.h"
#include "quant/emit/emit.h"
#include "quant/formats/quantize_tensor.h"
#include "quant/lowering/nbits.h"

namespace onnxquant {
namespace {

// Dequantizes a stored weight. Returns nothing if the scales and zero points do not fit it.
std::optional<Tensor> restored(const Tensor& values, const Tensor* scale, const Tensor* zero_point, std::int64_t axis,
                               std::int64_t block_size) {
  const auto rank = static_cast<std::int64_t>(values.rank());
  if (!scale || (zero_point && zero_point->size() != scale->size()) || block_size < 0) return std::nullopt;
  if (scale->size() > 1 && (axis < -rank || axis >= rank)) return std::nullopt;
  const auto along = scale->size() > 1 ? std::optional(static_cast<std::size_t>((axis + rank) % rank)) : std::nullopt;
  const auto block = static_cast<std::size_t>(block_size);
  if (element_count(parameter_shape(values.shape(), along, block)) != scale->size()) return std::nullopt;

  const std::vector<float> offsets = zero_point ? to_floats(*zero_point) : std::vector<float>(scale->size());
  std::vector<Encoding> encodings;
  for (const float step : to_floats(*scale))
    encodings.push_back({step, static_cast<std::int32_t>(offsets[encodings.size()])});
  // Some tools store the float weight, and round it in the graph.
  const bool is_rounded_here = values.type() == ElementType::float32;
  if (is_rounded_here && (!zero_point || !is_quantized_type(zero_point->type()) || !all_finite(values)))
    return std::nullopt;
  const Tensor quantized =
      is_rounded_here ? quantize_tensor(values, make_format(zero_point->type(), false), encodings, along, block)
                      : values;
  return dequantize_tensor(quantized, encodings, along, block);
}

// Returns the values of the `FoldedWeight` that starts with `cast`, if there is one.
std::optional<Tensor> folded_values(const GraphIndex& index, const Node& cast) {
  std::optional<FoldedWeight> weight;
  for (const Node* node = &cast; node && !weight && (node->is("Cast") || node->is("Sub") || node->is("Mul"));
       node = index.sole_consumer(node->output(0)))
    weight = folded_weight(index, node->output(0));
  if (!weight) return std::nullopt;
  std::vector<float> offsets = weight->zero_point ? to_floats(*weight->zero_point) : std::vector{0.0F};
  if (offsets.size() == 1) offsets.resize(weight->scale->size(), offsets.front());
  const Tensor zero_point = Tensor::vector(std::move(offsets));
  return restored(*weight->values, weight->scale, &zero_point, weight->axis, weight->block_size);
}

// Returns the real values of a constant that `reader` takes, dequantized if it is stored quantized.
std::optional<Tensor> real_values(const GraphIndex& index, const Node& reader, const std::string& name) {
  const Tensor& stored = *index.constant(name);
  const Node* dequantizer = reader.is("Gather") ? index.sole_consumer(reader.output(0)) : &reader;
  if (dequantizer && (dequantizer->is("DequantizeLinear") || (reader.is("QuantizeLinear"))) &&
      reader.input(0) == name) {
    return restored(stored, index.constant(dequantizer->input(1)), index.constant(dequantizer->input(2)),
                    dequantizer->integer("axis", 1), dequantizer->integer("block_size", 0));
  }
  if (is_floating(stored.type())) return Tensor::of(stored.shape(), to_floats(stored));
  if (reader.is("Cast")) return folded_values(index, reader);
  // For an operator with integer inputs, the parameters are found by the names that ONNX Runtime's quantizer gives.
  const std::size_t ending = name.rfind("_quantized");
  if (ending == std::string::npos) return std::nullopt;
  const std::string stem = name.substr(0, ending);
  const bool has_rows = stored.rank() > 2 || reader.integer("transB", 0) != 0;
  return restored(stored, index.constant(stem + "_scale"), index.constant(stem + "_zero_point"), has_rows ? 0 : -1, 0);
}

// Returns the front of a vocabulary's matrix, if `node` reads the rest. The two are the last inputs of the node that
// joins their results.
std::optional<BlockWeight> front_before(const GraphIndex& index, const Node& node) {
  const std::string& rest = node.output(0);
  const Node* joint = rest.ends_with("_rest") ? index.sole_consumer(rest) : nullptr;
  if (!joint || !(joint->is("Concat") || joint->is("Where"))) return std::nullopt;
  if (joint->inputs.size() < 2 || joint->inputs.back() != rest) return std::nullopt;
  const Node* first = index.producer(joint->input(joint->inputs.size() - 2));
  return first ? nbits_weight_of(index, *first) : std::nullopt;
}

// Returns the weight of a MatMulNBits as (inputs, outputs), or the table of a GatherBlockQuantized.
std::optional<Tensor> packed_values(const GraphIndex& index, const Node& node) {
  std::optional<BlockWeight> weight = nbits_weight_of(index, node);
  if (!weight) return std::nullopt;
  if (auto front = front_before(index, node); front && front->inputs == weight->inputs) {
    weight->format.wide_outputs = front->outputs;
    weight->front = {std::move(*front)};
  }
  const std::size_t outputs = weight->format.wide_outputs + weight->outputs;
  return Tensor::of({static_cast<std::int64_t>(weight->inputs), static_cast<std::int64_t>(outputs)},
                    restore_outputs(*weight, 0, outputs));
}

// Returns a stored matrix times the factors of activation-aware scaling that its segment applies to the same axis.
Tensor with_input_factors(const GraphIndex& index, const Segment& segment, Tensor matrix) {
  for (const Node* node : segment.quantized_nodes) {
    const bool applies_them = node->is("Mul") && node->input(1).find(input_factors_ending) != std::string::npos;
    const Tensor* stored = applies_them && matrix.rank() == 2 ? index.constant(node->input(1)) : nullptr;
    if (!stored || std::cmp_not_equal(stored->size(), matrix.shape()[0])) continue;
    const std::vector<float> factors = to_floats(*stored);
    std::vector<float> values = to_floats(matrix);
    for (std::size_t at = 0; at < values.size(); ++at) values[at] *= factors[at / (values.size() / factors.size())];
    return Tensor::of(matrix.shape(), std::move(values));
  }
  return matrix;
}

// Returns the filters without the input channels that were added as padding.
Tensor cropped(const Tensor& filters, const Shape& shape) {
  const std::size_t kept = element_count(std::span(shape).subspan(1));
  const std::size_t stored = element_count(std::span(filters.shape()).subspan(1));
  std::vector<float> values;
  for (auto rest = filters.values<float>(); !rest.empty(); rest = rest.subspan(stored))
    std::ranges::copy(rest.first(kept), std::back_inserter(values));
  return Tensor::of(shape, std::move(values));
}

std::vector<Tensor> in_shape_of(const Tensor& expected, const Tensor& found) {
  std::vector<Tensor> forms;
  if (found.size() == expected.size()) forms.push_back(found.reshaped(expected.shape()));
  if (found.size() == expected.size() && found.rank() == 2)
    forms.push_back(transposed(found).reshaped(expected.shape()));
  Shape narrower = found.shape();
  if (found.rank() > 2 && expected.rank() > 2 &&
      std::exchange(narrower[1], expected.shape()[1]) > expected.shape()[1] && narrower == expected.shape()) {
    forms.push_back(cropped(found, narrower));
  }
  return forms;
}

std::optional<Difference> smallest_error(const GraphIndex& index, const Segment& segment, const Tensor& weight) {
  const Tensor expected =
      weight.type() == ElementType::float32 ? weight : Tensor::of(weight.shape(), to_floats(weight));
  std::optional<Difference> best;
  const auto consider = [&](const std::optional<Tensor>& values) {
    if (!values) return;
    for (const Tensor& form : in_shape_of(expected, with_input_factors(index, segment, *values))) {
      if (const Difference error(expected, form); !best || error.sqnr_db() > best->sqnr_db()) best = error;
    }
  };
  for (const Node* node : segment.quantized_nodes) {
    consider(packed_values(index, *node));
    for (const std::string& name : node->inputs) {
      const Tensor* stored = index.constant(name);
      if (stored && stored->size() >= expected.size() && stored->type() != ElementType::string)
        consider(real_values(index, *node, name));
    }
  }
  return best;
}

}  // namespace

std::vector<Comparison::Weight> measure_weights(const Matching& matching, const Model& original) {
  constexpr double unchanged_db = 120;
  const GraphIndex unprepared(original);
  std::vector<Comparison::Weight> weights;
  std::set<const Node*> done;
  for (const Segment& segment : matching.segments()) {
    for (const Node* node : segment.float_nodes) {
      const auto layout = weight_layout(matching.reference(), *node);
      if (!layout || !done.insert(node).second) continue;
      for (const std::size_t input : layout->weights()) {
        const Tensor& prepared = *matching.reference().constant(node->input(input));
        auto error = smallest_error(matching.quantized(), segment, prepared);
        const Node* source = unprepared.node_named(node->name);
        const Tensor* unfolded = source ? unprepared.constant(source->input(input)) : nullptr;
        if (error && unfolded && is_floating(unfolded->type()) && *unfolded != prepared) {
          if (const auto other = smallest_error(matching.quantized(), segment, *unfolded);
              other && other->sqnr_db() > error->sqnr_db())
            error = other;
        }
        if (error && error->sqnr_db() < unchanged_db)
          weights.push_back({.name = node->input(input), .node = node->name, .error = *error});
      }
    }
  }
  return weights;
}

}  // namespace onnxquant
