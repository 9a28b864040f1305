#pragma once

#include "base/formatting/tables.h"
#include "base/json/json_file.h"
#include "evaluation/sensitivity/comparison.h"

namespace onnxquant {

// A comparison in words and tables, for the terminal and the page alike.

/// `31.4`, or `exact`.
std::string decibels(double sqnr_db);

// Each has a header, and then up to `most` rows, the worst first.
Rows output_rows(const Comparison& comparison, std::size_t most);
Rows tensor_rows(const Comparison& comparison, std::size_t most);
Rows weight_rows(const Comparison& comparison, std::size_t most);
Rows node_rows(const Comparison& comparison, std::size_t most);

/// Sentences on top-1, and on the fused run.
std::vector<std::string> remarks(const Comparison& comparison);

/// What the suggestion would do, or why there is none.
std::string suggestion_sentence(const Comparison& comparison);

/// `--exclude-nodes a,b`, quoted for a shell; empty without a suggestion.
std::string suggestion_flag(const Comparison& comparison);

/// `samples` is their count with its noun.
std::string comparison_text(const Comparison& comparison, const std::string& samples, std::size_t most_rows);

// The charts of the page, as inline SVG that takes its colours from the page's classes.

/// Each tensor's closeness in running order, and each node's own.
std::string error_along_graph(const Comparison& comparison);

/// The float model's values of a tensor that has a range, with that range.
std::string histogram_with_range(const Comparison::Activation& tensor);

/// One page that needs no other file, and has no script. `samples` is their count with its noun.
std::string comparison_html(const Comparison& comparison, const std::string& title, const std::string& samples,
                            std::span<const std::string> warnings);

/// The findings of `compare --report`; docs/files.md has its format.
Json comparison_json(const Comparison& comparison);

}  // namespace onnxquant
