#include "commands/folder_job.h"

#include "base/os/system.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"

namespace onnxquant {

namespace fs = std::filesystem;

namespace {

bool holds(const fs::path& folder, const fs::path& path) {
  const fs::path inside =
      fs::weakly_canonical(fs::absolute(path)).lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
  return !inside.empty() && *inside.begin() != "..";
}

}  // namespace

FolderJob::FolderJob(Arguments& arguments) {
  FileOptions& files = arguments.files;
  if (files.output.empty()) {
    fs::path named = files.model.lexically_normal();
    if (!named.has_filename()) named = named.parent_path();
    if (named.filename() == "." || named.filename() == "..") named = fs::canonical(named);
    files.output = named += fs::path(output_ending(arguments.options)).stem();
  }
  if (holds(files.output, files.model))
    reject("--output: '{}' is or holds --model, which could be lost. Choose another folder.", files.output.string());
  source_ = open_export_folder(files.model, files.output);
  if (source_.graphs.size() > 1) {
    const std::vector<std::string> names(source_.graphs.begin(), source_.graphs.end());
    reject("--model: '{}' has several models: {}. Name one of the files.", files.model.string(), quoted_list(names));
  }
  files.is_from_folder = true;
  files.model /= source_.graphs.front();
  if (is_piped_or_device(files.output) || extension_of(files.output) == ".onnx") return;
  output_.emplace(files.output, arguments.options.overwrite);
  files.output /= source_.graphs.front();
}

void FolderJob::take_companions(const Arguments& arguments, std::span<const fs::path> sidecars) {
  if (!output_) return;
  const Options& options = arguments.options;
  // What the run reads as samples or writes as its own records is no part of the export, even if it lies in it.
  std::vector<fs::path> left_out{options.data,      options.eval_data,        options.report,
                                 options.save_plan, options.save_calibration, options.plan};
  left_out.insert(left_out.end(), sidecars.begin(), sidecars.end());
  std::erase(left_out, fs::path());
  for (const fs::path& name : source_.companions) {
    const auto holds_it = [&](const fs::path& other) { return holds(other, source_.root / name); };
    if (std::ranges::none_of(left_out, holds_it))
      output_->check(companions_.emplace_back(FileContent{output_->root() / name, {read_file(source_.root / name)}}));
  }
  output_->check({arguments.files.output});
  if (options.external_data == true)
    output_->check({arguments.files.output.string().append(sidecar_ending(arguments, sidecars))});
}

std::vector<FileContent> FolderJob::finish(std::vector<FileContent> model, Arguments& arguments) const {
  arguments.files.model = source_.root;
  if (!output_) return model;
  arguments.files.output = output_->root();
  model.insert(model.begin(), companions_.begin(), companions_.end());
  return output_->with_record(std::move(model));
}

void FolderJob::tidy_up(std::span<const FileContent> files) const {
  if (output_) output_->remove_stale(files);
}

}  // namespace onnxquant
