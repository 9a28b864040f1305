#include "commands/folder_job.h"

#include "base/json/json_file.h"
#include "base/os/system.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "commands/options/option_table.h"
#include "commands/replacing.h"
#include "data/hub/repository.h"
#include "data/sources/find_media.h"

namespace onnxquant {

namespace fs = std::filesystem;

namespace {

std::string listed(std::span<const fs::path> paths) {
  return quoted_list(std::vector<std::string>(paths.begin(), paths.end()));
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

FolderJob::FolderJob(Arguments& arguments, const fs::path& root, Log& log)
    : log_(&log),
      overwrite_(arguments.options.overwrite),
      has_variants_(!arguments.options.variants.empty()),
      named_(arguments.files.model) {
  FileOptions& files = arguments.files;
  if (files.output.empty()) files.output = default_output_folder(root, arguments.options);
  if (lies_within(root, files.output))
    reject("--output: '{}' is or holds --model, which could be lost. Choose another folder.", files.output.string());
  source_ = open_export_folder(root, files.output);
  protect_export(arguments, root);
  is_set_ = source_.graphs.size() > 1 || has_variants_;
  files.is_from_folder = true;
  files.model = root / source_.graphs.front();
  if (is_piped_or_device(files.output) || extension_of(files.output) == ".onnx") {
    if (!is_set_) return;
    reject("--output: '{}' would be one file, but this run writes several. Name a folder; or one of {} with -m.",
           files.output.string(), listed(source_.graphs));
  }
  output_.emplace(files.output, arguments.options.overwrite);
  if (!is_set_) files.output /= source_.graphs.front();
}

void FolderJob::take_companions(const Arguments& arguments, std::span<const fs::path> sidecars) {
  const Options& options = arguments.options;
  // What the run reads as samples or writes as its own records is no part of the export, even if it lies in it.
  std::vector<fs::path> left_out{options.data, options.eval_data, options.plan, options.labels};
  std::ranges::copy(written_paths(arguments), std::back_inserter(left_out));
  left_out.insert(left_out.end(), sidecars.begin(), sidecars.end());
  std::erase_if(left_out, [&](const fs::path& path) { return path.empty() || is_stream(path) || !fs::exists(path); });
  const auto is_left_out = [&](const fs::path& name) {
    return std::ranges::any_of(left_out, [&](const fs::path& other) {
      return lies_within(source_.root / name, other) && (is_sample_file(name) || !lies_within(source_.root, other));
    });
  };
  std::vector<fs::path> other_graphs;
  for (const fs::path& name : source_.companions) {
    if (is_left_out(name)) continue;
    // A copy in memory costs less than a mapping, of which a process may only have some thousands.
    constexpr std::size_t small_file = 64U << 10U;
    Buffer bytes = read_file(source_.root / name);
    if (bytes.size() < small_file) bytes = Buffer::own(std::string(bytes.text()));
    companions_.push_back({output_.value().root() / name, {bytes}, permissions_in(source_.root, name)});
    if (extension_of(name) == ".onnx") other_graphs.push_back(name);
  }
  std::erase_if(source_.withheld, is_left_out);
  if (!source_.withheld.empty())
    log_->warn("The output leaves out what is private or links out of the folder: {}. To publish such a file, copy it.",
               listed(source_.withheld));
  if (!other_graphs.empty())
    log_->warn("Graphs in other subfolders than onnx/ are copied as they are: {}. Name one with -m to quantize it.",
               listed(other_graphs));
}

std::vector<fs::path> FolderJob::models_that_stay(const OutputFolder& output, std::span<const fs::path> written) const {
  OutputFolder::OtherModels others = output.other_models(written, stamp_);
  if (!others.outdated.empty())
    log_->warn("The new folder will not have {}, which an earlier run made from other weights, or did not finish.",
               listed(others.outdated));
  return std::move(others.current);
}

void FolderJob::prepare(const Arguments& arguments, std::span<const Arguments> results,
                        std::span<const fs::path> sidecars) {
  if (!output_) return;
  std::vector<fs::path> sources(sidecars.begin(), sidecars.end());
  for (const fs::path& graph : source_.graphs) sources.push_back(source_.root / graph);
  stamp_ = stamp_of(sources);
  take_companions(arguments, sidecars);

  std::vector<fs::path> models;
  for (const Arguments& result : results) {
    output_->check({models.emplace_back(result.files.output)});
    if (result.options.external_data == true)
      output_->check({result.files.output.string().append(sidecar_ending(result, sidecars))});
  }
  std::vector<fs::path> taken = models_that_stay(*output_, models);
  taken.push_back(output_->root() / folder_record_name);
  for (const FileContent& companion : companions_) {
    output_->check(companion);
    taken.push_back(companion.path);
  }
  for (const fs::path& record : written_paths(arguments)) {
    const auto is_it = [&](const fs::path& path) {
      return path.filename() == record.filename() && lies_within(path, record);
    };
    if (std::ranges::any_of(taken, is_it))
      reject("'{}' is also a file of the output folder, which would be lost. Choose another path.", record.string());
  }
}

void FolderJob::restore_names(Arguments& arguments) const {
  arguments.files.model = named_;
  if (output_) arguments.files.output = output_->root();
}

void FolderJob::write(std::vector<FileContent> models, const std::function<void()>& write_records) const {
  FolderUpdate update(output_.value().root(), fs::status(source_.root).permissions());
  // Another run may have changed the folder since this one began.
  const OutputFolder output(output_.value().root(), overwrite_);
  std::vector<fs::path> present;
  std::ranges::transform(models, std::back_inserter(present), &FileContent::path);
  const std::vector<fs::path> kept = models_that_stay(output, present);
  present.insert(present.end(), kept.begin(), kept.end());
  std::ranges::sort(present);

  std::vector<FileContent> files = companions_;
  const auto config = std::ranges::find(files, output.root() / "config.json", &FileContent::path);
  if (config != files.end() && (has_variants_ || !kept.empty()))
    describe_variants(*config, source_.root / "config.json", present);
  std::ranges::move(models, std::back_inserter(files));
  output.replace(update, files, kept, stamp_, write_records);
}

}  // namespace onnxquant
