// Writes the file that --save-calibration would. Merging the files of all shards gives the file of a single run.

#include "base/json/json_file.h"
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
  const std::vector<std::filesystem::path>& stored = arguments.options.load_calibration;
  if (!stored.empty() && !arguments.other.shard.empty())
    reject("--shard cannot go with --load-calibration: nothing would be measured.");
  const SampleUses& uses = arguments.choice.sample_uses.emplace(SampleUses{.calibration = true});
  ModelSet source = open_models(arguments, "_calibration.json", nullptr, log);
  const Shard shard = parse_shard(arguments.other.shard);

  const auto measure = [&](const SetGraph& graph, Model model) {
    Fed fed = source.feed(graph, std::move(model), arguments, log);
    Samples samples = fed.workload->open(fed.model, uses, fed.executor).calibration;
    samples.indices = shard.of(std::move(samples.indices));
    return measure_every_tensor(std::move(fed.model), preparation_of(arguments.options), samples, fed.executor);
  };
  StoredParts parts;
  std::string summary;
  for (const SetGraph& graph : source.graphs()) {
    Model model = source.take(graph);
    const std::string identity = fingerprint(model);
    const Statistics statistics = stored.empty() ? measure(graph, std::move(model)) : read_statistics(stored, identity);
    const Edition edition = stored.empty() ? Edition::latest : edition_of_statistics(stored.front(), identity);
    parts.emplace_back(graph.name.generic_string(),
                       statistics_text(statistics, identity, edition, {shard.number, shard.count}));
    summary += samples_line(source, graph, statistics.samples);
  }
  std::ranges::sort(parts);
  write_outputs({{.path = arguments.files.output, .parts = {Buffer::own(join_stored(parts, -1))}}});
  print_summary(arguments, summary + wrote_line(arguments.files.output));
}

}  // namespace onnxquant
