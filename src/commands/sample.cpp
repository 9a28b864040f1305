// Writes what calibration would see into a folder, as 0000.npz, 0001.npz and so on, in the data's order. Each of
// several graphs gets a subfolder.

#include <mutex>

#include "base/os/folder_update.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "commands/model_set.h"
#include "data/tensors/npy.h"
#include "report/summary.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

fs::path sample_name(std::size_t position) { return fmt::format("{:04}.npz", position); }

// Returns the names of the numbered files, which all give way to the new samples. Rejects a folder in which they may
// not.
std::vector<fs::path> earlier_samples(const fs::path& folder, bool overwrite) {
  std::vector<fs::path> names;
  if (!fs::is_directory(folder)) return names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    const auto number = parse_number<std::size_t>(path.stem().string());
    if (!number || path.filename() != sample_name(*number)) continue;
    if (!overwrite) reject("--output: '{}' exists, and --no-overwrite is given.", path.string());
    if (!is_own_npz(path))
      reject("--output: '{}' is no sample that quantize wrote, and would be lost. Remove it, or choose another folder.",
             path.string());
    names.push_back(path.filename());
  }
  return names;
}

// Small data is written whole, so that a run on the folder holds out the same samples.
Samples samples_to_write(const SampleSplit& split, const Options& options) {
  Samples samples = split.calibration;
  if (!options.data.empty() && samples.dataset->size() <= options.samples.value_or(default_data_samples)) {
    std::ranges::copy(split.held_out.indices, std::back_inserter(samples.indices));
    std::ranges::sort(samples.indices);
  }
  return samples;
}

void write_samples(const Samples& samples, const fs::path& folder, const fs::path& subfolder, bool overwrite,
                   FolderUpdate& update, Log& log) {
  for (const fs::path& name : earlier_samples(folder / subfolder, overwrite)) update.remove(subfolder / name);
  std::mutex mutex;
  Executor{.log = &log}.for_each(samples, "Writing", [&](std::size_t position, const Feed& feed) {
    const FileContent file{subfolder / sample_name(position), {Buffer::own(npz_bytes(feed))}};
    const std::scoped_lock lock(mutex);
    update.add(file);
  });
}

}  // namespace

void sample_command(Arguments& arguments, Log& log) {
  require_model(arguments);
  const std::filesystem::path folder = arguments.files.output;
  if (folder.empty() || is_standard_stream(folder))
    reject("Missing option '-o' / '--output': the folder for the samples.");
  if (std::error_code ignored; std::filesystem::equivalent(folder, arguments.options.data, ignored))
    reject("--output: '{}' is also --data. Choose another folder.", folder.string());
  arguments.files.output = folder / sample_name(0);  // The path checks are for files, so the first file stands for all.
  const SampleUses& uses = arguments.choice.sample_uses.emplace(SampleUses{.calibration = true, .may_guess = true});
  ModelSet source = open_models(arguments, "", nullptr, log);
  const auto subfolder_of = [&](const SetGraph& graph) {
    return source.graphs().size() > 1 ? fs::path(graph.name).replace_extension() : fs::path();
  };
  for (const SetGraph& graph : source.graphs())
    std::ignore = earlier_samples(folder / subfolder_of(graph), arguments.options.overwrite);

  std::optional<FolderUpdate> update;
  std::string summary;
  for (const SetGraph& graph : source.graphs()) {
    Fed fed = source.feed(graph, source.take(graph), arguments, log);
    const SampleSplit split = fed.workload->open(fed.model, uses, fed.executor);
    const Samples samples = samples_to_write(split, arguments.options);
    if (!update) update.emplace(folder);
    write_samples(samples, folder, subfolder_of(graph), arguments.options.overwrite, *update, log);
    std::vector<DataUse> data = fed.workload->usage(split, uses).data;
    for (DataUse& use : data) use.samples = samples.indices.size();
    summary += samples_line(source, graph, samples.indices.size()) + (is_decoder(graph.role) ? "" : data_lines(data));
  }
  update->commit();
  print_summary(arguments, summary + wrote_line(folder));
}

}  // namespace onnxquant
