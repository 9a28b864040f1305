#pragma once

#include "graph/model.h"
#include "pipeline/calibration.h"
#include "pipeline/recipe.h"
#include "quant/placement.h"
#include "support/log.h"

namespace onnxquant {

/// Places, calibrates and encodes. What calibration shows to be unfit for the format is placed around.
Plan make_plan(const Model& prepared, const Recipe& recipe, Calibration& calibration, std::size_t threads, Log& log);

}  // namespace onnxquant
