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

struct Recipe {
  const TargetTraits* target = nullptr;
  std::optional<PlacementRules> placement;  ///< Empty where nothing becomes codes.
  std::optional<Float16Rules> float16;
  RangeMethod method;
  Finish finish;

  [[nodiscard]] bool needs_ranges() const {
    return (placement && placement->activation) || (float16 && !float16->storage_only);
  }
};

/// For settled options without a plan.
Recipe make_recipe(const Options& options);

}  // namespace onnxquant
