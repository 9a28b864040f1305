// Writes the file that --save-calibration would. Merging the files of all shards gives the file of a single run.

#include "commands/commands.h"
#include "commands/files.h"
#include "commands/model_set.h"
#include "commands/options/settle.h"
#include "commands/options/shard.h"
#include "commands/planner.h"
#include "model/graph/fingerprint.h"
#include "report/summary.h"
#include "runtime/statistics/statistics_file.h"

namespace onnxquant {

void calibrate_command(Arguments& arguments, Log& log) {
  const std::vector<std::filesystem::path>& parts = arguments.options.load_calibration;
  if (!parts.empty() && !arguments.other.shard.empty())
    reject("--shard cannot go with --load-calibration: nothing would be measured.");
  ModelSet source = open_models(arguments, "_calibration.json", nullptr, log);
  const SetGraph& graph = source.graphs().front();
  Model model = source.take(graph);

  const std::string identity = fingerprint(model);
  const auto measure = [&] {
    Fed fed = source.feed(graph, std::move(model), arguments, {.calibration = true}, log);
    Samples& samples = fed.samples.calibration;
    samples.indices = parse_shard(arguments.other.shard).of(std::move(samples.indices));
    return measure_every_tensor(std::move(fed.model), preparation_of(arguments.options), samples, fed.executor);
  };
  const Statistics statistics = parts.empty() ? measure() : read_statistics(parts, identity);
  const Edition edition = parts.empty() ? Edition::latest : edition_of_statistics(parts.front(), identity);
  const auto [number, count] = parse_shard(arguments.other.shard);
  write_outputs({{.path = arguments.files.output,
                  .parts = {Buffer::own(statistics_text(statistics, identity, edition, {number, count}))}}});
  print_summary(arguments, fmt::format("Samples: {}\n{}", statistics.samples, wrote_line(arguments.files.output)));
}

}  // namespace onnxquant
