#include "commands.h"
#include "pipeline/tune.h"

namespace onnxquant {

void tune_command(const Job& job, Log& log) {
  Job tuning = job;
  settle_tuning(tuning);
  quantize_command(tuning, log);
}

}  // namespace onnxquant
