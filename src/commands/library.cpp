#include "commands/main_job.h"
#include "onnxquant/quantize.h"

namespace onnxquant {
namespace {

Result result_of(Outcome outcome) {
  if (outcome.missed_gate) throw Error(Error::Kind::gate_missed, *outcome.missed_gate);
  return std::move(outcome.result);
}

}  // namespace

Result quantize(const std::filesystem::path& model, const std::filesystem::path& output, const Options& options,
                SampleReader* samples) {
  Log log;
  Arguments arguments{options, {model, output}};
  return result_of(run_main_job(arguments, samples, log));
}

Result quantize(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options,
                SampleReader* samples) {
  Log log;
  return result_of(run_main_job(model, output, options, samples, log));
}

}  // namespace onnxquant
