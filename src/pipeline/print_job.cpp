#include "pipeline/print_job.h"

#include "pipeline/check_paths.h"
#include "pipeline/model_files.h"
#include "pipeline/model_source.h"
#include "printing/outline_text.h"
#include "support/error.h"
#include "support/system.h"
#include "support/text.h"

namespace onnxquant {
namespace {

std::string raw_text(const Buffer& bytes, const Skimmed& skimmed, const Job& job, Log& log) {
  // As text, weights take four times their size.
  constexpr std::size_t most_bytes = std::size_t{16} << 20U;
  if (bytes.size() <= most_bytes || job.verbose > 0 || skimmed.emptied_tensors == 0)
    return protobuf_text(skimmed.kind, bytes.text());
  log.warn("The data of {} is left out, since the file has {}. -v prints it all.",
           counted(skimmed.emptied_tensors, "large tensor"), byte_size(bytes.size()));
  return protobuf_text(skimmed.kind, skimmed.bytes);
}

ExternalReader with_advice(ExternalReader read) {
  return [read = std::move(read)](const ExternalData& place) {
    try {
      return read(place);
    } catch (const Error& error) {
      fail("{}\nTo print the model without it, add --no-external.", error.what());
    }
  };
}

}  // namespace

std::string print_job(Job job, Log& log) {
  require_model(job);
  check_paths(job);
  const ModelFile file = locate_model(job, log);
  const Buffer bytes = is_standard_stream(file.path) ? read_piped_model() : read_file(file.path);
  const auto skimmed = skim(bytes.text());
  if (!skimmed)
    fail("'{}' could not be parsed as ONNX: as a model, graph, function, sequence or tensor. {}", job.model.string(),
         guess_what_else(bytes.text()));

  return with_context(job.model.string(), [&] {
    if (job.format == PrintFormat::raw) return raw_text(bytes, *skimmed, job, log);
    // Printing is no reason to download weights.
    const bool reads_external = job.external && !file.fetch_sidecar;
    const Outline outline =
        make_outline(*skimmed, reads_external ? with_advice(sidecar_reader(file.path)) : ExternalReader());
    if (job.format == PrintFormat::nodes) return nodes_text(outline);
    return (job.format == PrintFormat::json ? json_text : summary_text)(outline, bytes.size());
  });
}

}  // namespace onnxquant
