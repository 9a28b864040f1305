#pragma once

#include <span>

#include "base/json/json_file.h"

namespace onnxquant {

enum class Status { done, up_to_date, gate_missed, failed, pending };

struct ModelResult {
  std::string name;
  std::filesystem::path model;
  std::filesystem::path output;
  Status status = Status::pending;
  std::string error;
  double seconds = 0;
  std::uint64_t memory_bytes = 0;  ///< The memory that was reserved for it.
  Json report;                     ///< The main job's report, or null.
};

/// Returns the status in words, such as `up to date`.
std::string_view words_for(Status status);

/// Returns a table with a row for each model, and a line with the counts.
std::string results_text(std::span<const ModelResult> results);

std::string results_json(std::span<const ModelResult> results);
std::string results_junit(std::span<const ModelResult> results);

}  // namespace onnxquant
