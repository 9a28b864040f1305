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

  /// Whether candidates are evaluated with ONNX Runtime's fusions. A model for another runtime is run as it is written,
  /// so that this CPU's saturation does not count against it.
  [[nodiscard]] bool is_evaluated_fused() const {
    return target->is_local && is_integer(placement->format.weight.type);
  }
  [[nodiscard]] const NodeFilter& filter() const { return placement ? placement->filter : float16->filter; }
  [[nodiscard]] bool computes_in_float16() const { return float16 && !float16->storage_only; }
  [[nodiscard]] bool needs_ranges() const {
    return (placement && placement->format.activation) || computes_in_float16();
  }
};

}  // namespace onnxquant
