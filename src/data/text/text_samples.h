#pragma once

#include "data/dataset.h"
#include "data/text/text_file.h"
#include "data/text/tokenizer_files.h"
#include "model/graph/model.h"

namespace onnxquant {

/// What an input of a text model takes, going by its name and type.
enum class TextInput { other, ids, mask, type_ids, positions, past, cache_switch };
TextInput meaning_of(const ValueInfo& input);

/// Returns the inputs that can be derived from tokens, with the token ids first, or none if no input takes ids.
std::vector<ValueInfo> find_text_inputs(std::span<const ValueInfo> inputs);

/// Makes a data set that tokenizes `texts`. They are padded only if the model's sequence length or batch size is fixed.
/// Past keys and values are empty, or zeros that the attention mask hides.
std::unique_ptr<Dataset> text_samples(std::vector<TextSample> texts, std::string label, TextEncoder encoder,
                                      std::vector<ValueInfo> inputs);

}  // namespace onnxquant
