// The readers of samples and labels.

#include "base/formatting/encoding.h"
#include "base/formatting/text.h"
#include "base/os/system.h"
#include "data/audio/recording.h"
#include "data/images/decode.h"
#include "data/sources/box_labels.h"
#include "data/sources/labels.h"
#include "data/synthetic/input_spec.h"
#include "data/tensors/npy.h"
#include "data/text/chat.h"
#include "data/text/conll.h"
#include "data/text/table.h"
#include "data/text/text_file.h"
#include "fuzz/parsers.h"
#include "helpers/models.h"
#include "helpers/sounds.h"
#include "model/passes/override_inputs.h"

namespace onnxquant {
namespace {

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

Parser tagged_sentences() {
  return {[] { return Seeds{"-DOCSTART- -X- O\n\n# a comment\nAda NNP B-PER\nwrote\tO\r\n\nLondon I-LOC\n"}; },
          [](const std::string& bytes) { parse_conll(bytes); }};
}

// COCO's labels start with a brace, and anything else is one of YOLO's files.
Parser box_labels() {
  return {[] {
            return Seeds{
                R"({"categories": [{"id": 3, "name": "cat"}], "images": [{"id": 1, "file_name": "a.jpg", "width": 4,
                             "height": 2}], "annotations": [{"image_id": 1, "category_id": 3, "bbox": [0, 0, 2, 1], "iscrowd": 1}]})",
                "0 0.5 0.5 0.2 0.1\n1 0.1 0.1 0.9 0.1 0.5 0.9\n"};
          },
          [](const std::string& bytes) {
            static const auto data = scratch().write("photos/a.jpg", "").parent_path();
            read_box_labels(bytes.starts_with('{') ? scratch().write("coco.json", bytes)
                                                   : scratch().write("boxes/a.txt", bytes).parent_path(),
                            data, {{0, "cat"}});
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

Parser images() {
  return {[] {
            Seeds seeds;
            for (const auto& file : std::filesystem::directory_iterator(project_file("tests/fixtures/images")))
              seeds.push_back(scratch().read(file.path()));
            return seeds;
          },
          [](const std::string& bytes) { decode_image(bytes); }};
}

}  // namespace

Parsers data_parsers() {
  return {{"npy", npy()},
          {"npz", npz()},
          {"specs", specs()},
          {"tables", tables()},
          {"json_lines", json_lines()},
          {"conversations", conversations()},
          {"labels", labels()},
          {"tagged_sentences", tagged_sentences()},
          {"box_labels", box_labels()},
          {"recordings", recordings()},
          {"images", images()}};
}

}  // namespace onnxquant
