#pragma once

#include "model/graph/model.h"

namespace onnxquant {

/// What an input of a decoder is fed.
enum class InputRole {
  ids,
  embedded,  ///< What another graph has made of the ids.
  mask,
  positions,
  zeros,
  cache_switch,
  cache,         ///< Keys or values of the decoder's own earlier tokens.
  cross_cache,   ///< Keys or values that stem from an encoder.
  from_encoder,  ///< An encoder's states, or their mask.
};

/// Goes by the names that optimum, transformers.js and onnxruntime-genai give to inputs.
inline std::optional<InputRole> role_of_input(const ValueInfo& input) {
  using enum InputRole;
  static const std::map<std::string_view, InputRole> roles{{"input_ids", ids},
                                                           {"decoder_input_ids", ids},
                                                           {"inputs_embeds", embedded},
                                                           {"per_layer_inputs", embedded},
                                                           {"attention_mask", mask},
                                                           {"decoder_attention_mask", mask},
                                                           {"position_ids", positions},
                                                           {"cache_position", positions},
                                                           {"token_type_ids", zeros},
                                                           {"num_logits_to_keep", zeros},
                                                           {"logits_to_keep", zeros},
                                                           {"use_cache_branch", cache_switch},
                                                           {"encoder_hidden_states", from_encoder},
                                                           {"encoder_attention_mask", from_encoder}};
  if (!input.type.shape || traits(input.type.element).bits == 0) return std::nullopt;
  if (const auto found = roles.find(input.name); found != roles.end()) return found->second;
  if (!input.name.starts_with("past") || !is_floating(input.type.element) || input.type.shape->size() < 3)
    return std::nullopt;
  const auto has = [&](std::string_view word) { return input.name.find(word) != std::string::npos; };
  return has("encoder") || has("cross") ? cross_cache : cache;
}

}  // namespace onnxquant
