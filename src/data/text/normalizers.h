#pragma once

#include "data/text/stages.h"

namespace onnxquant {

/// The normalizer of a tokenizer, as a list of steps.
class NormalizerChain {
 public:
  /// A null `spec` gives a chain that changes nothing. With `marks_opening`, it fails on a text for which the opening
  /// cannot be followed.
  explicit NormalizerChain(const Spec& spec, bool marks_opening = false);

  std::string operator()(std::string_view text) const { return follow({std::string(text)}).text; }

  /// Normalizes a piece, and finds which bytes of the result stem from its opening.
  [[nodiscard]] Piece follow(Piece piece) const;

 private:
  struct Step {
    Normalizer apply;
    /// Where such a step removes the opening, the tokenizers library takes the next character for it.
    bool hands_opening_on = false;
  };

  std::vector<Step> steps_;
};

}  // namespace onnxquant
