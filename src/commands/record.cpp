// Runs an application, and keeps a sample of what it feeds each of its models.

#include "base/formatting/encoding.h"
#include "base/formatting/tables.h"
#include "base/os/folder_update.h"
#include "base/os/system.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "data/tensors/recorded_runs.h"
#include "report/summary.h"
#include "runtime/applications/gather_recording.h"

namespace onnxquant {
namespace {

// Returns the files of the recording that a new one replaces. Rejects a folder that holds anything else.
std::vector<std::filesystem::path> earlier_recording(const std::filesystem::path& folder, bool overwrite) {
  namespace fs = std::filesystem;
  with_context("--output", [&] { check_writable(folder / recording_index_name); });
  if (!fs::exists(folder) || fs::is_empty(folder)) return {};
  if (!is_recording(folder))
    reject("--output: '{}' is neither empty nor a recording. Choose another folder.", folder.string());
  if (!overwrite) reject("--output: '{}' exists, and --no-overwrite is given.", folder.string());
  std::vector<fs::path> files;
  for (const RecordedModel& model : read_recording(folder)) {
    files.insert(files.end(), {model.samples, fs::path(model.samples).replace_extension(recorded_steps_ending)});
    if (model.path.is_relative() && !model.path.has_parent_path()) files.push_back(model.path);
  }
  std::erase_if(files, [&](const fs::path& name) { return !fs::exists(folder / name); });
  return files;
}

void write_recording(const HookSite& site, const Arguments& arguments, std::size_t samples, Log& log) {
  const std::filesystem::path& folder = arguments.files.output;
  for (const std::string& trouble : site.troubles()) log.warn("{}", trouble);
  if (site.models().empty()) {
    const int status = arguments.other.exit_status;
    fail("the command{} ran no ONNX model that could be seen, so nothing was written.\n{}",
         status == 0 ? "" : fmt::format(" exited with {}, and", status), unseen_applications);
  }
  for (const HookSite::Seen& seen : site.models()) {
    if (!seen.path.empty() && lies_within(seen.path, folder))
      fail("the command has loaded '{}', which the new recording would replace. Record into another folder.",
           seen.path.string());
  }
  std::optional<FolderUpdate> update;
  const auto add = [&](const FileContent& file) {
    if (!update) {
      update.emplace(folder, std::filesystem::perms::owner_all);
      for (const std::filesystem::path& name : earlier_recording(folder, arguments.options.overwrite))
        update->remove(name);
    }
    update->add(file);
  };
  const std::vector<RecordedModel> models = gather_recording(site, samples, arguments.other.program, add, log);
  if (models.empty()) fail("no run of any model could be recorded, so nothing was written.");
  add({recording_index_name, {Buffer::own(recording_index_text(models))}, std::filesystem::perms::none});
  update->commit();

  Rows rows{{"model", "runs", "kept"}};
  for (const RecordedModel& model : models)
    rows.push_back({model.name.generic_string(), std::to_string(model.runs), std::to_string(model.kept_runs)});
  print_beside_application(arguments, "Recorded:\n" + aligned(rows, "lrr") + wrote_line(folder));
}

}  // namespace

void record_command(Arguments& arguments, Log& log) {
  constexpr std::uint64_t usual_bytes = std::uint64_t{512} << 20U;
  const Options& options = arguments.options;
  if (arguments.files.output.empty() || is_standard_stream(arguments.files.output))
    reject("Missing option '-o' / '--output': the folder for the recording.");
  std::ignore = earlier_recording(arguments.files.output, options.overwrite);
  const std::size_t samples = options.samples.value_or(default_data_samples);
  const HookSite site(
      {samples, options.samples ? std::numeric_limits<std::uint64_t>::max() : usual_bytes, options.seed});
  arguments.other.exit_status = run_in_our_place(arguments.other.program, site.variables());
  write_recording(site, arguments, samples, log);
}

}  // namespace onnxquant
