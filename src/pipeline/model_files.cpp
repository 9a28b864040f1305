#include "pipeline/model_files.h"

#include "graph/save.h"
#include "pipeline/check_paths.h"
#include "pipeline/model_source.h"
#include "pipeline/settings.h"
#include "support/error.h"
#include "support/system.h"

namespace onnxquant {
namespace {

bool streams(const Job& job) { return is_standard_stream(job.output) || is_stream(job.output); }

}  // namespace

void require_model(const Job& job) {
  if (job.model.empty()) reject("Missing option '-m' / '--model'.");
}

LoadedModel open_model(Job& job, const std::string& ending, Log& log) {
  require_model(job);
  const bool has_no_output = job.output.empty() && ending.empty();
  job.output_ending = ending;
  if (job.output.empty() && !has_no_output && !is_named_model(job.model)) job.output = default_output(job, job.model);
  job = settle_without_formats(std::move(job));
  check_paths(job);
  LoadedModel loaded = fetch_model(job, log);
  if (has_no_output) job.output.clear();
  check_paths(job, loaded.sidecars);
  return loaded;
}

void inherit_sidecar(Job& job, std::span<const std::filesystem::path> sidecars) {
  if (!job.external_data && !sidecars.empty() && !streams(job)) job.external_data = true;
}

std::vector<FileContent> output_files(const Model& model, Job& job, std::span<const std::filesystem::path> sidecars) {
  inherit_sidecar(job, sidecars);
  if (!job.external_data) job.external_data = !streams(job) && needs_sidecar(model);
  check_paths(job, sidecars);
  return model_files(model, job.output, *job.external_data);
}

std::uint64_t total_size(std::span<const FileContent> files) {
  std::uint64_t size = 0;
  for (const FileContent& file : files) {
    for (const Buffer& part : file.parts) size += part.size();
  }
  return size;
}

void write_outputs(std::vector<FileContent> files) {
  const auto is_piped = [](const FileContent& file) { return is_standard_stream(file.path); };
  for (const FileContent& file : files) {
    if (is_piped(file)) write_standard_output(file.parts.front().text());
  }
  std::erase_if(files, is_piped);
  write_atomically(files);
}

}  // namespace onnxquant
