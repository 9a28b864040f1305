#include "pipeline/run_job.h"

#include <onnx/onnx_pb.h>

#include "graph/load.h"
#include "graph/proto.h"
#include "graph/save.h"
#include "pipeline/check_paths.h"
#include "pipeline/model_files.h"
#include "pipeline/model_source.h"
#include "pipeline/report.h"
#include "pipeline/settings.h"
#include "support/error.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {
namespace {

Outcome run_loaded(LoadedModel loaded, const Job& job, SampleReader* reader, Log& log) {
  log.step("Loaded {} in {}", counted(all_nodes(loaded.model.graph).size(), "node"), byte_size(loaded.size_bytes));
  check_paths(job, loaded.sidecars);
  Outcome outcome = run_stages(std::move(loaded.model), job, reader, log);
  outcome.result.size_bytes.before = loaded.size_bytes;
  outcome.result.warnings = log.warnings();
  return outcome;
}

// The model goes last, so that whoever waits for it finds the rest.
void write_with_records(const Outcome& outcome, const std::vector<FileContent>& model) {
  const Job& job = outcome.job;
  std::vector<FileContent> files;
  if (!job.save_plan.empty()) files.push_back({.path = job.save_plan, .parts = {Buffer::own(outcome.plan_text)}});
  if (!job.report.empty()) files.push_back({.path = job.report, .parts = {Buffer::own(report_text(outcome))}});
  if (outcome.trade_off)
    add_if_wanted(files, job.png, [&] { return trade_off_png(*outcome.trade_off, job.model.filename().string()); });
  if (!outcome.missed_gate) files.insert(files.end(), model.begin(), model.end());
  write_outputs(std::move(files));
}

}  // namespace

Outcome run_job(Job job, SampleReader* reader, Log& log) {
  require_model(job);
  job = settle(std::move(job), reader != nullptr, log);
  check_paths(job);

  LoadedModel loaded = fetch_model(job, log);
  const std::vector<std::filesystem::path> sidecars = loaded.sidecars;
  inherit_sidecar(job, sidecars);
  if (job.tunes && job.png.empty() && !is_standard_stream(job.output) && !is_stream(job.output)) {
    job.png = job.output.parent_path() / (job.output.stem().string() + "_tuning.png");
  }
  Outcome outcome = run_loaded(std::move(loaded), job, reader, log);

  const std::vector<FileContent> files = output_files(outcome.model, outcome.job, sidecars);
  outcome.result.size_bytes.after = total_size(files);
  write_with_records(outcome, files);
  return outcome;
}

Outcome run_job(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options, SampleReader* reader,
                Log& log) {
  if (options.external_data == true) reject("--external-data needs an output path, and this result stays in memory.");
  const Job job = settle(Job{options}, reader != nullptr, log);
  check_paths(job);

  Outcome outcome = run_loaded(load_model(model), job, reader, log);
  onnx::ModelProto result = to_proto(outcome.model);
  outcome.result.size_bytes.after = result.ByteSizeLong();
  write_with_records(outcome, {});
  if (!outcome.missed_gate) output = std::move(result);
  return outcome;
}

}  // namespace onnxquant
