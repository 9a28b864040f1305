#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// How the values of a random input are drawn.
struct Distribution {
  enum class Kind {
    uniform,    ///< On [a, b); whole numbers for an integer type.
    normal,     ///< With mean a and standard deviation b.
    constant,   ///< Always a.
    mask,       ///< Along the last axis: ones, then up to half of zeros, as for padded text.
    positions,  ///< Along the last axis: 0, 1, 2, ..., starting again at b where that is not 0.
  };
  Kind kind = Kind::uniform;
  double a = 0;
  double b = 1;

  bool operator==(const Distribution&) const = default;
};

struct InputSpec {
  std::string name;
  std::optional<ElementType> type;
  std::optional<std::vector<Dim>> shape;
  std::optional<Distribution> distribution;
};

/// Reads `NAME=float32(1,N,3):U10`, in which the type, the shape and the law are each optional.
InputSpec parse_input_spec(const std::string& text);

/// Reads `NAME=N`.
std::pair<std::string, std::int64_t> parse_dim(const std::string& text);

/// A law under which the model runs, from how the graph uses the input and from its name: indices stay inside their
/// table, masks keep a prefix, positions count up, and lengths are `sequence_length`. Floats are uniform on [0, 1).
Distribution default_distribution(const GraphIndex& index, const ValueInfo& input, std::int64_t sequence_length);

}  // namespace onnxquant
