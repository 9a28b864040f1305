#include "runtime/trial_run.h"

#include "data/synthetic/random_samples.h"
#include "model/passes/prepare.h"
#include "runtime/ort/session.h"

namespace onnxquant {

TrialRun trial_run(const Model& model) {
  Model normalized = model;
  normalize(normalized);
  Log unheard;
  const auto samples = random_samples(normalized, {.size = 1}, unheard);
  TrialRun run{.feed = samples->read(0)};
  run.outputs = Session(normalized, {.optimize = false}).run(run.feed);
  return run;
}

}  // namespace onnxquant
