#include "commands/files.h"

#include "base/formatting/encoding.h"
#include "base/os/descriptor.h"
#include "base/os/system.h"
#include "commands/options/check_paths.h"
#include "commands/options/option_table.h"
#include "commands/replacing.h"
#include "data/hub/repository.h"
#include "data/sources/hub_dataset.h"
#include "model/graph/save.h"

namespace onnxquant {
namespace {

void protect_sidecar(const Arguments& arguments) {
  const std::filesystem::path& output = arguments.files.output;
  if (arguments.options.external_data != true) return;
  if (const std::filesystem::path other = other_reader_of_sidecar(output); !other.empty())
    reject("the output's sidecar: '{}' holds the weights of '{}', which would be lost. Choose another path.",
           sidecar_path(output).string(), other.string());
}

}  // namespace

void require_model(const Arguments& arguments) {
  if (arguments.files.model.empty()) reject("Missing option '-m' / '--model'.");
}

std::string output_ending(const Options& options) {
  return options.precision == Precision::fp16 ? "_fp16.onnx" : "_qdq.onnx";
}

std::filesystem::path default_output(const std::filesystem::path& model, std::string_view ending) {
  return is_standard_stream(model) ? model : model.parent_path() / (model.stem() += ending);
}

std::filesystem::path default_output_beside(const std::filesystem::path& folder, std::string_view ending) {
  std::filesystem::path named = folder.lexically_normal();
  if (!named.has_filename()) named = named.parent_path();
  if (named.filename() == "." || named.filename() == "..") named = std::filesystem::canonical(named);
  return named += ending.substr(0, ending.rfind(".onnx"));
}

bool takes_one_model(const std::filesystem::path& output) {
  return is_piped_or_device(output) || extension_of(output) == ".onnx";
}

void name_tuning_chart(Arguments& arguments, const std::filesystem::path& graph) {
  const std::filesystem::path& output = arguments.files.output;
  if (!arguments.other.png.empty() || is_piped_or_device(output)) return;
  arguments.other.png =
      default_output(graph.empty() || takes_one_model(output) ? output : output / graph, "_tuning.png");
}

OpenedModel open_model(Arguments& arguments, std::string_view ending, Log& log) {
  require_model(arguments);
  auto& [model, output, config, is_from_folder] = arguments.files;
  const bool needs_output = output.empty() && !ending.empty();
  if (needs_output && !is_named_model(model)) output = default_output(model, ending);
  check_paths(arguments);
  fetch_data(arguments, log);

  const ModelFile file = locate_model(model, log);
  if (needs_output && is_named_model(model)) output = default_output(file.path.filename(), ending);
  // A file of the zoo is an input like any other, which no output may replace.
  if (!file.fetch_sidecar) model = file.path;
  if (needs_output) check_default_output(output, file.path);
  LoadedModel loaded = load_located(file);
  log.step("Loaded {} in {}", counted(all_nodes(loaded.model.graph).size(), "node"), byte_size(loaded.size_bytes));
  check_paths(arguments, loaded.sidecars);
  return {std::move(loaded), file.origin,
          std::filesystem::is_regular_file(file.path) && !is_standard_stream(file.path) ? file.path : ""};
}

void fetch_data(Arguments& arguments, Log& log) {
  Options& options = arguments.options;
  HubData training;
  if (is_hub_dataset(options.data)) {
    training = fetch_dataset(options.data, HubSplit::training, rows_for(options.samples), log);
    options.data = training.path;
  }
  if (!is_hub_dataset(options.eval_data)) return;
  // A split can have many gigabytes, and this many rows show a change of a point in accuracy.
  constexpr std::size_t most_rows = 2000;
  const HubData validation = fetch_dataset(options.eval_data, HubSplit::validation, most_rows, log);
  options.eval_data = validation.path;
  if (training.path != validation.path && !training.files.empty() && training.files == validation.files)
    log.warn("--eval-data is the same split as --data, so the check may use calibration samples.");
}

void inherit_sidecar(Arguments& arguments, std::span<const std::filesystem::path> sidecars) {
  std::optional<bool>& external = arguments.options.external_data;
  if (!external && !sidecars.empty() && !is_piped_or_device(arguments.files.output)) external = true;
  protect_sidecar(arguments);
}

std::vector<FileContent> output_files(const Model& model, Arguments& arguments,
                                      std::span<const std::filesystem::path> sidecars) {
  inherit_sidecar(arguments, sidecars);
  std::optional<bool>& external = arguments.options.external_data;
  if (!external) external = !is_piped_or_device(arguments.files.output) && needs_sidecar(model);
  check_paths(arguments, sidecars);
  protect_sidecar(arguments);
  std::vector<FileContent> files =
      model_files(model, arguments.files.output, *external, sidecar_ending(arguments, sidecars));
  if (std::error_code ignored; std::filesystem::is_regular_file(arguments.files.model, ignored)) {
    for (FileContent& file : files)
      file.most_permissions = std::filesystem::status(arguments.files.model).permissions();
  }
  return files;
}

std::filesystem::path stale_sidecar(const Arguments& arguments, std::span<const FileContent> files,
                                    std::span<const std::filesystem::path> sidecars) {
  const std::filesystem::path& output = arguments.files.output;
  const std::filesystem::path sidecar = sidecar_path(output);
  std::error_code ignored;
  const auto is_it = [&](const std::filesystem::path& other) {
    return std::filesystem::equivalent(sidecar, other, ignored);
  };
  if (!std::filesystem::is_regular_file(sidecar, ignored) || !std::filesystem::is_regular_file(output, ignored) ||
      std::ranges::any_of(sidecars, is_it) || std::ranges::any_of(files, is_it, &FileContent::path))
    return {};
  return reads_sidecar(output, sidecar.filename()) && other_reader_of_sidecar(output).empty() ? sidecar : "";
}

void remove_stale_sidecar(const std::filesystem::path& path) {
  if (!path.empty()) std::filesystem::remove(path);
}

std::uint64_t write_model(const Model& model, Arguments& arguments, std::span<const std::filesystem::path> sidecars) {
  const std::vector<FileContent> files = output_files(model, arguments, sidecars);
  const std::filesystem::path stale = stale_sidecar(arguments, files, sidecars);
  write_outputs(files);
  remove_stale_sidecar(stale);
  return total_size(files);
}

std::string_view sidecar_ending(const Arguments& arguments, std::span<const std::filesystem::path> sidecars) {
  const auto& [model, output, config, is_from_folder] = arguments.files;
  const bool keeps_ending = is_from_folder && !sidecars.empty() && sidecars.front().native().ends_with(".onnx_data") &&
                            output.filename() == model.filename();
  return keeps_ending || !arguments.options.variants.empty() ? "_data" : ".data";
}

void add_if_wanted(std::vector<FileContent>& files, const std::filesystem::path& path,
                   const std::function<std::string()>& make_text) {
  if (!path.empty()) files.push_back({.path = path, .parts = {Buffer::own(make_text())}});
}

void write_outputs(std::vector<FileContent> files) {
  const auto is_piped = [](const FileContent& file) { return is_standard_stream(file.path); };
  for (const FileContent& file : files) {
    if (is_piped(file)) write_standard_output(file.parts.front().text());
  }
  std::erase_if(files, is_piped);
  write_atomically(files);
}

void print_summary(const Arguments& arguments, const std::string& text) {
  if (arguments.messages.quiet) return;
  const bool is_taken = std::ranges::any_of(all_options(), [&](const Option* option) {
    return option->path_use == Option::PathUse::written &&
           std::ranges::any_of(option->field.paths(arguments), is_standard_output);
  });
  // The files are written, so a reader that has gone away is no failure.
  std::ignore = write_all(is_taken ? STDERR_FILENO : STDOUT_FILENO, printable(text));
}

void print_beside_application(const Arguments& arguments, const std::string& text) {
  if (!arguments.messages.quiet) std::ignore = write_all(STDERR_FILENO, printable(text));
}

}  // namespace onnxquant
