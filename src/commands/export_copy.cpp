#include "commands/export_copy.h"

#include "base/json/json_file.h"
#include "base/os/hook_protocol.h"
#include "base/os/system.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "data/sources/find_media.h"
#include "data/sources/recorded_models.h"

namespace onnxquant {

namespace fs = std::filesystem;

namespace {

std::string listed(std::span<const fs::path> paths) {
  return quoted_list(std::vector<std::string>(paths.begin(), paths.end()));
}

// config.json tells transformers.js how many sidecars each file has, for all devices or for one. It also tells which
// variants take a float16 cache, as ours never do.
void describe_models(FileContent& config, const fs::path& source, std::span<const fs::path> models, bool has_variants) {
  constexpr const char* section = "transformers.js_config";
  constexpr const char* sidecars = "use_external_data_format";
  if (!has_variants && config.parts.front().text().find(section) == std::string_view::npos) return;
  Json json = read_json(source);
  if (!json.is_object()) return;
  Json own = json.value(section, Json::object());
  if (!own.is_object()) return;
  const auto forget_source = [&](Json& settings) {
    if (!settings.is_object()) return;
    settings.erase(sidecars);
    if (has_variants) settings.erase("kv_cache_dtype");
  };
  forget_source(own);
  if (own.contains("device_config")) std::ranges::for_each(own["device_config"], forget_source);
  for (const fs::path& file : models) {
    if (file.extension() == ".onnx_data") own[sidecars][file.stem().string() + ".onnx"] = 1;
  }
  if (own == json.value(section, Json::object())) return;
  json[section] = own;
  config.parts = {Buffer::own(to_text(json, 2))};
}

// genai_config.json may name bytes of a float sidecar, which graphs are to share. Each result has its own weights.
Buffer without_shared_weights(const fs::path& config, Buffer bytes) {
  constexpr const char* key = "shared_initializers";
  if (bytes.text().find(key) == std::string_view::npos) return bytes;
  Json json = read_json(config);
  if (!json.contains("model")) return bytes;
  for (Json& section : json["model"]) {
    if (section.is_object()) section.erase(key);
  }
  return Buffer::own(to_text(json, 4));
}

}  // namespace

void ExportCopy::take_companions(const Arguments& arguments, std::span<const fs::path> sidecars) {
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
    if (name == "genai_config.json") bytes = without_shared_weights(source_.root / name, bytes);
    companions_.push_back({root_ / name, {bytes}, permissions_in(source_.root, name)});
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

std::vector<fs::path> ExportCopy::models_that_stay(const OutputFolder& output,
                                                   std::span<const fs::path> written) const {
  OutputFolder::OtherModels others = output.other_models(written, stamp_);
  if (!others.outdated.empty())
    log_->warn("The new folder will not have {}, which an earlier run made from other weights, or did not finish.",
               listed(others.outdated));
  return std::move(others.current);
}

ExportCopy::ExportCopy(ExportFolder source, const Arguments& arguments, std::span<const Arguments> results,
                       std::span<const fs::path> sidecars, Log& log)
    : source_(std::move(source)),
      root_(arguments.files.output),
      log_(&log),
      overwrite_(arguments.options.overwrite),
      has_variants_(!arguments.options.variants.empty()) {
  const OutputFolder output(root_, overwrite_);
  std::vector<fs::path> sources(sidecars.begin(), sidecars.end());
  // The graphs of a recording lie elsewhere.
  const bool is_recorded = is_recording(source_.root);
  for (std::size_t at = 0; at < source_.graphs.size(); ++at)
    sources.push_back(is_recorded ? results[at].files.model : source_.root / source_.graphs[at]);
  stamp_ = stamp_of(sources);
  for (const Arguments& result : results.first(has_variants_ ? 0 : results.size())) {
    stamp_.identities[result.files.output.lexically_relative(root_).generic_string()] =
        hook::name_of_identity(hook::identity_of_file(result.files.model));
  }
  if (!is_recorded) permissions_ = fs::status(source_.root).permissions();
  take_companions(arguments, sidecars);

  std::vector<fs::path> models;
  for (const Arguments& result : results) {
    output.check({models.emplace_back(result.files.output)});
    if (result.options.external_data == true)
      output.check({result.files.output.string().append(sidecar_ending(result, sidecars))});
  }
  std::vector<fs::path> taken = models_that_stay(output, models);
  taken.push_back(root_ / folder_record_name);
  for (const FileContent& companion : companions_) {
    output.check(companion);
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

void ExportCopy::write(std::vector<FileContent> models, const std::function<void()>& write_records) const {
  FolderUpdate update(root_, permissions_);
  // Another run may have changed the folder since this one began.
  const OutputFolder output(root_, overwrite_);
  std::vector<fs::path> present;
  std::ranges::transform(models, std::back_inserter(present), &FileContent::path);
  const std::vector<fs::path> kept = models_that_stay(output, present);
  present.insert(present.end(), kept.begin(), kept.end());
  std::ranges::sort(present);

  std::vector<FileContent> files = companions_;
  const auto config = std::ranges::find(files, output.root() / "config.json", &FileContent::path);
  if (config != files.end())
    describe_models(*config, source_.root / "config.json", present, has_variants_ || !kept.empty());
  std::ranges::move(models, std::back_inserter(files));
  output.replace(update, files, kept, stamp_, write_records);
}

}  // namespace onnxquant
