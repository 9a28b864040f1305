// Writes what calibration would see into a folder, as 0000.npz, 0001.npz and so on, in the data's order.

#include <mutex>

#include "base/os/folder_update.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/settle.h"
#include "commands/options/stage_options.h"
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

}  // namespace

void sample_command(Arguments& arguments, Log& log) {
  require_model(arguments);
  const std::filesystem::path folder = arguments.files.output;
  if (folder.empty() || is_standard_stream(folder))
    reject("Missing option '-o' / '--output': the folder for the samples.");
  if (std::error_code ignored; std::filesystem::equivalent(folder, arguments.options.data, ignored))
    reject("--output: '{}' is also --data. Choose another folder.", folder.string());
  arguments.files.output = folder / sample_name(0);  // The path checks are for files, so the first file stands for all.
  settle_without_formats(arguments);
  std::ignore = earlier_samples(folder, arguments.options.overwrite);

  auto [loaded, origin] = open_model(arguments, "", log);
  const Model model = normalized(std::move(loaded.model), input_shapes_of(arguments.options));
  const SampleSplit split =
      open_samples(model, data_options_of(arguments, origin), {.calibration = true, .may_guess = true}, log);
  Samples samples = split.calibration;
  // Small data is written whole, so that a run on the folder holds out the same samples.
  if (!arguments.options.data.empty() &&
      samples.dataset->size() <= arguments.options.samples.value_or(default_data_samples)) {
    std::ranges::copy(split.held_out.indices, std::back_inserter(samples.indices));
    std::ranges::sort(samples.indices);
  }
  FolderUpdate update(folder);
  for (const fs::path& name : earlier_samples(folder, arguments.options.overwrite)) update.remove(name);
  std::mutex mutex;
  Executor{.log = &log}.for_each(samples, "Writing", [&](std::size_t position, const Feed& feed) {
    const FileContent file{sample_name(position), {Buffer::own(npz_bytes(feed))}};
    const std::scoped_lock lock(mutex);
    update.add(file);
  });
  update.commit();

  std::vector<DataUse> data = split.data;
  for (DataUse& use : data) use.samples = samples.indices.size();
  print_summary(arguments,
                fmt::format("Samples: {}\n{}{}", samples.indices.size(), data_lines(data), wrote_line(folder)));
}

}  // namespace onnxquant
