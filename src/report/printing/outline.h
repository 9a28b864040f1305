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
    std::size_t depth = 0;  ///< The nesting depth, which is 0 in the main graph.
    std::string scope;      ///< The name of the attribute or function that contains it.
    std::string name;
    std::string op_type;  ///< It is prefixed with the domain, unless that is the standard one.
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
    Value info;
    std::optional<Tensor> values;  ///< It is empty for external data that was not read.
  };
  using Counts = std::map<std::string, std::size_t>;

  ProtoKind kind = ProtoKind::model;
  std::string name;
  std::string producer;
  std::int64_t ir_version = 0;
  std::map<std::string, std::int64_t> opsets;
  std::map<std::string, std::string> metadata;
  std::vector<Value> inputs;  ///< Initializers are left out.
  std::vector<Value> outputs;
  std::vector<std::string> functions;

  std::vector<Operation> nodes;
  Counts operators;                               ///< It covers all subgraphs, but not functions.
  std::map<std::string, Stock> weights;           ///< Totals by element type, including Constant nodes.
  std::map<std::string, std::uint64_t> sidecars;  ///< The number of bytes that each external data file must hold.

  /// Counts the nodes with weights by how those are stored, such as `float32` or `int8 per channel`.
  Counts weighted_nodes;
  /// Counts the QuantizeLinear nodes on activations by their type.
  Counts quantized_activations;

  std::vector<Data> tensors;
};

/// If `read_external` is set, it is used to check that each piece of external data exists.
Outline make_outline(const Skimmed& skimmed, const ExternalReader& read_external);

// These are the output formats of `quantize print`. `file_bytes` does not include the sidecars.

std::string summary_text(const Outline& outline, std::uint64_t file_bytes);
std::string nodes_text(const Outline& outline);
std::string json_text(const Outline& outline, std::uint64_t file_bytes);

/// Returns `title` and a line for each graph input or output.
std::string io_text(std::string_view title, std::span<const ValueInfo> infos);

}  // namespace onnxquant
