#pragma once

#include "evaluation/sensitivity/matching.h"

namespace onnxquant {

// These functions copy segments of the quantized model into the float model. Both models must have the same opset.

/// Says which segment is charged with the rounding of a tensor between two integer nodes.
enum class Blame {
  writer,  ///< Only its writer is. Each rounding counts once, so the errors of all segments add up.
  both,    ///< Its readers are too. A segment then rounds all that it would round between float neighbours.
};

struct GraftOptions {
  Blame blame = Blame::writer;
  /// Whether the model will run with the runtime's fusions.
  bool fused = false;
};

struct SideBySide {
  Model model;
  std::vector<std::string> results;  ///< The name of each segment's result.
};

/// Computes each segment beside its float form, from exact inputs. Nothing reads the segment's result.
SideBySide graft_beside(const Matching& matching, std::span<const Segment* const> segments, GraftOptions options);

struct Switchable {
  Model model;
  std::string switches;  ///< The name of an added graph input, which is a vector of booleans.
};

/// Builds a model in which the segments of group i replace their float forms whenever switch i is on.
Switchable graft_switchable(const Matching& matching, std::span<const std::vector<const Segment*>> groups,
                            GraftOptions options);

}  // namespace onnxquant
