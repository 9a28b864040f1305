#include "commands/main_job.h"

#include <onnx/onnx_pb.h>

#include "commands/destination.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "commands/options/settle.h"
#include "model/graph/proto.h"
#include "report/set_view.h"

namespace onnxquant {

Outcome run_main_job(Arguments& arguments, SampleReader* reader, Log& log) {
  ModelSet source = open_models(arguments, output_ending(arguments.options), reader, log);
  if (arguments.choice.is_tuning && source.graphs().size() == 1)
    name_tuning_chart(arguments, source.graphs().front().name);
  Destination destination(arguments, source, log);
  Job job(arguments, source, log);

  std::vector<Outcome> outcomes;
  std::string plan_text;
  for (const Variant& variant : forms_of(arguments.options)) {
    Form form = job.quantize(variant);
    destination.add(variant, form);
    outcomes.push_back(job.conclude(variant, form));
    plan_text = job.plan_text(form);
    if (!has_parts(source, arguments.options)) arguments = form.results.front().settled;
  }
  Outcome outcome = arguments.options.variants.empty() ? outcomes.front() : sum_up_variants(std::move(outcomes));
  outcome.result.warnings = log.warnings();
  std::move(destination).write(outcome, arguments, plan_text);
  return outcome;
}

Outcome run_main_job(const onnx::ModelProto& model, onnx::ModelProto& output, const Options& options,
                     SampleReader* reader, Log& log) {
  if (options.external_data == true) reject("--external-data needs an output path, and this result stays in memory.");
  if (!options.variants.empty()) reject("--variants needs an export folder, and this result stays in memory.");
  Arguments arguments{options};
  settle_without_formats(arguments, reader != nullptr);
  check_format(arguments, reader != nullptr);
  LoadedModel loaded = load_model(model);
  check_paths(arguments, loaded.sidecars);
  fetch_data(arguments, log);
  ModelSet source({std::move(loaded)}, arguments, reader);

  StagesResult done = std::move(Job(arguments, source, log).quantize({}).results.front());
  onnx::ModelProto result = to_proto(done.model);
  done.outcome.result.size_bytes = {source.graphs().front().size_bytes, result.ByteSizeLong()};
  write_with_records(done.outcome, done.settled, done.plan_text);
  if (!done.outcome.missed_gate) output = std::move(result);
  return std::move(done.outcome);
}

}  // namespace onnxquant
