// Shows what a model or another protobuf file holds.

#include "base/os/system.h"
#include "commands/commands.h"
#include "commands/files.h"
#include "commands/options/check_paths.h"
#include "report/printing/outline.h"

namespace onnxquant {
namespace {

std::string raw_text(const Buffer& bytes, const Skimmed& skimmed, bool verbose, Log& log) {
  // As text, weights take four times their size.
  constexpr std::size_t most_bytes = std::size_t{16} << 20U;
  if (bytes.size() <= most_bytes || verbose || skimmed.emptied_tensors == 0)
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

void print_command(Arguments& arguments, Log& log) {
  require_model(arguments);
  check_paths(arguments);
  const PrintOptions& print = arguments.print;
  const ModelFile file = locate_model(arguments.files.model, log);
  const Buffer bytes = read_located(file);
  const auto skimmed = skim(bytes.text());
  if (!skimmed)
    fail("'{}' could not be parsed as ONNX: as a model, graph, function, sequence or tensor. {}",
         arguments.files.model.string(), guess_what_else(bytes.text()));

  const std::string text = with_context(arguments.files.model.string(), [&] {
    if (print.format == PrintFormat::raw) return raw_text(bytes, *skimmed, arguments.messages.verbose > 0, log);
    // Printing is no reason to download weights.
    const bool reads_external = print.external && !file.fetch_sidecar;
    const Outline outline =
        make_outline(*skimmed, reads_external ? with_advice(sidecar_reader(file.path)) : ExternalReader());
    if (print.format == PrintFormat::nodes) return nodes_text(outline);
    return (print.format == PrintFormat::json ? json_text : summary_text)(outline, bytes.size());
  });
  write_result(text);
}

}  // namespace onnxquant
