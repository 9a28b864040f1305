#pragma once

#include <string>

#include "onnxquant/result.h"

namespace onnxquant {

/// What became of one accuracy method.
struct MethodTrial {
  std::string name;
  std::size_t layers = 0;  ///< What it found to change. With none, it was not tried.
  bool kept = false;
  /// The worst output's closeness without and with it, after the methods before it.
  BeforeAfter<double> sqnr_db;
};

}  // namespace onnxquant
