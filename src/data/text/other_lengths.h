#pragma once

#include "data/samples.h"
#include "model/graph/model.h"

// A text encoder's activations differ with the position and the length of its input, so ranges from short sentences do
// not hold for passages. These functions make inputs of other lengths from the user's own rows of tokens.

namespace onnxquant {

/// Whether all of a model's inputs describe one sequence of tokens, whose length is open.
bool takes_any_length(std::span<const ValueInfo> inputs);

/// Makes one sample of `length` tokens by joining `rows`, from position `first` on, and again if they run out. It keeps
/// only one of a first or last token that all rows have. Returns nullopt if they hold no other tokens.
std::optional<Feed> joined_text(const Samples& rows, std::size_t first, std::size_t length,
                                std::span<const ValueInfo> inputs);

/// Returns the fewest and the most tokens that any of the rows has, without padding.
std::pair<std::size_t, std::size_t> text_lengths(const Samples& rows, std::span<const ValueInfo> inputs);

struct MadeSample {
  Feed feed;
  std::string name;
};

/// Returns a data set in which the `made` samples take the place of those with their indices. An index may lie beyond
/// the size of the data set.
std::shared_ptr<Dataset> with_samples(std::shared_ptr<Dataset> base, std::map<std::size_t, MadeSample> made);

}  // namespace onnxquant
