// The readers of settings: those of the user, and those that come with a model.

#include "base/os/system.h"
#include "commands/batch/entries.h"
#include "commands/options/config.h"
#include "commands/options/option_table.h"
#include "data/audio/features.h"
#include "data/hub/repository.h"
#include "data/images/preprocess.h"
#include "data/text/tokenizer_files.h"
#include "evaluation/metrics/words.h"
#include "fuzz/parsers.h"
#include "helpers/sounds.h"
#include "runtime/sets/generation.h"

namespace onnxquant {
namespace {

Parser hub_names() {
  return {
      [] { return Seeds{"hf://datasets/a/b@~parquet/c/d.parquet", "hf:a/b@refs/pr/3/onnx/m.onnx", "hf://a/b@x%2Fy/"}; },
      [](const std::string& bytes) {
        const auto name = parse_hub_name(bytes);
        if (name && (!stays_inside(name->revision) || (!name->file.empty() && !stays_inside(name->file)))) std::abort();
      }};
}

Parser audio_configs() {
  return {
      [] {
        return Seeds{
            R"({"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 8, "chunk_length": 1,
                             "sampling_rate": 8000, "n_fft": 40, "hop_length": 160, "n_samples": 8000})",
            R"({"feature_extractor": {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "do_normalize": true}})"};
      },
      [](const std::string& bytes) {
        const AudioFeatures features = read_audio_config(scratch().write("preprocessor_config.json", bytes));
        // Settings that are valid may still take longer than a fuzzer should wait.
        if (features.window / features.hop * features.frame * (features.mel_bands + 1) < 1'000'000)
          extract_features(tone(440, 0.01), features);
      }};
}

// The same bytes stand for all the files that say how a model generates.
Parser generation_configs() {
  return {
      [] {
        return Seeds{
            R"({"model": {"type": "whisper", "bos_token_id": 1, "vocab_size": 51865}, "is_multilingual": true,
                "added_tokens": [{"id": 4, "content": "<|en|>"}, {"id": 5, "content": "<|transcribe|>"}], "language": "en",
                "eos_token_id": [2], "suppress_tokens": [3], "max_length": 9})",
            R"({"model": {}, "decoder": {"decoder_start_token_id": 1}, "forced_decoder_ids": [[1, 7], [2, null]]})"};
      },
      [](const std::string& bytes) {
        const auto path = scratch().write("generation.json", bytes);
        read_generation([&](const std::string& /*name*/) { return std::optional(path); });
      }};
}

// The first letter picks the file: a tokenizer, or the vocabulary of a CTC model.
Parser detokenizers() {
  return {[] {
            return Seeds{
                R"(t{"decoder": {"type": "ByteLevel"}, "added_tokens": [{"id": 2, "content": "<s>", "special": true}],
                              "model": {"vocab": {"Ġa": 0, "Ã": 1}}})",
                R"(t{"decoder": {"type": "Sequence", "decoders": [{"type": "Metaspace", "replacement": "_"}]},
                              "model": {"vocab": [["_a", 0], ["<0xE7>", -1], ["猫", -1]]}})",
                R"(v{"<pad>": 0, "|": 1, "A": 2})"};
          },
          [](const std::string& bytes) {
            const std::string own = bytes.starts_with('t') ? "tokenizer.json" : "vocab.json";
            const auto path = scratch().write(own, bytes.substr(bytes.empty() ? 0 : 1));
            const Detokenizer text_of = load_detokenizer(
                [&](const std::string& name) { return name == own ? std::optional(path) : std::nullopt; });
            if (text_of) WordErrors::of("a cat's 猫", text_of(Shape{0, 1, 2, 1, -1, 7, 0}));
          }};
}

Seeds tokenizer_seeds() {
  return {
      R"({"normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
             "post_processor": {"type": "TemplateProcessing", "special_tokens": {"[C]": {"ids": [1]}},
               "single": [{"SpecialToken": {"id": "[C]", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
               "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]},
             "model": {"type": "WordPiece", "unk_token": "[U]", "vocab": {"[U]": 0, "[C]": 1, "a": 2, "##b": 3}}})",
      R"({"pre_tokenizer": {"type": "ByteLevel"}, "added_tokens": [{"id": 9, "content": "<m>", "lstrip": true}],
             "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}})",
      R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "Replace", "pattern": {"Regex": " +"}, "content": " "}]},
             "pre_tokenizer": {"type": "Metaspace", "replacement": "_"},
             "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<u>", 0], ["_a", -1], ["b", -2.5]]}})",
      R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": "DAAAAACAAQBhDQAAAAAAgGIA"},
             "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<u>", 0], ["b", -2.5]]}})",
      "[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n##b\n"};
}

