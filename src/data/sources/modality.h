#pragma once

#include "data/sources/data_options.h"

namespace onnxquant {

enum class Modality { images, text, audio };

/// What a task's samples are made of.
struct Task {
  /// What becomes of a row of text.
  enum class Text {
    as_given,
    masked,           ///< Some of its tokens are masked.
    each_alone,       ///< The two texts of a pair are samples of their own.
    with_next,        ///< A single text is paired with the next one.
    with_hypothesis,  ///< A single text is paired with a built-in hypothesis.
  };

  Modality modality = Modality::text;
  Text text = Text::as_given;
  /// Whether random inputs serve if there is neither data nor a preprocessor. Otherwise the modality's defaults do.
  bool falls_back = true;
};

/// Looks a name of --task up in the table. Returns null for `random`, and for an unknown task.
const Task* find_task(const std::string& name);

/// Returns the modality of --task for this model, or nullopt if the table has no such task.
std::optional<Modality> modality_of_task(const Model& model, const DataOptions& options);

/// Returns nullopt if `data` holds tensors. Data that contradicts the task is a usage error.
std::optional<Modality> modality_of_data(const std::filesystem::path& data, const Model& model,
                                         const DataOptions& options);

/// Returns the modality only if the model's inputs leave no doubt about it.
std::optional<Modality> modality_of_model(const Model& model);

/// Returns a plural, such as `recordings`.
std::string_view nouns_of(Modality modality);

}  // namespace onnxquant
