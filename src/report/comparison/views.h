#pragma once

#include "base/formatting/tables.h"
#include "base/json/json_file.h"
#include "evaluation/sensitivity/comparison.h"

namespace onnxquant {

// These functions put a comparison into words and tables, for both the terminal and the HTML page.

/// Formats an SQNR as `31.4`, or as `exact`.
std::string decibels(double sqnr_db);

// Each of these returns a header and up to `most` rows, the worst first.
Rows output_rows(const Comparison& comparison, std::size_t most);
Rows tensor_rows(const Comparison& comparison, std::size_t most);
Rows weight_rows(const Comparison& comparison, std::size_t most);
Rows node_rows(const Comparison& comparison, std::size_t most);

/// Returns sentences about top-1 accuracy and about the fused run.
std::vector<std::string> remarks(const Comparison& comparison);

/// Returns a sentence that says what the suggestion would gain, or why there is none.
std::string suggestion_sentence(const Comparison& comparison);

/// Returns `--exclude-nodes a,b`, quoted for a shell, or an empty string if there is no suggestion.
std::string suggestion_flag(const Comparison& comparison);

/// Returns the text for the terminal. `samples` is a phrase such as "32 samples".
std::string comparison_text(const Comparison& comparison, const std::string& samples, std::size_t most_rows);

// The page's charts are inline SVG, and take their colours from the page's CSS classes.

/// Plots each tensor's SQNR in execution order, and each node's own SQNR.
std::string error_along_graph(const Comparison& comparison);

/// Plots the float model's values of a tensor, together with its quantization range, which it must have.
std::string histogram_with_range(const Comparison::Activation& tensor);

/// Returns a self-contained HTML page without scripts. `samples` is a phrase such as "32 samples".
std::string comparison_html(const Comparison& comparison, const std::string& title, const std::string& samples,
                            std::span<const std::string> warnings);

/// Returns the findings for `compare --report`. docs/files.md has the format.
Json comparison_json(const Comparison& comparison);

}  // namespace onnxquant
