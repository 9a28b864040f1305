#pragma once

#include "model/graph/model.h"
#include "model/ops/input_roles.h"

namespace onnxquant {

/// The inputs and outputs of a graph.
struct Signature {
  std::vector<ValueInfo> inputs;
  std::vector<std::string> outputs;

  static Signature of(const Model& model) { return {fed_inputs(model.graph), names_of(model.graph.outputs)}; }
};

/// What a graph of an export folder does when the application runs.
enum class GraphRole {
  alone,        ///< Nothing is known to connect it with the others.
  encoder,      ///< It turns a sample into the states that the decoders attend to.
  first_step,   ///< A decoder without a cache. It can read a whole sequence.
  later_steps,  ///< A decoder that continues from the cache of a first step.
  all_steps,    ///< A decoder for both, such as a merged one.
};

inline bool is_decoder(GraphRole role) { return role != GraphRole::alone && role != GraphRole::encoder; }

/// Returns the role of each graph, by the names that optimum, transformers.js and onnxruntime-genai give to inputs and
/// outputs. Either all are `alone`, or there is one encoder, and a decoder that can take the first step.
std::vector<GraphRole> assign_roles(std::span<const Signature> graphs);

/// Returns the name of the decoder's input that an input or an output of an earlier graph goes to.
std::string name_in_step(const std::string& name);

}  // namespace onnxquant
