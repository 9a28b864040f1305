#include "runtime/applications/gather_recording.h"

#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/system.h"
#include "data/conform.h"
#include "data/tensors/recorded_runs.h"
#include "model/graph/fingerprint.h"
#include "model/ops/state.h"
#include "model/passes/prepare.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

// Returns the runs of each of a model's files whose name has this infix.
std::vector<std::vector<RecordedRun>> runs_in_files(const HookSite& site, std::uint64_t identity, const char* infix,
                                                    std::size_t most) {
  std::vector<std::vector<RecordedRun>> files;
  const std::string start = site.file_of(identity, infix);
  for (const fs::directory_entry& entry : fs::directory_iterator(site.folder())) {
    if (entry.path().native().starts_with(start)) files.push_back(parse_runs(read_file(entry.path()), most));
  }
  return files;
}

bool is_unusable(const RecordedRun& run) {
  return std::ranges::any_of(run.feed, [](const auto& input) { return !has_usable_values(input.second, input.first); });
}

// Returns the positions of the runs with the most and the fewest bytes, and then with the extremes of each axis.
std::vector<std::size_t> extreme_runs(std::span<const RecordedRun> runs) {
  std::map<std::pair<std::string, std::size_t>, std::vector<std::pair<std::int64_t, std::size_t>>> sizes;
  for (std::size_t at = 0; at < runs.size(); ++at) {
    sizes[{}].emplace_back(std::ssize(runs[at].stored.bytes()), at);
    for (const auto& [name, tensor] : runs[at].feed) {
      for (std::size_t axis = 0; axis < tensor.rank(); ++axis)
        sizes[{name, axis}].emplace_back(tensor.shape()[axis], at);
    }
  }
  std::vector<std::size_t> extremes;
  for (const auto& [axis, seen] : sizes) {
    const auto [least, greatest] = std::ranges::minmax(seen);
    if (least.first != greatest.first) extremes.insert(extremes.end(), {greatest.second, least.second});
  }
  return extremes;
}

// Returns up to `count` different runs in their order, with the extreme shapes among them.
std::vector<RecordedRun> choose_samples(const HookSite& site, const HookSite::Seen& seen, std::size_t count, Log& log) {
  std::vector<RecordedRun> runs;
  for (std::vector<RecordedRun>& file : runs_in_files(site, seen.identity, hook::sample_infix, 1))
    std::ranges::move(file, std::back_inserter(runs));
  std::ranges::sort(runs, {}, &RecordedRun::number);
  std::set<std::string> contents;
  std::erase_if(runs, [&](const RecordedRun& run) {
    const std::string_view inputs = run.stored.text().substr(sizeof(hook::RunHeader));
    return !contents.insert(stable_hash(inputs.substr(0, inputs.size() - sizeof(run.number)))).second;
  });
  if (const std::size_t unusable = std::erase_if(runs, is_unusable); unusable > 0)
    log.warn("{}: the recording leaves out {} with NaN or infinity in an input.", seen.name(),
             counted(unusable, "run"));
  if (runs.size() <= count) return runs;

  std::set<std::size_t> kept;
  for (const std::size_t at : extreme_runs(runs)) {
    if (kept.size() < std::max<std::size_t>(count / 2, std::min<std::size_t>(count, 2))) kept.insert(at);
  }
  std::vector<std::size_t> others(runs.size());
  std::iota(others.begin(), others.end(), 0);
  std::erase_if(others, [&](std::size_t at) { return kept.contains(at); });
  for (std::size_t at = 0, room = count - kept.size(); at < room; ++at) kept.insert(others[at * others.size() / room]);
  std::vector<RecordedRun> chosen;
  chosen.reserve(kept.size());
  for (const std::size_t at : kept) chosen.push_back(std::move(runs[at]));
  return chosen;
}

// Returns the longest unbroken row of runs, and of equally long ones the last.
std::vector<RecordedRun> choose_steps(const HookSite& site, std::uint64_t identity) {
  std::vector<RecordedRun> best;
  for (std::vector<RecordedRun>& row :
       runs_in_files(site, identity, hook::steps_infix, std::numeric_limits<std::size_t>::max())) {
    if (row.empty()) continue;
    // The end of an earlier row may still follow it.
    const std::uint64_t first = row.front().first_step;
    row.erase(
        std::ranges::find_if(row, [&](const RecordedRun& run) { return run.first_step != first || is_unusable(run); }),
        row.end());
    if (best.empty() || std::pair(row.size(), first) > std::pair(best.size(), best.front().first_step))
      best = std::move(row);
  }
  return best;
}

