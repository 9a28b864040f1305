#pragma once

#include "base/log.h"
#include "model/graph/model.h"

namespace onnxquant {

/// The user's choice of what is quantized. Operator types match in any letter case; node names may hold `*`.
struct NodeFilter {
  std::vector<std::string> op_types;  ///< If it is empty, all types may be quantized.
  std::vector<std::string> exclude_op_types;
  std::vector<std::string> exclude_nodes;

  /// Returns the reason why the filter keeps the node in float, if it does.
  [[nodiscard]] std::optional<std::string> refusal(const Node& node) const;
  /// Works like `refusal`, but goes by the two lists of exclusions only, and ignores `op_types`.
  [[nodiscard]] std::optional<std::string> exclusion(const Node& node) const;

  void warn_of_unmatched(const Model& model, Log& log) const;
};

}  // namespace onnxquant
