#include "fuzz/parsers.h"

#include <onnx/onnx_pb.h>

#include "base/formatting/encoding.h"
#include "base/formatting/text.h"
#include "base/json/json_file.h"
#include "base/limits.h"
#include "base/os/system.h"
#include "commands/batch/entries.h"
#include "commands/options/config.h"
#include "commands/options/option_table.h"
#include "data/audio/features.h"
#include "data/audio/recording.h"
#include "data/hub/repository.h"
#include "data/images/decode.h"
#include "data/images/preprocess.h"
#include "data/sources/labels.h"
#include "data/synthetic/input_spec.h"
#include "data/tensors/npy.h"
#include "data/text/chat.h"
#include "data/text/table.h"
#include "data/text/text_file.h"
#include "data/text/tokenizer_files.h"
#include "evaluation/metrics/words.h"
#include "evaluation/profiling/profile.h"
#include "helpers/files.h"
#include "helpers/models.h"
#include "helpers/sounds.h"
#include "model/graph/fingerprint.h"
#include "model/graph/load.h"
#include "model/graph/proto.h"
#include "model/graph/save.h"
#include "model/passes/override_inputs.h"
#include "model/passes/prepare.h"
#include "properties/random_graph.h"
#include "quant/emit/emit.h"
#include "quant/plan/plan_file.h"
#include "report/printing/outline.h"
#include "runtime/sets/generation.h"
#include "runtime/statistics/statistics_file.h"
#include "search/tuner/tuning_files.h"

