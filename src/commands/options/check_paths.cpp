#include "commands/options/check_paths.h"

#include <unistd.h>

#include "base/os/system.h"
#include "commands/options/option_table.h"
#include "data/hub/repository.h"
#include "data/sources/export_folder.h"
#include "data/sources/find_media.h"
#include "data/sources/recorded_models.h"
#include "model/graph/save.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

struct NamedPath {
  std::string role;
  fs::path path;
  bool may_be_folder = false;
};

std::vector<NamedPath> paths_of(const Arguments& arguments, Option::PathUse use) {
  std::vector<NamedPath> paths;
  for (const Option* option : all_options()) {
    if (option->path_use != use) continue;
    for (const fs::path& path : option->field.paths(arguments)) {
      const bool streams = option->path_kind == Option::PathKind::file_or_stream;
      if (is_standard_stream(path) && !streams) reject("--{} takes a file, and '-' is none.", option->name);
      if (use == Option::PathUse::read && option->name.ends_with("data") && is_hub_dataset(path)) continue;
      if (!is_standard_stream(path) && !(streams && use == Option::PathUse::read && is_named_model(path)))
        paths.push_back({.role = fmt::format("--{}", option->name),
                         .path = path,
                         .may_be_folder = option->path_kind == Option::PathKind::file_or_folder});
    }
  }
  return paths;
}

// Devices, such as /dev/null, may serve many purposes at once.
bool same_file(const fs::path& left, const fs::path& right) {
  std::error_code error;
  if (fs::is_other(left, error)) return false;
  return fs::equivalent(left, right, error) ||
         fs::weakly_canonical(fs::absolute(left), error) == fs::weakly_canonical(fs::absolute(right), error);
}

bool is_sample_in(const fs::path& folder, const fs::path& file) {
  std::error_code error;
  return fs::is_directory(folder, error) && is_sample_file(file) && fs::exists(file, error) &&
         lies_within(file, folder);
}

// Whether a file is a config or a part of a tokenizer, in one of the places where a run looks for those.
bool describes_model(const Arguments& arguments, const fs::path& file) {
  std::error_code error;
  if (!is_config_file(file) || !fs::exists(file, error)) return false;
  std::vector<fs::path> places{arguments.options.model_id};
  if (!arguments.files.model.empty()) {
    const fs::path beside = fs::absolute(arguments.files.model).parent_path();
    places.push_back(beside);
    if (beside.filename() == "onnx") places.push_back(beside.parent_path());
  }
  return std::ranges::any_of(
      places, [&](const fs::path& place) { return fs::equivalent(place, fs::absolute(file).parent_path(), error); });
}

void check_input(const NamedPath& input) {
  std::error_code error;
  const fs::file_status status = fs::status(input.path, error);
  if (status.type() == fs::file_type::not_found) reject("{}: '{}' does not exist.", input.role, input.path.string());
  if (error) reject("{}: cannot reach '{}': {}.", input.role, input.path.string(), error.message());
  if (fs::is_directory(status) && !input.may_be_folder) {
    reject("{}: '{}' is a folder. Name a file.", input.role, input.path.string());
  }
}

}  // namespace

std::vector<fs::path> written_paths(const Arguments& arguments) {
  std::vector<fs::path> paths;
  for (const auto use : {Option::PathUse::written, Option::PathUse::updated})
    std::ranges::transform(paths_of(arguments, use), std::back_inserter(paths), &NamedPath::path);
  return paths;
}

void check_paths(const Arguments& arguments, std::span<const fs::path> sidecars) {
  if (arguments.options.external_data == true && is_piped_or_device(arguments.files.output))
    reject("--external-data cannot go with this output: a stream has no sidecar. Leave one out.");
  std::vector<NamedPath> taken = paths_of(arguments, Option::PathUse::read);
  for (const NamedPath& input : taken) check_input(input);
  if (std::error_code error; fs::is_regular_file(arguments.options.labels, error))
    taken.push_back({.role = "--labels", .path = arguments.options.labels});
  for (const fs::path& sidecar : sidecars) taken.push_back({.role = "an input", .path = sidecar});

  std::vector<NamedPath> outputs = paths_of(arguments, Option::PathUse::written);
  const std::size_t replaced = outputs.size();
  std::ranges::move(paths_of(arguments, Option::PathUse::updated), std::back_inserter(outputs));
  const std::size_t named = outputs.size();

  if (!arguments.files.output.empty() && arguments.options.external_data == true) {
    outputs.push_back({.role = "the output's sidecar", .path = sidecar_path(arguments.files.output)});
  }
  for (const NamedPath& output : outputs) {
    with_context(output.role, [&] {
      check_writable(output.path);
      for (const NamedPath& other : taken) {
        if (same_file(output.path, other.path) || is_sample_in(other.path, output.path)) {
          reject("'{}' is also {}, which would be lost. Choose another path.", output.path.string(), other.role);
        }
      }
      if (is_recording(fs::absolute(output.path).parent_path()))
        reject("'{}' would lie in a recording. Choose another path.", output.path.string());
      if (describes_model(arguments, output.path))
        reject("'{}' belongs to the model, and would be lost. Choose another path.", output.path.string());
      const auto position = static_cast<std::size_t>(&output - outputs.data());
      if (!arguments.options.overwrite && (position < replaced || position >= named) &&
          fs::is_regular_file(output.path) && !is_stream(output.path)) {
        reject("'{}' exists, and --no-overwrite is given.", output.path.string());
      }
    });
    taken.push_back(output);
  }

  if (is_standard_stream(arguments.files.output) && ::isatty(STDOUT_FILENO) == 1) {
    reject("the model would be written to the terminal. Redirect standard output, or name a file with -o.");
  }
}

}  // namespace onnxquant
