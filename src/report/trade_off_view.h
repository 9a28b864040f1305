#pragma once

#include "search/tuner/trade_off.h"

namespace onnxquant {

/// Returns a table of the candidates that have a role and of some on the Pareto front, and a sentence on the result.
std::string trade_off_text(const TradeOff& trade_off);

std::string trade_off_png(const TradeOff& trade_off, const std::string& title);

}  // namespace onnxquant
