#include "commands/batch/entries.h"

#include "commands/batch/record.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "commands/options/config.h"
#include "commands/options/option_table.h"
#include "commands/options/settle.h"
#include "commands/replacing.h"
#include "model/graph/save.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr std::array set_by_the_batch{"model", "output", "report"};

void lay_over(Arguments& arguments, GivenOptions level, Log& log) {
  for (const char* name : set_by_the_batch) {
    const auto given = level.extract(name);
    if (given && !given.mapped().origin.empty()) log.warn("{}: is ignored in a batch.", given.mapped().origin);
  }
  apply_options(level, arguments);
}

// From the weakest to the strongest: --config, the manifest's shared keys, calib.npz, quantize.json, the model's keys
// in the manifest, and the flags.
void add_own_options(const Listed& listed, Arguments& arguments, Log& log) {
  const auto beside = [&](const char* name) {
    const fs::path path = (fs::is_directory(listed.model) ? listed.model : listed.model.parent_path()) / name;
    return !is_named_model(listed.model) && fs::exists(fs::symlink_status(path)) ? path : fs::path();
  };
  const fs::path data = beside("calib.npz");
  lay_over(arguments, listed.shared, log);
  if (!data.empty()) {
    arguments.options.data = data;
    if (lower_case(arguments.options.task) == "random") arguments.options.task.clear();
  }
  if (const fs::path config = beside("quantize.json"); !config.empty())
    lay_over(arguments, read_config(config, log), log);
  lay_over(arguments, listed.own, log);
  lay_over(arguments, GivenOptions(arguments.flags), log);
  if (data.empty() || arguments.options.data != data) return;
  if (lower_case(arguments.options.task) == "random") {
    arguments.options.data.clear();
  } else {
    // --input and --dim describe random inputs, so they apply only to the models without data.
    arguments.options.input.clear();
    arguments.options.dim.clear();
  }
}

Entry entry_of(const Listed& listed, const Arguments& batch, Log& log) {
  Entry entry{.name = listed.place.generic_string(), .arguments = batch};
  Arguments& arguments = entry.arguments;
  arguments.batch.models.clear();
  arguments.files.config = arguments.options.report = arguments.batch.junit = arguments.files.output = fs::path();
  arguments.files.model = listed.model;
  for (const char* name : {"models", "config", "junit"}) arguments.flags.erase(name);
  try {
    add_own_options(listed, arguments, log);
  } catch (const Error& error) {
    entry.fault = error.what();
  }
  const bool goes_beside = batch.files.output.empty() && !is_named_model(listed.model);
  const fs::path mirrored = goes_beside ? listed.model : batch.files.output / listed.place;
  arguments.files.output = fs::is_directory(listed.model)
                               ? default_output_beside(mirrored, output_ending(arguments.options))
                               : default_output(mirrored, output_ending(arguments.options));
  if (!listed.output.empty()) {
    arguments.files.output = listed.output;
    entry.has_named_output = true;
    entry.name += " -> " + listed.output.filename().string();
  }
  return entry;
}

// Rejects flags that contradict each other, unless some model's own options resolve the contradiction.
void check_flags(std::span<const Entry> entries, Arguments batch) {
  batch.files.output.clear();
  check_paths(batch);
  const auto check = [](Arguments arguments) {
    settle_without_formats(arguments);
    check_format(arguments, /*has_reader=*/false);
  };
  try {
    check(batch);
  } catch (const Error&) {
    const bool is_mended = std::ranges::any_of(entries, [&](const Entry& entry) {
      try {
        check(entry.arguments);
        return true;
      } catch (const Error&) {
        return false;
      }
    });
    if (!is_mended) throw;
  }
}

// An X_fp16.onnx beside X.onnx is no source, but it may be a download and not our own output.
void protect_downloads(std::span<const Entry> entries) {
  for (const Entry& entry : entries) {
    const FileOptions& files = entry.arguments.files;
    if (entry.has_named_output || fs::exists(record_path(files.output))) continue;
    with_context("without --force", [&] { check_default_output(files.output, files.model); });
  }
}

}  // namespace

std::vector<fs::path> written_files(const Arguments& arguments) {
  std::vector files{arguments.files.output, arguments.options.save_plan, arguments.options.save_calibration};
  std::erase(files, fs::path());
  return files;
}

void check_clashes(std::span<const Entry> entries, const Arguments& batch) {
  std::map<fs::path, std::string> uses;
  const auto real = [](const fs::path& path) {
    std::error_code error;
    const fs::path resolved = fs::weakly_canonical(full_path(path), error);
    return error ? full_path(path) : resolved;
  };
  const auto read = [&](const fs::path& path) { uses.try_emplace(real(path), "an input"); };
  const auto write = [&](const fs::path& path, const std::string& use) {
    if (path.empty() || is_stream(path)) return;
    const auto [earlier, is_new] = uses.try_emplace(real(path), use);
    if (!is_new)
      reject("'{}' would be both {} and {}. Give one of them another path, as with -o.", path.string(), earlier->second,
             use);
  };
  for (const fs::path& path : batch.batch.models) {
    if (extension_of(path) == ".json") read(path);
  }
  read(batch.files.config);
  for (const Entry& entry : entries) {
    for (const Option* option : main_options()) {
      if (option->path_use == Option::PathUse::read) std::ranges::for_each(option->field.paths(entry.arguments), read);
    }
    std::ranges::for_each(entry.sidecars, read);
    read(entry.arguments.files.model.parent_path() / "quantize.json");
  }
  for (const Entry& entry : entries) {
    const std::string use = fmt::format("written for '{}'", entry.arguments.files.model.string());
    for (const fs::path& path : written_files(entry.arguments)) write(path, use);
    write(sidecar_path(entry.arguments.files.output), use);
  }
  write(batch.options.report, "the report");
  write(batch.batch.junit, "the JUnit file");
}

Entries make_entries(const Arguments& arguments, Log& log) {
  if (arguments.batch.models.empty())
    reject("Name the folders, the models or the manifest first, as in: quantize batch zoo/ -o quantized/");
  if (is_standard_stream(arguments.files.output) ||
      (fs::exists(arguments.files.output) && !fs::is_directory(arguments.files.output)))
    reject("--output: '{}' is no folder, and a batch needs one.", arguments.files.output.string());
  Entries entries;
  std::set<fs::path> seen;
  for (const Listed& listed : list_models(arguments, log)) {
    if (!listed.is_in_manifest && !seen.insert(full_path(listed.model)).second) continue;
    if (listed.is_output) {
      entries.earlier_outputs.push_back(listed.model.string());
    } else {
      entries.models.push_back(entry_of(listed, arguments, log));
    }
  }
  if (entries.models.empty()) {
    reject("There is no model to quantize in '{}'. {}", arguments.batch.models[0].string(),
           entries.earlier_outputs.empty() ? "A folder is searched for .onnx files."
                                           : "Earlier outputs are taken only from a manifest.");
  }
  std::ranges::stable_sort(entries.models, {}, &Entry::name);
  check_flags(entries.models, arguments);
  check_clashes(entries.models, arguments);
  if (!arguments.batch.force) protect_downloads(entries.models);
  return entries;
}

}  // namespace onnxquant
