// Writes the file that --save-calibration would. Merging the files of all shards gives the file of a single run.

#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/settle.h"
#include "commands/options/shard.h"
#include "commands/options/stage_options.h"
#include "commands/recognize_decoder.h"
#include "model/graph/fingerprint.h"
#include "report/summary.h"
#include "runtime/statistics/statistics_file.h"
#include "search/run_samples.h"

namespace onnxquant {
namespace {

Statistics measure_shard(Model model, const Arguments& arguments, const ModelOrigin& origin, Log& log) {
  const Options& options = arguments.options;
  model = normalized(std::move(model), input_shapes_of(options));
  const DataOptions data = data_options_of(arguments, origin);
  const Executor executor = executor_of(options, log);
  const SampleUses uses{.calibration = true};
  const auto decoder = recognize_decoder(model, options, data, log);
  if (!decoder) require_no_decoder_options(options);
  Samples samples =
      (decoder ? decoder_samples(model, *decoder,
                                 open_decoder_text(model, *decoder, text_options_of(options), data, uses, executor),
                                 executor)
               : open_run_samples(model, data, uses, log))
          .calibration;
  samples.indices = parse_shard(arguments.other.shard).of(std::move(samples.indices));
  if (samples.indices.empty()) return {};
  model = prepare(std::move(model), preparation_of(options), run_constants, log);
  const std::array requests{unscaled(float_activations(GraphIndex(model)))};
  return collect_statistics(model, requests, Detail::histogram, samples, executor).front();
}

}  // namespace

void calibrate_command(Arguments& arguments, Log& log) {
  const std::vector<std::filesystem::path>& parts = arguments.options.load_calibration;
  if (!parts.empty() && !arguments.other.shard.empty())
    reject("--shard cannot go with --load-calibration: nothing would be measured.");
  settle_without_formats(arguments);
  auto [loaded, origin] = open_model(arguments, "_calibration.json", log);

  const std::string identity = fingerprint(loaded.model);
  const Statistics statistics =
      parts.empty() ? measure_shard(std::move(loaded.model), arguments, origin, log) : read_statistics(parts, identity);
  const Edition edition = parts.empty() ? Edition::latest : edition_of_statistics(parts.front(), identity);
  const auto [number, count] = parse_shard(arguments.other.shard);
  write_outputs({{.path = arguments.files.output,
                  .parts = {Buffer::own(statistics_text(statistics, identity, edition, {number, count}))}}});
  print_summary(arguments, fmt::format("Samples: {}\n{}", statistics.samples, wrote_line(arguments.files.output)));
}

}  // namespace onnxquant
