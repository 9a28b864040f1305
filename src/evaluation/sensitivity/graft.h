#pragma once

#include "evaluation/sensitivity/matching.h"

namespace onnxquant {

// The float model with segments of the quantized one set into it. Both must be in one opset.

/// Whose doing it is that a tensor between two integer nodes is rounded.
enum class Blame {
  writer,  ///< Each rounding counts once, so the errors of all segments add up.
  both,    ///< A segment is all that the quantized model does there, as it still would between float neighbours.
};

struct GraftOptions {
  Blame blame = Blame::writer;
  /// Whether the model will run with the runtime's fusions.
  bool fused = false;
};

struct SideBySide {
  Model model;
  std::vector<std::string> results;  ///< One for each segment.
};

/// Each segment is computed beside its float form, from exact inputs, and nothing reads its result.
SideBySide graft_beside(const Matching& matching, std::span<const Segment* const> segments, GraftOptions options);

struct Switchable {
  Model model;
  std::string switches;  ///< A further input: a vector of booleans.
};

/// The segments of group i take the place of their float forms where switch i is on.
Switchable graft_switchable(const Matching& matching, std::span<const std::vector<const Segment*>> groups,
                            GraftOptions options);

}  // namespace onnxquant
