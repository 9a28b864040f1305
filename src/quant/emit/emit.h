#pragma once

#include "model/graph/editor.h"
#include "model/ops/output_traits.h"
#include "quant/plan/plan.h"

namespace onnxquant {

struct Emission {
  Model model;
  std::vector<OutputTraits> outputs;  ///< They are read from the float model, since a lowering may hide them.
  std::size_t qdq_nodes = 0;
  std::size_t quantized_nodes = 0;
  bool has_float16 = false;  ///< Whether any tensor became float16.
  /// The nodes that stayed float, with the plan's reasons.
  std::vector<FloatNode> float_nodes;
  std::vector<IntegerIo> integer_io;
};

/// Validates `plan` and applies it to the prepared model, which must already have the plan's rescalings. The opset is
/// raised if the quantized types need it.
Emission emit(Model model, const Plan& plan, std::size_t threads);

/// Adds the plan's shifts to the biases of the nodes whose weights it quantizes. A node without a bias gets one.
/// Returns the nodes whose biases are then to be int32.
std::vector<std::string> shift_biases(Editor& editor, const Plan& plan);

/// Inserts the Q/DQ nodes of a valid plan. A tensor `t` is followed by `t_quantized` and `t_dequantized`. A graph
/// output keeps its name, and so does the result of a Relu or Clip that the quantizer's own saturation replaces.
void insert_qdq(Editor& editor, const Plan& plan, std::span<const std::string> integer_biases, std::size_t threads);

/// Makes the readers of a valid plan's matrices read the quantized weights. The float ones are left as dead constants.
void insert_matrices(Editor& editor, const Plan& plan);

/// The ending of the name under which a matrix's input factors are stored, by which `compare` finds them.
inline constexpr std::string_view input_factors_ending = "_input_factors";

/// Inserts the nodes of a `FoldedWeight` before `reader`, and returns their result. `stored` names the quantized
/// values, and the new names start with `stem`.
std::string insert_folded_weight(Editor& editor, const Node& reader, const std::string& stem, const std::string& stored,
                                 const Quantizer& quantizer);

/// Replaces each weight by the float values that its quantizer makes of it, and disables that quantizer. A simulation
/// of the plan then does not dequantize them again for each sample.
void round_weights_in_place(Editor& editor, Plan& plan, std::size_t threads = 1);

}  // namespace onnxquant
