#include "commands/folder_job.h"

#include "base/json/json_file.h"
#include "base/os/system.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "commands/options/option_table.h"
#include "data/hub/repository.h"
#include "data/sources/find_media.h"

namespace onnxquant {

namespace fs = std::filesystem;

namespace {

bool holds(const fs::path& folder, const fs::path& path) {
  const fs::path inside =
      fs::weakly_canonical(fs::absolute(path)).lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
  return !inside.empty() && *inside.begin() != "..";
}

// config.json tells transformers.js which files have a sidecar, and which take a float16 cache, as ours never do.
void describe_variants(FileContent& config, const fs::path& source, std::span<const fs::path> models) {
  constexpr const char* section = "transformers.js_config";
  Json json = read_json(source);
  if (!json.is_object()) return;
  Json own = json.value(section, Json::object());
  if (!own.is_object()) return;
  own.erase("kv_cache_dtype");
  own.erase("use_external_data_format");
  for (const fs::path& file : models) {
    if (file.extension() == ".onnx_data") own["use_external_data_format"][file.stem().string() + ".onnx"] = 1;
  }
  if (own == json.value(section, Json::object())) return;
  json[section] = own;
  config.parts = {Buffer::own(to_text(json, 2))};
}

}  // namespace

fs::path default_output_folder(const fs::path& folder, const Options& options) {
  fs::path named = folder.lexically_normal();
  if (!named.has_filename()) named = named.parent_path();
  if (named.filename() == "." || named.filename() == "..") named = fs::canonical(named);
  return named += fs::path(output_ending(options)).stem();
}

std::optional<FolderJob> FolderJob::open(Arguments& arguments, Log& log) {
  FileOptions& files = arguments.files;
  const bool has_variants = !arguments.options.variants.empty();
  std::error_code ignored;
  if (fs::is_directory(files.model, ignored)) return FolderJob(arguments, fs::path(files.model), log);
  if (is_named_model(files.model) && !is_piped_or_device(files.output) && extension_of(files.output) != ".onnx") {
    check_values(arguments);
    const bool wants_folder =
        has_variants || files.output.native().ends_with('/') || fs::is_directory(files.output, ignored);
    if (const auto root = fetch_export_folder(files.model, wants_folder, log)) {
      if (files.output.empty())
        files.output =
            default_output_folder(fs::path(parse_hub_name(files.model)->repository).filename(), arguments.options);
      return FolderJob(arguments, *root, log);
    }
  }
  if (has_variants)
    reject(
        "--variants needs an export folder after -m, and a folder after -o, since transformers.js reads the configs "
        "too.");
  return std::nullopt;
}

FolderJob::FolderJob(Arguments& arguments, const fs::path& root, Log& log) : named_(arguments.files.model) {
  FileOptions& files = arguments.files;
  if (files.output.empty()) files.output = default_output_folder(root, arguments.options);
  if (holds(files.output, root))
    reject("--output: '{}' is or holds --model, which could be lost. Choose another folder.", files.output.string());
  source_ = open_export_folder(root, files.output);
  if (!source_.other_graphs.empty()) {
    log.warn("The output leaves out {}, since only the graphs at the top of the folder and in onnx/ are taken.",
             quoted_list(std::vector<std::string>(source_.other_graphs.begin(), source_.other_graphs.end())));
  }
  is_set_ = source_.graphs.size() > 1 || !arguments.options.variants.empty();
  files.is_from_folder = true;
  files.model = root / source_.graphs.front();
  if (is_piped_or_device(files.output) || extension_of(files.output) == ".onnx") {
    if (!is_set_) return;
    reject("--output: '{}' would be one file, but this run writes several. Name a folder; or one of {} with -m.",
           files.output.string(), quoted_list(std::vector<std::string>(source_.graphs.begin(), source_.graphs.end())));
  }
  output_.emplace(files.output, arguments.options.overwrite);
  if (!is_set_) files.output /= source_.graphs.front();
}

void FolderJob::take_companions(const Arguments& arguments, std::span<const fs::path> sidecars) {
  if (!output_) return;
  const Options& options = arguments.options;
  // What the run reads as samples or writes as its own records is no part of the export, even if it lies in it.
  std::vector<fs::path> left_out{options.data,      options.eval_data,        options.report,
                                 options.save_plan, options.save_calibration, options.plan,
                                 options.labels};
  left_out.insert(left_out.end(), sidecars.begin(), sidecars.end());
  std::erase_if(left_out, [](const fs::path& path) { return path.empty() || is_stream(path); });
  for (const fs::path& name : source_.companions) {
    const auto holds_it = [&](const fs::path& other) {
      return holds(other, source_.root / name) && (is_sample_file(name) || !holds(other, source_.root));
    };
    if (std::ranges::none_of(left_out, holds_it))
      output_->check(companions_.emplace_back(FileContent{output_->root() / name, {read_file(source_.root / name)}}));
  }
}

void FolderJob::check_model(const Arguments& arguments, std::span<const fs::path> sidecars) const {
  if (!output_) return;
  output_->check({arguments.files.output});
  if (arguments.options.external_data == true)
    output_->check({arguments.files.output.string().append(sidecar_ending(arguments, sidecars))});
}

std::vector<FileContent> FolderJob::finish(std::vector<FileContent> models, Arguments& arguments) {
  arguments.files.model = named_;
  if (!output_) return models;
  arguments.files.output = output_->root();
  std::vector<FileContent> files = companions_;
  if (!arguments.options.variants.empty()) {
    std::vector<fs::path> present = output_->keep_other_models(models);
    std::ranges::transform(models, std::back_inserter(present), &FileContent::path);
    const auto config = std::ranges::find(files, output_->root() / "config.json", &FileContent::path);
    if (config != files.end()) describe_variants(*config, source_.root / "config.json", present);
  }
  std::ranges::move(models, std::back_inserter(files));
  return output_->with_record(std::move(files));
}

void FolderJob::tidy_up(std::span<const FileContent> files) const {
  if (output_) output_->remove_stale(files);
}

}  // namespace onnxquant
