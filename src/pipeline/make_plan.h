#pragma once

#include "graph/model.h"
#include "onnxquant/options.h"
#include "pipeline/calibration.h"
#include "quant/placement.h"
#include "support/log.h"

namespace onnxquant {

/// Places, calibrates and encodes. What calibration shows to be unfit for integers is placed around.
Plan make_plan(const Model& prepared, const Options& options, Calibration& calibration, Log& log);

}  // namespace onnxquant
