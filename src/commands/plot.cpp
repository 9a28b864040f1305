// Turns a profile of ONNX Runtime into a table and a chart.

#include "base/formatting/encoding.h"
#include "base/os/system.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "report/summary.h"
#include "report/time_table.h"

namespace onnxquant {

void plot_command(Arguments& arguments, Log& log) {
  const PlotOptions& plot = arguments.plot;
  const std::filesystem::path& png = arguments.other.png;
  if (plot.profile.empty()) reject("Missing argument 'PROFILE.json'. quantize profile writes one.");
  if (extension_of(png) == ".svg" || extension_of(png) == ".pdf" || extension_of(png).starts_with(".jp"))
    reject("--png writes a PNG file, whatever its name. End it in .png.");
  check_paths(arguments);

  const Profile profile = with_context(plot.profile.string(), [&] {
    return parse_profile(repair_profile(decode_text(read_file(plot.profile).text())), log);
  });
  const TimeTable table(profile, {.by_node = plot.kind == PlotKind::profile_node, .with_shape = plot.with_shape});

  std::vector<FileContent> files;
  add_if_wanted(files, plot.csv, [&] { return table_csv(table); });
  add_if_wanted(files, png,
                [&] { return table_png(table, plot.title.empty() ? plot.profile.filename().string() : plot.title); });
  write_outputs(std::move(files));
  const std::size_t most_rows = arguments.messages.verbose > 0 ? table.rows.size() : 30;
  print_summary(arguments, table_text(table, most_rows) + wrote_line(plot.csv) + wrote_line(png));
}

}  // namespace onnxquant
