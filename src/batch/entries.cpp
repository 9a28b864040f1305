#include "batch/entries.h"

#include <algorithm>
#include <set>

#include "batch/list_models.h"
#include "graph/save.h"
#include "pipeline/check_paths.h"
#include "pipeline/config.h"
#include "pipeline/model_source.h"
#include "pipeline/settings.h"
#include "support/atomic_write.h"
#include "support/error.h"
#include "support/text.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

constexpr std::array set_by_the_batch{"model", "output", "report"};

void lay_over(Job& job, GivenOptions level, Log& log) {
  for (const char* name : set_by_the_batch) {
    const auto given = level.extract(name);
    if (given && !given.mapped().origin.empty()) log.warn("{}: is ignored in a batch.", given.mapped().origin);
  }
  apply_options(level, job);
}

// From the weakest to the strongest: --config, the manifest's shared keys, calib.npz, quantize.json, the model's keys
// in the manifest, and the flags.
void add_own_options(const Listed& listed, Job& job, Log& log) {
  const auto beside = [&](const char* name) {
    const fs::path path = listed.model.parent_path() / name;
    return !is_named_model(listed.model) && fs::exists(fs::symlink_status(path)) ? path : fs::path();
  };
  const fs::path data = beside("calib.npz");
  lay_over(job, listed.shared, log);
  if (!data.empty()) {
    job.data = data;
    if (lower_case(job.task) == "random") job.task.clear();
  }
  if (const fs::path config = beside("quantize.json"); !config.empty()) lay_over(job, read_config(config, log), log);
  lay_over(job, listed.own, log);
  lay_over(job, GivenOptions(job.flags), log);
  if (data.empty() || job.data != data) return;
  if (lower_case(job.task) == "random") {
    job.data.clear();
  } else {
    // Those are meant for the models without data.
    job.input.clear();
    job.dim.clear();
  }
}

Entry entry_of(const Listed& listed, const Job& batch, Log& log) {
  Entry entry{.name = listed.place.generic_string(), .job = batch};
  Job& job = entry.job;
  job.models.clear();
  job.config = job.report = job.junit = job.output = fs::path();
  job.model = listed.model;
  for (const char* name : {"models", "config", "junit"}) job.flags.erase(name);
  try {
    add_own_options(listed, job, log);
  } catch (const Error& error) {
    entry.fault = error.what();
  }
  const bool goes_beside = batch.output.empty() && !is_named_model(listed.model);
  job.output = default_output(job, goes_beside ? listed.model : batch.output / listed.place);
  if (!listed.output.empty()) {
    job.output = listed.output;
    entry.name += " -> " + listed.output.filename().string();
  }
  return entry;
}

// Flags that contradict each other are a wrong call, unless some model's own options mend that.
void check_flags(std::span<const Entry> entries, Job batch) {
  batch.output.clear();
  check_paths(batch);
  Log silent;
  try {
    settle(batch, /*has_reader=*/false, silent);
  } catch (const Error&) {
    const bool is_mended = std::ranges::any_of(entries, [&](const Entry& entry) {
      try {
        settle(entry.job, /*has_reader=*/false, silent);
        return true;
      } catch (const Error&) {
        return false;
      }
    });
    if (!is_mended) throw;
  }
}

}  // namespace

std::vector<fs::path> written_files(const Job& job) {
  std::vector files{job.output, job.save_plan, job.save_calibration};
  std::erase(files, fs::path());
  return files;
}

void check_clashes(std::span<const Entry> entries, const Job& batch) {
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
  for (const fs::path& path : batch.models) {
    if (extension_of(path) == ".json") read(path);
  }
  read(batch.config);
  for (const Entry& entry : entries) {
    for (const Option* option : main_options()) {
      if (option->path_use == Option::PathUse::read) std::ranges::for_each(option->field.paths(entry.job), read);
    }
    std::ranges::for_each(entry.sidecars, read);
    read(entry.job.model.parent_path() / "quantize.json");
  }
  for (const Entry& entry : entries) {
    const std::string use = fmt::format("written for '{}'", entry.job.model.string());
    for (const fs::path& path : written_files(entry.job)) write(path, use);
    write(sidecar_path(entry.job.output), use);
  }
  write(batch.report, "the report");
  write(batch.junit, "the JUnit file");
}

Entries make_entries(const Job& job, Log& log) {
  if (job.models.empty())
    reject("Name the folders, the models or the manifest first, as in: quantize batch zoo/ -o quantized/");
  if (is_standard_stream(job.output) || (fs::exists(job.output) && !fs::is_directory(job.output)))
    reject("--output: '{}' is no folder, and a batch needs one.", job.output.string());
  Entries entries;
  std::set<fs::path> seen;
  for (const Listed& listed : list_models(job, log)) {
    if (!listed.is_in_manifest && !seen.insert(full_path(listed.model)).second) continue;
    if (listed.is_output) {
      entries.earlier_outputs.push_back(listed.model.string());
    } else {
      entries.models.push_back(entry_of(listed, job, log));
    }
  }
  if (entries.models.empty()) {
    reject("There is no model to quantize in '{}'. {}", job.models[0].string(),
           entries.earlier_outputs.empty() ? "A folder is searched for .onnx files."
                                           : "Earlier outputs are taken only from a manifest.");
  }
  std::ranges::stable_sort(entries.models, {}, &Entry::name);
  check_flags(entries.models, job);
  check_clashes(entries.models, job);
  return entries;
}

}  // namespace onnxquant
