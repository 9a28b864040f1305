#include "search/rescue/float_compute.h"

#include "quant/lowering/nbits.h"

namespace onnxquant {

bool drop_harmful_integer_compute(const Check& check, const Verification& found, Emission& result, Plan& plan,
                                  Log& log) {
  // Float kernels decode several times more slowly, so they must win by this much, and by a third.
  constexpr double least_gain = 0.02;
  // Below this, the result is as good as 4 bits usually are, and not worth a trial.
  constexpr double usual_kl = 0.05;
  Emission in_float = result;
  if (kl_of(found.sqnr_db) < usual_kl || !set_integer_compute(in_float.model, false)) return false;
  const double before = found.quick_kl;
  const double after = check(in_float, plan, CheckExtent::quick).quick_kl;
  log.step("The KL divergence is {:.4f} with integer compute, and {:.4f} without", before, after);
  if (before - after < std::max(least_gain, before / 3)) return false;
  log.warn(
      "Integer compute raises the KL divergence from {:.3f} to {:.3f}, so the 4-bit matrices compute in float, which "
      "is slower. --integer-compute keeps it.",
      after, before);
  result = std::move(in_float);
  plan.lowerings.integer_compute = false;
  return true;
}

}  // namespace onnxquant
