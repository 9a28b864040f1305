#include "commands.h"
#include "pipeline/print_job.h"
#include "support/system.h"

namespace onnxquant {

void print_command(const Job& job, Log& log) { write_result(print_job(job, log)); }

}  // namespace onnxquant
