#pragma once

#include "quant/plan/corrections.h"
#include "quant/plan/recipe.h"

namespace onnxquant {

/// Everything that a run has learned about the float model from its samples.
struct Calibration {
  Statistics statistics;  ///< The statistics of the prepared model's tensors.
  Statistics rescaled;    ///< The statistics of the tensors that a rewrite changes or adds, as they are after it.
  Findings findings;
};

/// Everything that a plan is made from. A search varies `recipe` and `corrections`, and never has to calibrate again.
struct PlanInputs {
  const GraphIndex* prepared = nullptr;
  const Calibration* calibration = nullptr;
  Recipe recipe;
  Corrections corrections;
};

/// Rescales the model, places the quantizers and gives them their encodings. It runs no model, and the same inputs
/// always give the same plan.
Candidate build_plan(const PlanInputs& inputs, std::size_t threads);

/// Does the first part of `build_plan`. It gives the quantizers no encodings, and reads only sizes from the statistics.
Candidate rescale_and_place(const PlanInputs& inputs, std::size_t threads);

/// Returns the tensors whose statistics the rest of `build_plan` reads. `index` describes the placed candidate's model.
std::vector<std::string> needed_statistics(const GraphIndex& index, const Placement& placement, const Recipe& recipe);

/// Whether a tensor's statistics belong to `Calibration::rescaled`.
bool is_rescaled(const std::string& tensor, const PlanInputs& inputs);

/// Whether the calibration has all that `build_plan` needs for a result of `rescale_and_place`.
bool is_calibrated(const Candidate& placed, const PlanInputs& inputs);

/// Gives each quantizer its scales and zero points, unless it has them. `statistics` must hold a finite range for
/// every observed tensor. A weight's scale is widened where its node's bias would overflow int32 otherwise.
void encode(const GraphIndex& index, const Statistics& statistics, const RangeMethod& method,
            const TargetTraits& target, std::size_t threads, Placement& plan);

/// Decides which nodes stay float32: those whose values would overflow or vanish in float16, or must be exact.
/// They are added to the plan's float nodes. If only the storage is float16, `statistics` may be empty.
void plan_float16(const GraphIndex& index, const Statistics& statistics, const Float16Rules& rules, Plan& plan);

}  // namespace onnxquant
