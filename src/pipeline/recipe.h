#pragma once

#include <optional>

#include "onnxquant/options.h"
#include "passes/prepare.h"
#include "quant/place.h"
#include "quant/plan_float16.h"
#include "quant/range_methods.h"

// From the options for formats to what the stages are told.

namespace onnxquant {

/// Rejects formats that contradict each other or the target, and fills in the defaults of those that apply.
void settle_formats(Options& options);

inline Preparation preparation_of(const Options& options) {
  return {.symbolic_shapes = !options.skip_symbolic_shapes,
          .optimization = !options.skip_optimization,
          .onnx_shapes = !options.skip_onnx_shapes};
}

inline bool overrides_shapes(const Options& options) { return options.batch_size || !options.input_shape.empty(); }

/// Whether the accuracy methods run without being asked for, given samples.
bool brings_methods(const Options& options);

/// The same for the accuracy methods, once the formats are settled. They need samples, so by default they run only
/// where the run calibrates anyway, or `has_data`.
void settle_methods(Options& options, bool has_data);

struct Methods {
  bool equalize = false;
  bool smooth = false;
  bool gptq = false;
  bool bias_correction = false;

  [[nodiscard]] bool any() const { return equalize || smooth || gptq || bias_correction; }
};

struct Recipe {
  const TargetTraits* target = nullptr;
  std::optional<PlacementRules> placement;  ///< Empty where nothing becomes codes.
  std::optional<Float16Rules> float16;
  RangeMethod method;
  Methods methods;
  Finish finish;

  /// A model for another runtime is judged as it is written, and so cannot saturate here.
  [[nodiscard]] bool is_judged_fused() const {
    return target == &traits(Target::cpu) && is_integer(placement->weight.type);
  }

  [[nodiscard]] bool needs_ranges() const {
    return (placement && placement->activation) || (float16 && !float16->storage_only);
  }
};

/// For settled options without a plan.
Recipe make_recipe(const Options& options);

}  // namespace onnxquant
