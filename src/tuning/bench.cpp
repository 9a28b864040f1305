#include "tuning/bench.h"

#include <cmath>

namespace onnxquant {

double Bar::load(const Quality& quality) const {
  if (min_sqnr) return std::pow(10, (*min_sqnr - quality.safe_db) / 10);
  // Answers flip about in step with the error's amplitude. The small addition lets a drop of 0 be asked for.
  constexpr double slight = 0.01;
  return std::pow((std::max(quality.safe_drop, 0.0) + slight) / (*max_drop + slight), 2);
}

}  // namespace onnxquant
