#pragma once

#include "search/size/size_budget.h"
#include "search/workloads/set_driver.h"

namespace onnxquant {

/// Quantizes the matrices of a set's decoders in blocks. One that several graphs hold is rounded once, so that all of
/// them get the same values.
class SharedMatrices {
 public:
  /// A matrix that is new is fitted to its inputs in the driver's answers. Without a driver, it is rounded to the
  /// nearest.
  std::vector<BlockedMatrix> round(const BlockJob& job, std::span<const BlockFormat> formats, SetDriver* driver);

  /// Fills in the harm of each choice. A matrix that is new is measured on `samples`, or is harmless if there are none.
  void measure(const BlockJob& job, const Samples& samples, FormatChoices& choices);

 private:
  SpillFile spill_;
  std::map<std::string, BlockWeight> rounded_;  // The keys stand for the float values and the format.
  std::map<std::string, double> harms_;
};

}  // namespace onnxquant
