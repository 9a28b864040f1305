#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/graph/model.h"
#include "report/outcome.h"

namespace onnxquant {

using Weights = std::map<std::string, Shape>;

/// Parses a graph in ONNX's text syntax into a normalized model, with `weights` drawn from [-0.5, 0.5).
/// A node that is not given a name as `[name] y = Op(x)` gets one from `normalize`.
Model parse_model(const std::string& graph, const Weights& weights = {}, std::int64_t opset = 17);

/// Parses the text of a whole model, and does not normalize it.
Model parse_raw_model(const std::string& text);

Tensor random_tensor(const Shape& shape, std::uint64_t seed, double low = -1, double high = 1);
Tensor& initializer(Model& model, const std::string& name);

/// Draws floats from [-1, 1), and other inputs as `--task random` does. `dims` are as for --dim.
Feed random_feed(const Model& model, std::uint64_t seed = 1000, const std::vector<std::string>& dims = {});

/// With `fused` off, each node runs as written.
std::vector<Tensor> run(const Model& model, const Feed& feed, bool fused = false);

/// On x86 CPUs without VNNI, fused kernels saturate on full-range int8 weights. A model that has such weights gets the
/// same values as uint8, which are exact everywhere. Any other model is returned as it is.
Model without_saturation(Model model);

/// Returns the SQNR of the worst output.
double sqnr_db(const Model& expected, const Model& actual, const Feed& feed, bool fused = false);

std::vector<std::string> op_types(const Model& model);
/// Returns the operators that ONNX Runtime runs after its own fusions.
std::vector<std::string> executed_op_types(const Model& model);
/// Throws if the model has no such node.
const Node& find_node(const Model& model, const std::string& name);
/// Returns the error of ONNX's checker with full shape inference, or an empty string for a valid model.
std::string full_check(const Model& model);

struct Quantized : Outcome {
  Model model;
};

/// Runs the whole pipeline, and returns its outcome and warnings. Calibrates on `feeds`, or on 32 of `random_feed`.
/// Throws unless the result is valid and has the inputs and outputs of `model`.
Quantized quantized(const Model& model, const Options& options = {}, std::vector<Feed> feeds = {});

/// Returns the quantized model. Throws unless its SQNR reaches `least_db` on a new input, both as written and fused.
Model close_after(const Model& model, const Options& options, double least_db);

/// The quantized values, scale and zero point of the DequantizeLinear that writes an input. Other inputs throw.
struct Dequantized {
  std::optional<Tensor> values;  ///< It is empty for an activation.
  Tensor scale;
  Tensor zero_point;
  std::int64_t axis = 1;
};
Dequantized dequantized_input(const Model& model, const std::string& node, std::size_t input);
bool reads_dequantized(const Model& model, const std::string& node, std::size_t input);

/// x (1, 16) -> Gemm 'fc1' -> Relu -> Gemm 'fc2' -> y (1, 4), once it is prepared.
Model perceptron();
/// Returns a network of a first Conv, a pool, a residual block and a classifier.
Model residual_net();

}  // namespace onnxquant
