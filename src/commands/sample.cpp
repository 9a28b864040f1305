// Writes what calibration would see into a folder, as 0000.npz, 0001.npz and so on, in the data's order.

#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/settle.h"
#include "commands/options/stage_options.h"
#include "data/tensors/npy.h"
#include "report/summary.h"

namespace onnxquant {

void sample_command(Arguments& arguments, Log& log) {
  require_model(arguments);
  const std::filesystem::path folder = arguments.files.output;
  if (folder.empty() || is_standard_stream(folder))
    reject("Missing option '-o' / '--output': the folder for the samples.");
  if (std::error_code ignored; std::filesystem::equivalent(folder, arguments.options.data, ignored))
    reject("--output: '{}' is also --data. Choose another folder.", folder.string());
  const auto file = [&](std::size_t position) { return folder / fmt::format("{:04}.npz", position); };
  arguments.files.output = file(0);  // The path checks are for files, so the first file stands for all.
  settle_without_formats(arguments);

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
  Executor{.log = &log}.for_each(samples, "Writing", [&](std::size_t position, const Feed& feed) {
    write_file(file(position), npz_bytes(feed), position == 0 ? Leftovers::cleared : Leftovers::left);
  });

  const std::size_t count = samples.indices.size();
  if (std::filesystem::exists(file(count)))
    log.warn("'{}' and any later files are from an earlier run. Remove them before you use the folder.",
             file(count).string());
  print_summary(arguments, fmt::format("Samples: {}\n{}", count, wrote_line(folder)));
}

}  // namespace onnxquant
