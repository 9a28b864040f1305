#pragma once

#include <string>
#include <vector>

#include "graph/editor.h"
#include "onnxquant/result.h"

// Rewrites of a model that has its Q/DQ nodes, into the forms that runtimes need. One in each file, which opens with
// its before and after. They may leave dead nodes.

namespace onnxquant {

void shield_float_nodes(Editor& editor);
void shield_float8(Editor& editor);
void keep_products_fusable(Editor& editor);
void pad_input_channels(Editor& editor);
void split_blocked_gemms(Editor& editor);
void quantize_inputs_at_run_time(Editor& editor);

/// Bit 0 of `transposed` says that the first operand is given transposed, and bit 1 the second.
void use_gemm_float8(Editor& editor, std::size_t transposed);
/// The way back, for runtimes without that operator.
void lower_gemm_float8(Editor& editor);

std::vector<IntegerPort> use_integer_ports(Model& model);
/// Those that the metadata of a saved model describes.
std::vector<IntegerPort> stored_integer_ports(const Model& model);
/// Gives the inputs and outputs of `model` the types of `reference` again, through Q/DQ or Cast nodes.
void restore_ports(Model& model, const Model& reference, const std::vector<IntegerPort>& ports);

struct Float16Plan {
  /// Only constants are float16, each behind a Cast.
  bool storage_only = false;
  /// These compute in float32, and their constants are stored in it.
  std::vector<std::string> float32_nodes;
  /// The inputs and outputs of the model that become float16.
  std::vector<std::string> ports;

  bool operator==(const Float16Plan&) const = default;
};

void compute_in_float16(Model& model, const Float16Plan& plan);
void store_in_float16(Model& model, const Float16Plan& plan);

}  // namespace onnxquant
