#pragma once

#include "model/graph/index.h"

namespace onnxquant {

/// How the values of a random input are drawn.
struct Distribution {
  enum class Kind {
    uniform,    ///< Uniform on [a, b), with whole numbers for an integer type.
    normal,     ///< Normal with mean a and standard deviation b.
    constant,   ///< Always equal to a.
    mask,       ///< Ones, then zeros in up to half of the last axis, as in the mask of padded text.
    positions,  ///< 0, 1, 2, ... along the last axis, modulo b unless b is 0.
  };
  Kind kind = Kind::uniform;
  double a = 0;
  double b = 1;
};

struct InputSpec {
  std::string name;
  std::optional<ElementType> type;
  std::optional<std::vector<Dim>> shape;
  std::optional<Distribution> distribution;
};

/// Parses `NAME=float32(1,N,3):U10`, in which the type, the shape and the distribution are each optional.
InputSpec parse_input_spec(const std::string& text);

/// Parses the `NAME=N` of --dim.
std::pair<std::string, std::int64_t> parse_dim(const std::string& text);

/// Picks a distribution that the model can run on, from the input's name and how the graph uses it. Indices stay inside
/// their table, masks keep a prefix, positions count up, and lengths are `sequence_length`. Floats are U(0, 1).
Distribution default_distribution(const GraphIndex& index, const ValueInfo& input, std::int64_t sequence_length);

}  // namespace onnxquant