void read_tokenizer(const std::string& bytes) {
  const std::string own = bytes.starts_with('{') ? "tokenizer.json" : "vocab.txt";
  const auto path = scratch().write(own, bytes);
  const auto encoder =
      load_text_encoder([&](const std::string& name) { return name == own ? std::optional(path) : std::nullopt; });
  for (const Seeds& texts : {Seeds{"ab  a <m>Café 猫!"}, Seeds{"", "b ab"}}) {
    if (encoder) std::ignore = encoder->tokenizer.encode(texts, 12);
  }
}

// The same bytes stand for tokenizer_config.json and config.json.
Parser tokenizer_configs() {
  return {[] {
            return Seeds{R"({"tokenizer_class": "BertTokenizer", "do_lower_case": true, "strip_accents": null,
                             "model_max_length": 8, "pad_token": {"content": "[PAD]"}, "padding_side": "left"})",
                         R"({"model_max_length": 1e30, "model_type": "roberta", "max_position_embeddings": 6})"};
          },
          [](const std::string& bytes) {
            static const auto vocabulary = scratch().write("words.txt", tokenizer_seeds().back());
            const auto config = scratch().write("config.json", bytes);
            const auto encoder = load_text_encoder([&](const std::string& name) {
              return name == "tokenizer.json" ? std::nullopt : std::optional(name == "vocab.txt" ? vocabulary : config);
            });
            std::ignore = encoder->tokenizer.encode(Seeds{"Ab á", "b"}, encoder->longest);
          }};
}

Parser configs() {
  return {
      [] {
        return Seeds{
            R"json({"quant": {"mean": [1, 2, 3], "scale": "1/255", "no_verify": true, /* c */ "input": "x=(1)",}})json"};
      },
      [](const std::string& bytes) {
        Log log;
        Arguments job;
        apply_options(read_config(scratch().write("c.json", bytes), log), job);
      }};
}

Parser manifests() {
  return {
      [] {
        return Seeds{
            R"({"quant": {"target": "cpu"}, "models": ["a.onnx", {"model": "b.onnx", "output": "c.onnx", "quant": {"data": "d"}}]})"};
      },
      [](const std::string& bytes) {
        Log log;
        read_manifest(scratch().write("zoo.json", bytes), {}, log);
      }};
}

Parser preprocessors() {
  return {
      [] {
        return Seeds{
            R"({"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 8}, "crop_pct": 0.875,
                "resample": 3, "image_mean": [0.5, 0.5, 0.5], "image_std": 0.2, "do_rescale": true, "rescale_factor": 0.004})",
            R"({"feature_extractor_type": "CLIPFeatureExtractor", "size": 8, "do_center_crop": true, "crop_size": {"height": 4, "width": 6}})",
            R"({"image_processor": {"image_processor_type": "DPTImageProcessorFast", "size": 8, "keep_aspect_ratio": true, "ensure_multiple_of": 4}})",
            R"({"pretrained_cfg": {"input_size": [3, 8, 8], "crop_pct": 0.9, "interpolation": "bicubic", "mean": [0.5, 0.5, 0.5], "std": [1, 1, 1]}})"};
      },
      [](const std::string& bytes) { read_preprocessor_config(scratch().write("preprocessor_config.json", bytes)); }};
}

}  // namespace

Parsers config_parsers() {
  return {{"tokenizers", {tokenizer_seeds, read_tokenizer}},
          {"tokenizer_configs", tokenizer_configs()},
          {"configs", configs()},
          {"hub_names", hub_names()},
          {"audio_configs", audio_configs()},
          {"generation_configs", generation_configs()},
          {"detokenizers", detokenizers()},
          {"manifests", manifests()},
          {"preprocessors", preprocessors()}};
}

}  // namespace onnxquant
