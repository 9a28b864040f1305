#pragma once

#include "data/dataset.h"
#include "data/text/text_file.h"
#include "data/text/tokenizer_files.h"
#include "model/graph/model.h"

namespace onnxquant {

/// The inputs of a model that can be made from tokens, the ids first. Empty where it takes no ids.
std::vector<ValueInfo> find_text_inputs(std::span<const ValueInfo> inputs);

/// Texts are padded only where the model's length or batch is fixed. Past keys and values are empty, or zeros that the
/// mask hides.
std::unique_ptr<Dataset> text_samples(std::vector<TextSample> texts, std::string label, TextEncoder encoder,
                                      std::vector<ValueInfo> inputs);

}  // namespace onnxquant
