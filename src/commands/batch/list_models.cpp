#include "base/os/system.h"
#include "commands/batch/entries.h"
#include "commands/batch/record.h"
#include "data/sources/export_folder.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

fs::path common_folder(std::span<const fs::path> folders) {
  fs::path common = folders.empty() ? fs::path() : folders.front();
  for (const fs::path& folder : folders) {
    while (!lies_in(folder, common)) common = common.parent_path();
  }
  return common;
}

// Whether a file is an earlier output: it has a batch record, or lies beside X.onnx under a name that we give.
bool is_known_output(const fs::path& file) {
  const std::string& text = file.native();
  std::error_code ignored;
  const auto is_beside_source = [&](std::string_view ending) {
    return text.ends_with(ending) && fs::exists(text.substr(0, text.size() - ending.size()) + ".onnx", ignored);
  };
  return fs::exists(record_path(file), ignored) ||
         std::ranges::any_of(std::array{"_qdq.onnx", "_fp16.onnx", "_pre.onnx"}, is_beside_source);
}

// Returns the export folder that a graph would belong to.
fs::path folder_of_graph(const fs::path& file) {
  const fs::path folder = file.parent_path();
  return folder.filename() == "onnx" && !fs::exists(folder / "config.json") ? folder.parent_path() : folder;
}

// Whether the graphs of an export folder are one model. A single graph is that only on request, since its result would
// otherwise get another name than it has always had.
bool is_one_model(const fs::path& folder, const Arguments& arguments) {
  if (fs::exists(folder / "genai_config.json")) return true;
  const bool has_encoder = fs::exists(folder / "encoder_model.onnx") || fs::exists(folder / "onnx/encoder_model.onnx");
  return fs::exists(folder / "config.json") &&
         (has_encoder || arguments.batch.folders || !arguments.options.variants.empty());
}

// Sets each model's `place`, relative to `top` if it lies in there, and otherwise to the others' common folder.
void give_places(std::span<Listed> models, const fs::path& top) {
  const auto is_inside = [&](const Listed& listed) { return !top.empty() && lies_in(full_path(listed.model), top); };
  std::vector<fs::path> others;
  for (const Listed& listed : models) {
    if (!listed.is_output && !is_named_model(listed.model) && !is_inside(listed))
      others.push_back(full_path(listed.model).parent_path());
  }
  const fs::path top_of_others = common_folder(others);
  for (Listed& listed : models) {
    if (is_named_model(listed.model)) {
      const std::string& text = listed.model.native();
      listed.place =
          (fs::path("/") / split(text.substr(text.find(':') + 1), '?').front()).lexically_normal().relative_path();
      if (extension_of(listed.place) != ".onnx") listed.place /= "model.onnx";
    } else {
      listed.place = full_path(listed.model).lexically_relative(is_inside(listed) ? top : top_of_others);
    }
  }
}

}  // namespace

fs::path full_path(const fs::path& path) {
  const fs::path full = (fs::current_path() / path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

std::vector<Listed> list_models(const Arguments& arguments, Log& log) {
  std::vector<Listed> models;

  std::vector<fs::path> folders;
  for (const fs::path& source : arguments.batch.models) {
    if (is_named_model(source)) {
      models.push_back({.model = source});
    } else if (!fs::exists(source)) {
      reject("'{}' does not exist.", source.string());
    } else if (fs::is_directory(source)) {
      folders.push_back(is_one_model(source, arguments) ? full_path(source).parent_path() : full_path(source));
      const fs::path outputs = fs::weakly_canonical(full_path(arguments.files.output));
      const bool may_hold_outputs = !arguments.files.output.empty() && !lies_in(fs::canonical(source), outputs);
      for (const fs::path& file : files_below(source)) {
        if (extension_of(file) != ".onnx") continue;
        const bool is_among_outputs = may_hold_outputs && lies_in(fs::canonical(file.parent_path()), outputs);
        const fs::path folder = folder_of_graph(file);
        if (fs::exists(folder / folder_record_name) || is_one_model(folder, arguments)) {
          models.push_back({.model = folder, .is_output = is_among_outputs || fs::exists(folder / folder_record_name)});
        } else {
          models.push_back({.model = file, .is_output = is_among_outputs || is_known_output(file)});
        }
      }
    } else if (extension_of(source) == ".json") {
      folders.push_back(full_path(source).parent_path());
      std::ranges::move(read_manifest(source, arguments.files.output, log), std::back_inserter(models));
    } else {
      // A shell's *.onnx names the outputs of the last run too.
      models.push_back({.model = source, .is_output = is_known_output(source)});
    }
  }
  give_places(models, common_folder(folders));
  return models;
}

}  // namespace onnxquant
