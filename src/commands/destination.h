#pragma once

#include "base/os/spill_file.h"
#include "commands/export_copy.h"
#include "commands/job.h"

namespace onnxquant {

/// Where the main job's results go: a file or a stream, or a folder that is laid out like the export.
class Destination {
 public:
  /// Throws a usage error if some file could not be written, or would replace one that must stay.
  Destination(const Arguments& arguments, const ModelSet& source, Log& log);

  /// Serializes the models of a form, and gives their outcomes their sizes and options.
  void add(const Variant& variant, Form& form);

  /// Writes the records that `arguments` ask for, and unless a gate is missed, the models.
  void write(const Outcome& outcome, const Arguments& arguments, const std::string& plan_text) &&;

 private:
  [[nodiscard]] Arguments for_result(Arguments arguments, const SetGraph& graph, const Variant& variant) const;

  const ModelSet* source_;
  std::optional<ExportCopy> folder_;
  SpillFile spill_;
  std::vector<FileContent> files_;
  std::filesystem::path stale_sidecar_;
};

/// Writes the plan, the report and the chart that `arguments` ask for, and then `models`, unless a gate is missed.
void write_with_records(const Outcome& outcome, const Arguments& arguments, const std::string& plan_text,
                        std::span<const FileContent> models = {});

}  // namespace onnxquant
