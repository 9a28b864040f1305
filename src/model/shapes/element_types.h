#pragma once

#include <unordered_map>

#include "model/graph/model.h"

namespace onnxquant {

/// Infers the element type of each tensor. After an unknown operator, it is deduced from what known operators require.
class ElementTypes {
 public:
  explicit ElementTypes(const Model& model);

  /// Returns `undefined` if the type is not known, and for sequences and maps.
  [[nodiscard]] ElementType operator[](const std::string& tensor) const;
  [[nodiscard]] bool is_float32(const std::string& tensor) const { return (*this)[tensor] == ElementType::float32; }

 private:
  bool unify(const Node& node, std::int64_t opset);

  std::unordered_map<std::string, ElementType> types_;
};

/// Which float32 inputs and outputs of a node become float16 when it computes in that type.
struct HalfSignature {
  std::vector<bool> inputs;
  std::vector<bool> outputs;
};

/// Returns nullopt if the node has no float32 values, has no float16 form, or has a tensor of unknown type.
std::optional<HalfSignature> half_signature(const Node& node, std::int64_t opset, const ElementTypes& types);

}  // namespace onnxquant
