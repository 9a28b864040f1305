#include "commands/destination.h"

#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "commands/options/option_table.h"
#include "report/report_file.h"
#include "report/trade_off_view.h"

namespace onnxquant {
namespace {

// The runtimes of transformers.js do best without a sidecar, so a variant does not get one because its source has.
std::span<const std::filesystem::path> inherited_sidecars(const SetGraph& graph, const Variant& variant) {
  return std::span(graph.sidecars).first(variant.name.empty() ? graph.sidecars.size() : 0);
}

}  // namespace

Destination::Destination(const Arguments& arguments, const ModelSet& source, Log& log) : source_(&source) {
  const std::optional<ExportFolder>& folder = source.folder();
  const bool is_one_model = takes_one_model(arguments.files.output);
  if (is_one_model && has_parts(source, arguments.options))
    reject("--output: '{}' would be one file, but this run writes several. Name a folder; or one of {} with -m.",
           arguments.files.output.string(),
           quoted_list(std::vector<std::string>(folder->graphs.begin(), folder->graphs.end())));
  std::vector<Arguments> results;
  std::vector<std::filesystem::path> sidecars;
  for (const SetGraph& graph : source.graphs()) {
    sidecars.insert(sidecars.end(), graph.sidecars.begin(), graph.sidecars.end());
    for (const Variant& variant : forms_of(arguments.options))
      check_paths(results.emplace_back(for_result(arguments, graph, variant)), graph.sidecars);
  }
  if (folder && !is_one_model) folder_.emplace(*folder, arguments, results, sidecars, log);
}

Arguments Destination::for_result(Arguments arguments, const SetGraph& graph, const Variant& variant) const {
  if (source_->folder()) {
    arguments.files.model = graph.path;
    if (!takes_one_model(arguments.files.output)) arguments.files.output /= variant.file_for(graph.name);
  }
  inherit_sidecar(arguments, inherited_sidecars(graph, variant));
  return arguments;
}

void Destination::add(const Variant& variant, Form& form) {
  for (std::size_t at = 0; at < form.results.size(); ++at) {
    const SetGraph& graph = source_->graphs()[at];
    auto& [model, outcome, plan_text, settled] = form.results[at];
    Arguments own = for_result(settled, graph, variant);
    std::vector<FileContent> files = output_files(model, own, inherited_sidecars(graph, variant));
    settled.options.external_data = own.options.external_data;
    outcome.result.size_bytes = {graph.size_bytes, total_size(files)};
    outcome.options_text = to_text(options_json(own), -1);
    if (!folder_) stale_sidecar_ = stale_sidecar(own, files, graph.sidecars);
    for (FileContent& file : files) {
      if (has_parts(*source_, own.options)) {
        for (Buffer& bytes : file.parts) bytes = spill_.spill(bytes);
      }
      files_.push_back(std::move(file));
    }
  }
}

void Destination::write(const Outcome& outcome, const Arguments& arguments, const std::string& plan_text) && {
  if (folder_ && !outcome.missed_gate) {
    folder_->write(std::move(files_), [&] { write_with_records(outcome, arguments, plan_text); });
    return;
  }
  write_with_records(outcome, arguments, plan_text, files_);
  if (!outcome.missed_gate) remove_stale_sidecar(stale_sidecar_);
}

// The model is written last, so that whoever waits for it also finds the other files.
void write_with_records(const Outcome& outcome, const Arguments& arguments, const std::string& plan_text,
                        std::span<const FileContent> models) {
  const std::uint64_t size = outcome.result.size_bytes.after;
  if (const auto most = arguments.options.max_size; most && static_cast<double>(size) > std::ldexp(*most, 20))
    fail("the result takes {}, which is over --max-size. That is a fault in onnxquant; a lower value avoids it.",
         byte_size(size));
  std::vector<FileContent> files;
  add_if_wanted(files, arguments.options.save_plan, [&] { return plan_text; });
  add_if_wanted(files, arguments.options.report, [&] { return report_text(outcome, options_json(arguments)); });
  add_if_wanted(files, arguments.other.png,
                [&] { return trade_off_png(*outcome.trade_off, arguments.files.model.filename().string()); });
  if (!outcome.missed_gate) files.insert(files.end(), models.begin(), models.end());
  write_outputs(std::move(files));
}

}  // namespace onnxquant
