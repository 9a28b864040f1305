#include "base/os/system.h"
#include "commands/batch/entries.h"
#include "commands/batch/record.h"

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

// Whether a file is an earlier output: it has a batch record, or is X_qdq.onnx beside X.onnx. An X_fp16.onnx is often a
// download, so its name alone does not count.
bool is_known_output(const fs::path& file) {
  constexpr std::string_view ending = "_qdq.onnx";
  const std::string& text = file.native();
  std::error_code ignored;
  return fs::exists(record_path(file), ignored) ||
         (text.ends_with(ending) && fs::exists(text.substr(0, text.size() - ending.size()) + ".onnx", ignored));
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
      folders.push_back(full_path(source));
      const fs::path outputs = fs::weakly_canonical(full_path(arguments.files.output));
      const bool may_hold_outputs = !arguments.files.output.empty() && !lies_in(fs::canonical(source), outputs);
      for (const fs::path& file : files_below(source)) {
        if (extension_of(file) != ".onnx") continue;
        const bool is_among_outputs = may_hold_outputs && lies_in(fs::canonical(file.parent_path()), outputs);
        models.push_back({.model = file, .is_output = is_among_outputs || is_known_output(file)});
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
