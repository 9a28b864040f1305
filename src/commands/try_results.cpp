// Runs an application with the results of an output folder in the place of their float models.

#include "base/formatting/encoding.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "commands/output_folder.h"
#include "runtime/applications/hook_site.h"

namespace onnxquant {

void try_command(Arguments& arguments, Log& log) {
  const std::filesystem::path& folder = arguments.other.results;
  if (folder.empty()) reject("Missing the folder with the results, as in: quantize try FOLDER -- COMMAND");
  const std::map<std::uint64_t, std::filesystem::path> results = results_by_source(folder);
  const HookSite site({});
  for (const auto& [identity, result] : results) site.replace(identity, result);
  arguments.other.exit_status = run_in_our_place(arguments.other.program, site.variables());

  for (const std::string& trouble : site.troubles()) log.warn("{}", trouble);
  const std::vector<HookSite::Seen> models = site.models();
  std::string summary;
  for (const HookSite::Seen& seen : models) {
    const std::string name = seen.path.empty() ? "a model from memory" : seen.path.string();
    if (seen.is_replaced)
      summary += fmt::format("Replaced {} by {}\n", one_line(name), one_line(results.at(seen.identity).string()));
    if (!seen.obstacle.empty()) log.warn("Did not replace {}, since {}.", name, seen.obstacle);
    if (!seen.is_replaced && seen.obstacle.empty())
      log.warn("Did not replace {}, since no result in '{}' was made from those bytes.", name, folder.string());
  }
  if (models.empty())
    fail("the command loaded no ONNX model that could be seen, so none was replaced.\n{}", unseen_applications);
  if (summary.empty()) fail("the command ran on its own models, since none of them was replaced.");
  print_beside_application(arguments, summary);
}

}  // namespace onnxquant
