#include "pipeline/check_paths.h"

#include <string>
#include <vector>

#include "datasets/tensor_files.h"
#include "graph/save.h"
#include "images/decode.h"
#include "pipeline/model_source.h"
#include "pipeline/option_table.h"
#include "support/atomic_write.h"
#include "support/error.h"
#include "support/system.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

struct NamedPath {
  std::string role;
  fs::path path;
};

std::vector<NamedPath> paths_of(const Job& job, Option::PathUse use) {
  std::vector<NamedPath> paths;
  for (const Option* option : all_options()) {
    if (option->path_use != use) continue;
    for (const fs::path& path : option->field.paths(job)) {
      const bool streams = option->name == "model" || option->name == "output";
      if (is_standard_stream(path) && !streams) reject("--{} takes a file, and '-' is none.", option->name);
      if (!is_standard_stream(path) && !(option->name == "model" && is_named_model(path)))
        paths.push_back({.role = fmt::format("--{}", option->name), .path = path});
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
  const fs::path inside = fs::weakly_canonical(fs::absolute(file), error)
                              .lexically_relative(fs::weakly_canonical(fs::absolute(folder), error));
  return fs::is_directory(folder, error) && !inside.empty() && *inside.begin() != ".." &&
         (is_tensor_file(file) || is_image_file(file)) && fs::exists(file, error);
}

void check_input(const NamedPath& input) {
  std::error_code error;
  const fs::file_status status = fs::status(input.path, error);
  if (status.type() == fs::file_type::not_found) reject("{}: '{}' does not exist.", input.role, input.path.string());
  if (error) reject("{}: cannot reach '{}': {}.", input.role, input.path.string(), error.message());
  if (fs::is_directory(status) && !input.role.ends_with("data")) {
    reject("{}: '{}' is a folder. Name a file.", input.role, input.path.string());
  }
}

}  // namespace

void check_paths(const Job& job, std::span<const fs::path> sidecars) {
  std::vector<NamedPath> taken = paths_of(job, Option::PathUse::read);
  for (const NamedPath& input : taken) check_input(input);
  for (const fs::path& sidecar : sidecars) taken.push_back({.role = "an input", .path = sidecar});

  std::vector<NamedPath> outputs = paths_of(job, Option::PathUse::written);
  const std::size_t replaced = outputs.size();
  std::ranges::move(paths_of(job, Option::PathUse::updated), std::back_inserter(outputs));
  const std::size_t named = outputs.size();
  const bool to_file = !job.output.empty() && !is_standard_stream(job.output);
  if (to_file && job.external_data == true) {
    outputs.push_back({.role = "the output's sidecar", .path = sidecar_path(job.output)});
  }
  for (const NamedPath& output : outputs) {
    with_context(output.role, [&] {
      check_writable(output.path);
      for (const NamedPath& other : taken) {
        if (same_file(output.path, other.path) || is_sample_in(other.path, output.path)) {
          reject("'{}' is also {}, which would be lost. Choose another path.", output.path.string(), other.role);
        }
      }
      const auto position = static_cast<std::size_t>(&output - outputs.data());
      if (!job.overwrite && (position < replaced || position >= named) && fs::is_regular_file(output.path) &&
          !is_stream(output.path)) {
        reject("'{}' exists, and --no-overwrite is given.", output.path.string());
      }
    });
    taken.push_back(output);
  }

  if (is_standard_stream(job.output) && is_terminal(stdout)) {
    reject("the model would be written to the terminal. Redirect standard output, or name a file with -o.");
  }
}

}  // namespace onnxquant
