#pragma once

#include "data/sources/box_labels.h"
#include "data/text/conll.h"
#include "data/text/tokenizer_files.h"
#include "evaluation/task_metric.h"

// Each of these scores one kind of answer by a row of the metric table. Without labels, the float model's own answers
// are the right ones.

namespace onnxquant {

/// The positions of a DETR model's two outputs. A model without them has YOLO's one.
struct DetrOutputs {
  std::size_t logits = 0;
  std::size_t boxes = 0;
  std::optional<std::size_t> named_classes;
};
Scoring score_boxes(std::optional<DetrOutputs> detr, std::optional<BoxLabels> labels);

/// How a text's vector is taken from an output. That is only needed if the output has one for each token.
struct Pooling {
  std::size_t output = 0;
  std::string mask;                ///< The name of the attention mask, if there is one.
  bool takes_first_token = false;  ///< Otherwise it is the mean of all.
};
/// It gives the recall of each text's nearest others, or with `scores` for pairs, the correlation with their cosines.
Scoring score_embeddings(Pooling pooling, std::shared_ptr<const Labels> scores);

/// It is the same for a model that gives each pair one number. `type_ids` names the input that tells a query from its
/// text.
Scoring score_relevance(std::string ids, std::string type_ids, std::shared_ptr<const Labels> scores);

struct Tagger {
  std::string ids;  ///< The name of the input.
  std::map<std::int64_t, std::string> tags;
  Detokenizer detokenize;
};
/// A word has the tag of its first token. `encoder` finds the labelled sentences among the samples.
Scoring score_entities(Tagger tagger, std::span<const TaggedSentence> labels,
                       const std::optional<TextEncoder>& encoder);

/// It is for a CTC model that reads lines of text. `alphabet` has the text of each class, and may be empty without
/// labels.
Scoring score_characters(std::vector<std::string> alphabet, std::shared_ptr<const Labels> labels);

}  // namespace onnxquant
