#pragma once

#include <set>

#include "model/graph/index.h"
#include "model/shapes/element_types.h"
#include "quant/formats/format.h"

namespace onnxquant {

/// The set of values that one QuantizeLinear can represent.
struct Grid {
  const Node* node = nullptr;  ///< That QuantizeLinear, or its DequantizeLinear.
  Format format;
  Encoding encoding;

  [[nodiscard]] Range range() const;
  [[nodiscard]] Tensor rounded(std::span<const float> values) const;
  [[nodiscard]] bool equals(const Grid& other) const { return format == other.format && encoding == other.encoding; }
};

/// A float32 tensor that both models have.
struct Match {
  std::string name;
  std::optional<Grid> grid;
  /// Whether this name is the tensor before quantization in the quantized model, and all readers see it quantized.
  bool awaits_rounding = false;
};

/// The nodes that compute one matched tensor from other matched tensors. The lists are in execution order.
struct Segment {
  std::size_t result = 0;  ///< The index of the computed tensor among the matches.
  std::vector<const Node*> float_nodes;
  std::vector<const Node*> quantized_nodes;
  std::vector<std::size_t> inputs;  ///< The matches that `quantized_nodes` read.
  const Node* main_node = nullptr;  ///< The one of `float_nodes` that has weights, or else the last.
  /// Whether its inputs and its result are quantized, so that it is charged with the rounding, and its readers are not.
  bool writes_quantized = false;
};

/// Matches the tensors of a prepared float model with those of a quantized one, by name. Both must outlive it.
class Matching {
 public:
  /// `unlike` lists names that turned out to mean different tensors in the two models.
  Matching(const Model& reference, const Model& quantized, const std::set<std::string>& unlike = {});

  [[nodiscard]] const GraphIndex& reference() const { return reference_; }
  [[nodiscard]] const GraphIndex& quantized() const { return quantized_; }
  [[nodiscard]] const std::vector<Match>& matches() const { return matches_; }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }

  [[nodiscard]] const Match* find(const std::string& name) const;
  /// Returns the segment that computes a tensor, or null for a graph input or the result of control flow.
  [[nodiscard]] const Segment* segment_of(const std::string& name) const;
  /// Whether a segment takes this tensor from the float model: a match, or a size or mask that both models have.
  [[nodiscard]] bool is_shared(const std::string& name) const;

 private:
  [[nodiscard]] bool is_in_both(const std::string& name) const;
  [[nodiscard]] std::optional<Match> match(const std::string& name) const;
  [[nodiscard]] std::optional<Segment> segment(std::size_t result) const;

  GraphIndex reference_;
  GraphIndex quantized_;
  ElementTypes float_types_;
  ElementTypes quantized_types_;
  std::vector<Match> matches_;
  std::vector<Segment> segments_;
  HashMap<std::string, std::size_t> match_positions_;
  HashMap<std::string, std::size_t> segment_positions_;
};

}  // namespace onnxquant
