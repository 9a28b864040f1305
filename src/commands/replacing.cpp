#include "commands/replacing.h"

#include "base/json/json_file.h"
#include "base/os/system.h"
#include "commands/options/check_paths.h"
#include "model/graph/save.h"
#include "report/printing/outline.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr const char* mark_key = "quantized_by";
constexpr const char* mark_value = "onnxquant";

bool has_content(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && fs::file_size(path, ignored) > 0;
}

std::optional<Outline> outline_of_model(const fs::path& path) {
  if (!has_content(path)) return std::nullopt;
  try {
    const Buffer bytes = read_file(path);
    const auto skimmed = skim(bytes.text());
    return skimmed && skimmed->kind == ProtoKind::model ? std::optional(make_outline(*skimmed, {})) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_marked(const std::optional<Outline>& model) {
  return model && model->metadata.contains(mark_key) && model->metadata.at(mark_key) == mark_value;
}

// Stored files name their format, and every report has a version and its warnings.
bool is_record(const fs::path& path) {
  try {
    const Json json = read_json(path);
    const bool is_stored = json.contains("format") && json["format"].dump().starts_with("\"onnxquant-");
    return is_stored || (json.contains("version") && json.contains("warnings"));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void mark_as_quantized(Model& model) { set_metadata(model, mark_key, mark_value); }

void check_default_output(const fs::path& output, const fs::path& model) {
  if (extension_of(output) != ".onnx" || !has_content(output)) return;
  const auto present = outline_of_model(output);
  if (is_marked(present)) return;
  // Repositories ship a model_fp16.onnx. The other endings are our own, unless the file shows that another tool made
  // it: we keep the producer of the source.
  if (!output.native().ends_with("_fp16.onnx")) {
    const auto source = outline_of_model(model);
    const auto tool = [](const Outline& outline) { return split(outline.producer, ' ').front(); };
    if (!present || !source || tool(*present) == tool(*source)) return;
  }
  reject("'{}' would be replaced, but it is no result of quantize. Remove it, or name the output with -o.",
         output.string());
}

bool reads_sidecar(const fs::path& model, const std::string& name) {
  const auto outline = outline_of_model(model);
  return outline && outline->sidecars.contains(name);
}

fs::path other_reader_of_sidecar(const fs::path& output) {
  const fs::path sidecar = sidecar_path(output);
  if (!has_content(sidecar)) return {};
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(output).parent_path())) {
    const fs::path& other = entry.path();
    if (extension_of(other) != ".onnx" || other.filename() == output.filename() || entry.is_symlink() ||
        fs::exists(sidecar_path(other)))
      continue;
    if (reads_sidecar(other, sidecar.filename())) return output.parent_path() / other.filename();
  }
  return {};
}

void protect_export(const Arguments& arguments, const fs::path& root) {
  const fs::path& output = arguments.files.output;
  for (const fs::path& path : written_paths(arguments)) {
    if (!has_content(path) || is_stream(path)) continue;
    const fs::path folder = fs::absolute(path).parent_path();
    if (!lies_within(folder, root) || lies_within(folder, output)) continue;
    const bool is_chart = path == arguments.other.png && extension_of(path) == ".png";
    if (extension_of(path) == ".onnx" ? is_marked(outline_of_model(path)) : is_chart || is_record(path)) continue;
    reject("'{}' is a file of --model, which would be lost. Choose another path.", path.string());
  }
}

}  // namespace onnxquant
