#pragma once

#include "model/graph/proto.h"
#include "report/printing/skim.h"

namespace onnxquant {

/// What `quantize print` shows of a protobuf file.
struct Outline {
  struct Value {
    std::string name;
    std::string type;  ///< Such as `float32` or `sequence<map<int64, float32>>`; empty where none is declared.
    std::optional<std::vector<Dim>> shape;
  };
  struct Operation {
    std::size_t depth = 0;  ///< 0 in the main graph.
    std::string scope;      ///< The attribute or the function that it lies in.
    std::string name;
    std::string op_type;  ///< After its domain, where that is not the standard one.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::vector<std::string> attributes;  ///< Each is `name=value`.
  };
  struct Stock {
    std::size_t tensors = 0;
    std::uint64_t values = 0;
    std::uint64_t bytes = 0;
  };
  /// A tensor file's tensor, or a member of a sequence.
  struct Data {
    Value port;
    std::optional<Tensor> values;  ///< Empty for external data that was not read.
  };
  using Counts = std::map<std::string, std::size_t>;

  ProtoKind kind = ProtoKind::model;
  std::string name;
  std::string producer;
  std::int64_t ir_version = 0;
  std::map<std::string, std::int64_t> opsets;
  std::map<std::string, std::string> metadata;
  std::vector<Value> inputs;  ///< Without initializers.
  std::vector<Value> outputs;
  std::vector<std::string> functions;

  std::vector<Operation> nodes;
  Counts operators;                               ///< In all subgraphs, but not in functions.
  std::map<std::string, Stock> weights;           ///< By element type; Constant nodes count.
  std::map<std::string, std::uint64_t> sidecars;  ///< The bytes that each must hold.

  /// The nodes with weights, by how those are stored: `float32`, `int8 per channel`.
  Counts weighted_nodes;
  /// The QuantizeLinear nodes on activations, by their type.
  Counts quantized_activations;

  std::vector<Data> tensors;
};

/// With a `read_external`, each piece of external data is checked to be there.
Outline make_outline(const Skimmed& skimmed, const ExternalReader& read_external);

// The formats of `quantize print`. `file_bytes` leaves out the sidecars.

std::string summary_text(const Outline& outline, std::uint64_t file_bytes);
std::string nodes_text(const Outline& outline);
std::string json_text(const Outline& outline, std::uint64_t file_bytes);

/// A line for each input or output, below `title`.
std::string io_text(std::string_view title, std::span<const ValueInfo> ports);

}  // namespace onnxquant
