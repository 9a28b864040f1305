#pragma once

#include <string>
#include <vector>

#include "graph/index.h"
#include "lowering/lowering.h"
#include "quant/node_filter.h"
#include "quant/placement.h"
#include "statistics/statistics.h"
#include "support/log.h"

namespace onnxquant {

struct Float16Rules {
  bool storage_only = false;
  bool keep_io_types = true;
  NodeFilter filter;
  std::optional<std::size_t> early_stop;
};

/// The float32 tensors that are computed or fed, and so have statistics.
std::vector<std::string> float_activations(const GraphIndex& index);

/// Decides what stays float32: the nodes whose values would overflow or vanish in float16, or must be exact.
/// They are added to the plan's float nodes. For storage alone, `statistics` may be empty.
void plan_float16(const GraphIndex& index, const Statistics& statistics, const Float16Rules& rules, Plan& plan,
                  Log& log);

}  // namespace onnxquant
