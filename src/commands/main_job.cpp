#include "commands/main_job.h"

#include <onnx/onnx_pb.h>

#include "commands/files.h"
#include "commands/folder_job.h"
#include "commands/gather_facts.h"
#include "commands/options/check_paths.h"
#include "commands/options/option_table.h"
#include "commands/options/settle.h"
#include "commands/recognize_task.h"
#include "commands/replacing.h"
#include "commands/set_job.h"
#include "report/advice.h"
#include "report/report_file.h"
#include "report/trade_off_view.h"

namespace onnxquant {
namespace {

// The model is written last, so that whoever waits for it also finds the other files.
void write_with_records(const StagesResult& done, const Arguments& arguments, const std::vector<FileContent>& model) {
  const Outcome& outcome = done.outcome;
  if (const auto most = arguments.options.max_size;
      most && static_cast<double>(outcome.result.size_bytes.after) > std::ldexp(*most, 20))
    fail("the result takes {}, which is over --max-size. That is a fault in onnxquant; a lower value avoids it.",
         byte_size(outcome.result.size_bytes.after));
  std::vector<FileContent> files;
  add_if_wanted(files, arguments.options.save_plan, [&] { return done.plan_text; });
  add_if_wanted(files, arguments.options.report, [&] { return report_text(outcome, options_json(arguments)); });
  add_if_wanted(files, arguments.other.png,
                [&] { return trade_off_png(*outcome.trade_off, arguments.files.model.filename().string()); });
  if (!outcome.missed_gate) files.insert(files.end(), model.begin(), model.end());
  write_outputs(std::move(files));
}

void write_folder(const StagesResult& done, Arguments& arguments, const FolderJob& folder,
                  std::vector<FileContent> models) {
  folder.restore_names(arguments);
  const auto write_records = [&] { write_with_records(done, arguments, {}); };
  if (done.outcome.missed_gate) {
    write_records();
  } else {
    folder.write(std::move(models), write_records);
  }
}

}  // namespace

StagesResult run_and_assess(Model model, Arguments& arguments, const StageOptions& stages, Log& log) {
  Options& options = arguments.options;
  mark_as_quantized(model);
  StagesResult done = run_stages(std::move(model), stages, executor_of(options, log));
  Outcome& outcome = done.outcome;
  if (stages.sample_uses.calibration && !options.samples) options.samples = outcome.calibration_samples;
  outcome.reason = arguments.choice.reason;
  outcome.accepts = [settled = arguments](std::string_view flags) { return would_accept(settled, flags); };
  Gates gates = gates_of(arguments);
  // The tuner has held its result against the labels itself.
  if (outcome.trade_off) gates.max_drop.reset();
  outcome.missed_gate = missed_gate(outcome, options, gates);
  outcome.is_judged_with_others = stages.part.samples != nullptr;
  if (!outcome.missed_gate) advise(outcome, options, log);
  outcome.result.warnings = log.warnings();
  return done;
}

Outcome run_main_job(Arguments& arguments, Search search, SampleReader* reader, Log& log) {
  require_model(arguments);
  std::optional<FolderJob> folder = FolderJob::open(arguments, log);
  if (folder && folder->is_set()) {
    if (search == Search::tuning)
      reject("tune is for one graph, and this folder has several. Name one of its files with -m.");
    auto [outcome, files] = run_set_job(arguments, *folder, reader, log);
    write_folder({.outcome = outcome}, arguments, *folder, std::move(files));
    return outcome;
  }
  settle_without_formats(arguments, reader != nullptr);
  check_format(arguments, reader != nullptr);
  auto [loaded, origin] = open_model(arguments, output_ending(arguments.options), log);
  if (folder) origin = origin_of_export(folder->source().root);
  DataOptions data = data_options_of(arguments, origin, reader);
  // The tuner treats a language model like any other.
  const Facts facts = search == Search::none ? gather_facts(loaded.model, arguments, data, log)
                                             : Facts{kind_of_samples(loaded.model, arguments.options, data),
                                                     arguments.files.is_from_folder};
  settle(arguments, facts, log);
  inherit_sidecar(arguments, loaded.sidecars);
  const std::filesystem::path& output = arguments.files.output;
  if (search == Search::tuning && arguments.other.png.empty() && !is_piped_or_device(output))
    arguments.other.png = output.parent_path() / (output.stem().string() + "_tuning.png");
  check_paths(arguments, loaded.sidecars);
  if (folder) folder->prepare(arguments, {&arguments, 1}, loaded.sidecars);

  const auto tuning = search == Search::tuning ? std::optional(tuning_goal_of(arguments)) : std::nullopt;
  StageOptions stages = stage_options_of(arguments, std::move(data), tuning, facts.decoder);
  if (!tuning) recognize_task(loaded.model, arguments.options, stages, log);
  StagesResult done = run_and_assess(std::move(loaded.model), arguments, stages, log);

  std::vector<FileContent> files = output_files(done.model, arguments, loaded.sidecars);
  done.outcome.result.size_bytes = {loaded.size_bytes, total_size(files)};
  if (folder && folder->writes_folder()) {
    write_folder(done, arguments, *folder, std::move(files));
    return std::move(done.outcome);
  }
  const std::filesystem::path stale = stale_sidecar(arguments, files, loaded.sidecars);
  if (folder) folder->restore_names(arguments);
  write_with_records(done, arguments, files);
  if (!done.outcome.missed_gate) remove_stale_sidecar(stale);
  return std::move(done.outcome);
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

  DataOptions data = data_options_of(arguments, {}, reader);
  const Facts facts = gather_facts(loaded.model, arguments, data, log);
  settle(arguments, facts, log);
  StageOptions stages = stage_options_of(arguments, std::move(data), {}, facts.decoder);
  recognize_task(loaded.model, arguments.options, stages, log);
  StagesResult done = run_and_assess(std::move(loaded.model), arguments, stages, log);

  onnx::ModelProto result = to_proto(done.model);
  done.outcome.result.size_bytes = {loaded.size_bytes, result.ByteSizeLong()};
  write_with_records(done, arguments, {});
  if (!done.outcome.missed_gate) output = std::move(result);
  return std::move(done.outcome);
}

}  // namespace onnxquant