namespace onnxquant {
namespace {

using Seeds = std::vector<std::string>;

const Folder& scratch() {
  static const Folder folder;
  return folder;
}

std::string data_file(const std::string& name) {
  return scratch().read(project_file("tests/fixtures/" + name).string());
}

struct Stored {
  Model source = load_model(project_file("tests/fixtures/stored/model.onnx")).model;
  std::string identity = fingerprint(source);
  Model prepared = [&] {
    Log log;
    normalize(source);
    return prepare(source, {}, run_constants, log);
  }();
};

const Stored& stored() {
  static const Stored model;
  return model;
}

void read_array(NpyArray& array) {
  if (element_count(array.shape()) > 1'000'000) return;
  if (!array.shape().empty() && array.shape()[0] > 0) array.read_rows(array.shape()[0] - 1, 1);
  array.read_all();
}

Parser npy() {
  return {[] {
            return Seeds{npy_bytes(random_tensor({2, 3}, 0)), npy_bytes(">i2", "(2, 2)", "abcdefgh", true),
                         npy_bytes("<U1", "(2,)", std::string("a\0\0\0b\0\0\0", 8)), npy_bytes("|b1", "()", "\1")};
          },
          [](const std::string& bytes) {
            NpyArray array(open_bytes(scratch().write("a.npy", bytes)));
            read_array(array);
          }};
}

Parser npz() {
  return {[] {
            const Feed arrays{{"x", random_tensor({2, 3}, 0)}, {"y", random_tensor({4}, 0)}};
            return Seeds{scratch().read(scratch().save_npz("a.npz", arrays)),
                         scratch().read(scratch().save_npz("b.npz", arrays, true))};
          },
          [](const std::string& bytes) {
            for (auto& [name, array] : open_npz(scratch().write("a.npz", bytes))) read_array(array);
          }};
}

// The first letter picks the flag.
Parser specs() {
  return {[] { return Seeds{"ix=float32(1,N,3):U10", "iy=(2)", "dtokens=128", "sx=1x3x224x224"}; },
          [](const std::string& bytes) {
            if (bytes.starts_with('i')) parse_input_spec(bytes.substr(1));
            if (bytes.starts_with('d')) parse_dim(bytes.substr(1));
            if (bytes.starts_with('s')) parse_shape_override(bytes.substr(1));
          }};
}

Parser tables() {
  return {
      [] {
        return Seeds{"text,label\n\"a, \"\"b\"\"\nc\",1\nd e,0\n", "\xEF\xBB\xBFTitle\r\n\r\nid;sentence\r\n1;a b\r\n",
                     "a b\t1\nc d\t0\n"};
      },
      [](const std::string& bytes) { text_columns(parse_table(read_text(scratch().write("d.csv", bytes)), {}), {}); }};
}

Parser json_lines() {
  return {[] { return Seeds{"{\"text\": \"a\", \"label\": 1, \"x\": [NaN]}\n\n{\"text\": \"b\", \"label\": 0}\n"}; },
          [](const std::string& bytes) { read_text_labels(scratch().write("d.jsonl", bytes), {}, "label"); }};
}

Parser conversations() {
  return {
      [] {
        return Seeds{R"({"messages": [{"role": "user", "content": [{"text": "a"}]}, {"from": "gpt", "value": "b"}]})"};
      },
      [](const std::string& bytes) { parse_conversations(read_text(scratch().write("chat.jsonl", bytes))); }};
}

// The first letter picks the file's extension, and whether it holds classes or transcripts.
Parser labels() {
  return {[] {
            return Seeds{"cfile,label\na.jpg,1\nb/c.jpg,20\n",
                         "c3\n4\n",
                         "ta.jpg 1\nc.jpg 2\n",
                         "Ta Some words\nc More\n",
                         "Cpath;sentence\nC:\\x\\b\\c.jpg;\"a; b\"\n",
                         R"(j{"file_name": "a.jpg", "label": 3})"};
          },
          [](const std::string& bytes) {
            static const auto data = scratch().write("data/a.jpg", scratch().write("data/b/c.jpg", "")).parent_path();
            static const std::map<std::string, std::string> names{{"c", "l.csv"}, {"t", "l.txt"}, {"j", "l.jsonl"}};
            const std::string letter = bytes.substr(0, 1);
            if (!names.contains(lower_case(letter))) return;
            std::ignore = Labels(scratch().write(names.at(lower_case(letter)), bytes.substr(1)), data, {},
                                 names.contains(letter) ? Labels::Kind::classes : Labels::Kind::texts);
          }};
}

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

Parser recordings() {
  return {[] {
            Seeds seeds;
            for (const char* name : {"a.wav", "a.flac", "a.ogg", "a.mp3"}) {
              write_sound(scratch(), name, tone(440, 0.05), 8000, 2);
              seeds.push_back(scratch().read(name));
            }
            return seeds;
          },
          [](const std::string& bytes) {
            Recording recording(Buffer::own(std::string(bytes)));
            const std::size_t count = std::min<std::size_t>(recording.frames(), 200);
            resample_sound(recording.read((recording.frames() - count) / 2, count), recording.rate(), 16'000);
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

Parser plans() {
  return {[] { return Seeds{data_file("stored/plan_1.json")}; },
          [](const std::string& bytes) {
            Log log;
            const Plan plan = read_plan(scratch().write("plan.json", bytes), stored().identity, log);
            Model model = stored().prepared;
            rescale_channels(model, plan.rescalings);
            emit(std::move(model), plan, 1);
          }};
}

Parser matrix_plans() {
  return {[] { return Seeds{data_file("stored/plan_3.json")}; },
          [](const std::string& bytes) {
            static const Model source = load_model(project_file("tests/fixtures/stored/decoder.onnx")).model;
            Log log;
            emit(normalized(source), read_plan(scratch().write("plan.json", bytes), fingerprint(source), log), 1);
          }};
}

Parser statistics() {
  return {[] { return Seeds{data_file("stored/calibration_1.json")}; },
          [](const std::string& bytes) {
            read_statistics(std::vector{scratch().write("s.json", bytes), scratch().write("t.json", bytes)},
                            stored().identity);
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

Parser tuner_states() {
  return {[] { return Seeds{data_file("stored/tuning_1.json")}; },
          [](const std::string& bytes) {
            static const std::string setup = Json::parse(data_file("stored/tuning_1.json"))["setup"];
            Log log;
            read_state(scratch().write("state.json", bytes), {stored().identity, setup, 3}, log);
          }};
}

Parser pattern_caches() {
  return {[] { return Seeds{data_file("stored/patterns_1.json")}; },
          [](const std::string& bytes) {
            static const std::string hardware =
                Json::parse(data_file("stored/patterns_1.json"))["hardware"].begin().key();
            read_pattern_cache(scratch().write("cache.json", bytes), hardware);
          }};
}

Parser profiles() {
  return {[] {
            return Seeds{R"([{"cat": "Node", "pid": 1, "tid": 1, "dur": 5, "ts": 2, "ph": "X", "name": "a_kernel_time",
                "args": {"op_name": "Add", "provider": "CPUExecutionProvider", "input_type_shape": [{"float": [1, 2]}]}},
              {"cat": "Session", "pid": 1, "tid": 1, "dur": 9, "ts": 1, "ph": "X", "name": "model_run", "args": {}}])"};
          },
          [](const std::string& bytes) {
            Log log;
            tabulate(parse_profile(repair_profile(bytes), log), {.by_node = true, .with_shape = true});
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

Parser images() {
  return {[] {
            Seeds seeds;
            for (const auto& file : std::filesystem::directory_iterator(project_file("tests/fixtures/images")))
              seeds.push_back(scratch().read(file.path()));
            return seeds;
          },
          [](const std::string& bytes) { decode_image(bytes); }};
}

Seeds model_seeds() {
  Seeds seeds{data_file("stored/model.onnx"),
              serialize(parse_raw_model(R"(<ir_version: 8, opset_import: ["": 17, "f": 1]>
    g (float[n,2] x, bool c) => (float[?,?] y) <float[2,2] w = {1, 2, 3, 4}, int64[1] one = {1}, int64[1] zero = {0}> {
      s = Shape(x)  n = Slice(s, zero, one)  h = Gather(s, one)  t = Concat<axis = 0>(n, h)  r = Reshape(x, t)  e = Expand(r, s)
      y = If(c) <then_branch = a () => (float[?,?] p) { p = f.F(e, w) }, else_branch = b () => (float[?,?] q) { q = Tile(e, t) }> }
    <domain: "f", opset_import: ["": 17]> F (a, b) => (c) { c = MatMul(a, b) })"))};
  for (std::uint64_t seed = 0; seeds.size() < 24; ++seed) {
    if (std::string bytes = serialize(random_graph(seed).model); bytes.size() < 4096) seeds.push_back(std::move(bytes));
  }
  return seeds;
}

void read_model(const std::string& bytes) {
  Log log;
  Model model = load_model(Buffer::own(std::string(bytes))).model;
  normalize(model);
  serialize(prepare(std::move(model), {}, run_constants, log));
}

// The bytes are the sparse initializer of a model.
Parser sparse_tensors() {
  return {
      [] {
        onnx::SparseTensorProto sparse;
        for (const int size : {2, 2}) sparse.add_dims(size);
        write_tensor(random_tensor({2}, 0), *sparse.mutable_values());
        sparse.mutable_values()->set_name("w");
        Seeds seeds;
        for (const Tensor& indices : {Tensor::of({2}, Shape{0, 3}), Tensor::of({2, 2}, Shape{0, 1, 1, 0})}) {
          sparse.clear_indices();
          write_tensor(indices, *sparse.mutable_indices());
          seeds.push_back(sparse.SerializeAsString());
        }
        return seeds;
      },
      [](const std::string& bytes) {
        static const std::string host =
            serialize(parse_raw_model(R"(<ir_version: 8, opset_import: ["": 17]> g () => (int64 y) { y = Size(w) })"));
        onnx::ModelProto model;
        if (!model.ParseFromString(host) || !model.mutable_graph()->add_sparse_initializer()->ParseFromString(bytes))
          return;
        // A valid tensor may take gigabytes, and filling those would only slow the search.
        double values = 1;
        for (const std::int64_t size : model.graph().sparse_initializer(0).dims()) values *= static_cast<double>(size);
        if (values < 1e6 || values > most_input_values) read_model(model.SerializeAsString());
      }};
}

void print_model(const std::string& bytes) {
  if (const auto skimmed = skim(bytes)) make_outline(*skimmed, {});
}

}  // namespace

const std::map<std::string, Parser>& parsers() {
  static const std::map<std::string, Parser> all{{"npy", npy()},
                                                 {"npz", npz()},
                                                 {"specs", specs()},
                                                 {"tables", tables()},
                                                 {"tokenizers", {tokenizer_seeds, read_tokenizer}},
                                                 {"tokenizer_configs", tokenizer_configs()},
                                                 {"plans", plans()},
                                                 {"matrix_plans", matrix_plans()},
                                                 {"statistics", statistics()},
                                                 {"configs", configs()},
                                                 {"json_lines", json_lines()},
                                                 {"conversations", conversations()},
                                                 {"labels", labels()},
                                                 {"hub_names", hub_names()},
                                                 {"audio_configs", audio_configs()},
                                                 {"recordings", recordings()},
                                                 {"generation_configs", generation_configs()},
                                                 {"detokenizers", detokenizers()},
                                                 {"sparse_tensors", sparse_tensors()},
                                                 {"manifests", manifests()},
                                                 {"tuner_states", tuner_states()},
                                                 {"pattern_caches", pattern_caches()},
                                                 {"profiles", profiles()},
                                                 {"preprocessors", preprocessors()},
                                                 {"images", images()},
                                                 {"models", {model_seeds, read_model}},
                                                 {"outlines", {model_seeds, print_model}}};
  return all;
}

}  // namespace onnxquant