FileContent private_file(fs::path name, std::span<const RecordedRun> runs) {
  FileContent file{std::move(name), {}, fs::perms::none};
  std::ranges::transform(runs, std::back_inserter(file.parts), &RecordedRun::stored);
  return file;
}

fs::path path_among(std::span<const std::string> hints, const fs::path& copy, std::uint64_t identity) {
  for (const std::string& hint : hints) {
    const std::string path = hint.substr(hint.starts_with('-') ? hint.find('=') + 1 : 0);
    std::error_code ignored;
    if (fs::file_size(path, ignored) == fs::file_size(copy) && hook::identity_of_file(path) == identity)
      return fs::absolute(path);
  }
  return {};
}

// Each name starts as a whole path. It keeps the file's name, below the nearest folder that tells namesakes apart.
void shorten_names(std::span<RecordedModel> models) {
  std::map<fs::path, std::vector<RecordedModel*>> namesakes;
  for (RecordedModel& model : models) namesakes[model.name.filename()].push_back(&model);
  for (const auto& [file, group] : namesakes) {
    std::vector<fs::path> folders;
    for (const RecordedModel* model : group) folders.push_back(model->name.parent_path());
    const auto are_apart = [&] {
      std::set<fs::path> names{""};
      return std::ranges::all_of(folders,
                                 [&](const fs::path& folder) { return names.insert(folder.filename()).second; });
    };
    while (!are_apart() && std::ranges::all_of(folders, &fs::path::has_filename))
      for (fs::path& folder : folders) folder = folder.parent_path();
    const bool has_folders = are_apart();
    for (std::size_t at = 0; at < group.size(); ++at)
      group[at]->name =
          group.size() == 1 ? file : (has_folders ? folders[at].filename() : fs::path(std::to_string(at + 1))) / file;
  }
}

}  // namespace

std::vector<RecordedModel> gather_recording(const HookSite& site, std::size_t samples,
                                            std::span<const std::string> hints,
                                            const std::function<void(const FileContent&)>& add, Log& log) {
  constexpr std::size_t fewest_steps = 8;
  std::vector<RecordedModel> models;
  for (const HookSite::Seen& seen : site.models()) {
    const auto leave_out = [&](std::string_view cause) { log.warn("{} is left out: {}", seen.name(), cause); };
    const std::vector<RecordedRun> runs = choose_samples(site, seen, samples, log);
    if (runs.empty() && !seen.obstacle.empty()) leave_out(seen.obstacle + '.');
    if (runs.empty() && seen.obstacle.empty())
      leave_out(seen.runs == 0 ? "it was loaded, but never run." : "none of its runs could be kept.");
    if (runs.empty()) continue;
    if (!seen.obstacle.empty()) log.warn("Some runs of {} are not recorded: {}.", seen.name(), seen.obstacle);

    const fs::path copy = site.file_of(seen.identity, hook::copy_ending);
    const bool is_at_path = !seen.path.empty() && hook::identity_of_file(seen.path) == seen.identity;
    if (!is_at_path && hook::identity_of_file(copy) != seen.identity) {
      if (seen.path.empty()) leave_out("no copy of it could be kept.");
      if (!seen.path.empty())
        leave_out(fs::exists(seen.path)
                      ? "its file has changed since the application loaded it."
                      : "its files are gone. Let the application load it from a place where they stay.");
      continue;
    }
    Model model;
    bool has_state = false;
    try {
      model = load_model(is_at_path ? seen.path : copy).model;
      has_state = runs.front().feed.size() > 1 && !find_state(GraphIndex(normalized(model))).empty();
    } catch (const Error& error) {
      leave_out(error.what());
      continue;
    }

    const std::string stem = std::to_string(models.size() + 1);
    const fs::path hinted = seen.path.empty() ? path_among(hints, copy, seen.identity) : seen.path;
    const RecordedModel& recorded =
        models.emplace_back(RecordedModel{hinted.empty() ? fs::path(seen.name()) : hinted.lexically_normal(),
                                          is_at_path ? seen.path : fs::path(stem + ".onnx"), fingerprint(model),
                                          fs::path(stem) += recorded_samples_ending, seen.runs, runs.size()});
    add(private_file(recorded.samples, runs));
    if (!is_at_path) add({recorded.path, {read_file(copy)}, fs::perms::none});
    if (const auto steps = has_state ? choose_steps(site, seen.identity) : std::vector<RecordedRun>{};
        steps.size() >= fewest_steps)
      add(private_file(fs::path(stem) += recorded_steps_ending, steps));
  }
  shorten_names(models);
  return models;
}

}  // namespace onnxquant
