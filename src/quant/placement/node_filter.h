#pragma once

#include "base/log.h"
#include "model/graph/model.h"

namespace onnxquant {

/// The user's choice of what is quantized. Operator types match in any letter case; node names may hold `*`.
struct NodeFilter {
  std::vector<std::string> op_types;  ///< Empty for all.
  std::vector<std::string> exclude_op_types;
  std::vector<std::string> exclude_nodes;

  /// Why the node is to stay float, if it is.
  [[nodiscard]] std::optional<std::string> refusal(const Node& node) const;
  /// The same, but not for merely missing from `op_types`.
  [[nodiscard]] std::optional<std::string> exclusion(const Node& node) const;

  void warn_of_unmatched(const Model& model, Log& log) const;
};

}  // namespace onnxquant
