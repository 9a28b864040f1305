#pragma once

#include "quant/placement/rules.h"
#include "quant/plan/plan.h"
#include "quant/ranges/range_methods.h"
#include "quant/targets/target.h"

namespace onnxquant {

struct Float16Rules {
  bool storage_only = false;
  bool keep_io_types = true;
  NodeFilter filter;
  std::optional<std::size_t> early_stop;
  std::map<std::string, std::string> float32_nodes;  ///< The nodes that a search leaves out, each with the reason.
};

/// Which accuracy methods are to be tried.
struct Methods {
  bool equalize = false;
  bool smooth = false;
  bool gptq = false;
  bool bias_correction = false;

  [[nodiscard]] bool any() const { return equalize || smooth || gptq || bias_correction; }
};

/// The user's options, in the form that the stages take. It does not depend on the model or the samples.
struct Recipe {
  const TargetTraits* target = nullptr;
  std::optional<PlacementRules> placement;  ///< It is empty if no tensor gets Q/DQ nodes, as with float16.
  std::optional<Float16Rules> float16;
  RangeMethod method;
  Methods methods;
  Lowerings lowerings;
  /// Whether integer regions that would be slower than float on a CPU compute in float. See slow_regions.h.
  bool float_where_faster = false;

  /// Whether candidates are evaluated with ONNX Runtime's fusions. A model for another runtime is run as it is written,
  /// so that this CPU's saturation does not count against it.
  [[nodiscard]] bool is_evaluated_fused() const {
    return target->is_local && (!placement || is_integer(placement->format.weight.type));
  }
  [[nodiscard]] const NodeFilter& filter() const { return placement ? placement->filter : float16->filter; }
  [[nodiscard]] bool computes_in_float16() const { return float16 && !float16->storage_only; }
  [[nodiscard]] bool needs_ranges() const {
    return (placement && placement->format.activation) || computes_in_float16();
  }
};

}  // namespace onnxquant
