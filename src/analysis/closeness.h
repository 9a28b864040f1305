#pragma once

#include <string>

#include "onnxquant/result.h"
#include "tensor/tensor.h"

namespace onnxquant {

/// Signal-to-noise ratios are held within this, so that they are always numbers.
inline constexpr double sqnr_limit_db = 200;

/// How far values are from those expected, summed over samples. Add in sample order for repeatable sums.
class Difference {
 public:
  Difference() = default;
  /// Elements that are not finite in `expected` are left out. So are masked ones that are masked in `actual` too,
  /// since their size would drown any error of the others.
  Difference(const Tensor& expected, const Tensor& actual);

  void add(const Difference& other);
  [[nodiscard]] OutputCloseness closeness(std::string name) const;

 private:
  bool floating_ = false;
  bool broken_ = false;
  double signal_ = 0;
  double noise_ = 0;
  std::size_t count_ = 0;
  std::size_t equal_ = 0;
};

}  // namespace onnxquant
