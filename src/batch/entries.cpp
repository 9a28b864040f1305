#include "batch/entries.h"

#include <algorithm>
#include <set>

#include "batch/list_models.h"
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
    return !is_named_model(listed.model) && fs::exists(path) ? path : fs::path();
  };
  const fs::path data = beside("calib.npz");
  lay_over(job, listed.shared, log);
  if (!data.empty()) job.data = data;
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

// The outputs of this batch, and of the main job, have no stamp to tell them by.
std::vector<Entry> without_earlier_outputs(std::vector<Entry> all, std::span<const Listed> listed, Log& log) {
  std::set<fs::path> outputs;
  std::set<fs::path> named;
  for (std::size_t at = 0; at < all.size(); ++at) {
    outputs.insert({full_path(all[at].job.output), full_path(default_output(Job{}, all[at].job.model))});
    if (listed[at].is_in_manifest) named.insert(full_path(listed[at].model));
  }
  std::vector<Entry> kept;
  for (std::size_t at = 0; at < all.size(); ++at) {
    const fs::path model = full_path(listed[at].model);
    if (!listed[at].is_in_manifest && outputs.contains(model)) {
      log.step("'{}' is an earlier output, and is left out", listed[at].model.string());
    } else if (listed[at].is_in_manifest || named.insert(model).second) {
      kept.push_back(std::move(all[at]));
    }
  }
  return kept;
}

void check_clashes(std::span<const Entry> entries, const Job& batch) {
  std::map<fs::path, std::string> uses;
  const auto claim = [&](const fs::path& path, const std::string& use) {
    if (path.empty() || is_stream(path)) return;
    const auto [earlier, is_new] = uses.try_emplace(fs::weakly_canonical(full_path(path)), use);
    if (!is_new)
      reject("'{}' would be both {} and {}. Give one of them another path.", path.string(), earlier->second, use);
  };
  const auto read = [&](const fs::path& path) { uses.try_emplace(fs::weakly_canonical(full_path(path)), "an input"); };
  for (const fs::path& path : batch.models) {
    if (extension_of(path) == ".json") read(path);
  }
  for (const Entry& entry : entries) {
    for (const fs::path& path : {entry.job.model, entry.job.data, entry.job.model.parent_path() / "quantize.json"})
      read(path);
  }

  for (const Entry& entry : entries) {
    for (const fs::path& path : written_files(entry.job))
      claim(path, fmt::format("written for '{}'", entry.job.model.string()));
  }
  claim(batch.report, "the report");
  claim(batch.junit, "the JUnit file");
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

std::vector<Entry> make_entries(const Job& job, Log& log) {
  if (job.models.empty())
    reject("Name the folders, the models or the manifest, as in: quantize batch zoo/ -o quantized/");
  if (is_standard_stream(job.output) || (fs::exists(job.output) && !fs::is_directory(job.output)))
    reject("--output: '{}' is no folder, and a batch needs one.", job.output.string());
  const std::vector<Listed> listed = list_models(job, log);
  std::vector<Entry> entries;
  entries.reserve(listed.size());
  for (const Listed& model : listed) entries.push_back(entry_of(model, job, log));
  entries = without_earlier_outputs(std::move(entries), listed, log);
  if (entries.empty())
    reject("There is no model to quantize in '{}'. A folder is searched for .onnx files.", job.models[0].string());
  std::ranges::stable_sort(entries, {}, &Entry::name);
  check_flags(entries, job);
  check_clashes(entries, job);
  return entries;
}

}  // namespace onnxquant
