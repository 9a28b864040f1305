#pragma once

#include "base/json/json_file.h"
#include "report/outcome.h"

// What the summary, the advice and the report say about a language model.

namespace onnxquant {

/// Returns the lines that count the matrices of each format.
std::string matrix_lines(std::span<const StoredMatrix> matrices);

/// Returns the lines with the times and the accuracy. `outcome` must have been checked as a language model.
std::string language_model_lines(const Outcome& outcome, const Options& options);

Json language_model_json(const LanguageCheck& check);
Json matrices_json(std::span<const StoredMatrix> matrices);

/// Warns of a high KL divergence and of slow decoding, and names a better format.
void advise_on_language_model(const Outcome& outcome, const Options& options, Log& log);

/// Returns a sentence of advice for a KL divergence that is too high.
std::string ways_to_lower_kl(const Outcome& outcome, const Options& options);

}  // namespace onnxquant
