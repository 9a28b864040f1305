#pragma once

// The fixture for tests that run the main job on a decoder, as users do.

#include "base/json/json_file.h"
#include "helpers/decoders.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/passes/decoder.h"
#include "model/tensor/convert.h"

namespace onnxquant {

using Style = DecoderShape::Style;

// Computes the mean KL divergence on new text, with plain loops and no cache.
inline double plain_kl(const Model& source, const Model& result) {
  Random random(9);
  TokenIds tokens;
  while (tokens.size() < 1024)
    tokens.push_back(tokens.size() % 64 == 0 ? 181 : static_cast<std::int64_t>(random.below(1 + random.below(180))));
  const Feed feed = find_decoder(source)->feed(tokens, 16);
  const std::array logits{to_doubles(run(source, feed)[0]), to_doubles(run(result, feed, /*fused=*/true)[0])};
  const std::size_t width = logits[0].size() / tokens.size();
  double sum = 0;
  for (std::size_t first = 0; first < logits[0].size(); first += width) {
    std::array<double, 2> totals{};
    for (std::size_t at = first; at < first + width; ++at)
      totals = {totals[0] + std::exp(logits[0][at]), totals[1] + std::exp(logits[1][at])};
    for (std::size_t at = first; at < first + width; ++at)
      sum += std::exp(logits[0][at]) / totals[0] * (logits[0][at] - logits[1][at] + std::log(totals[1] / totals[0]));
  }
  return sum / static_cast<double>(tokens.size());
}

class LanguageModel : public testing::Test {
 protected:
  LanguageModel() {
    use(tiny_decoder());
    write_word_tokenizer(folder, "lm");
    folder.write("lm/config.json", "{}");
    folder.write("text.txt", word_lines(250));
  }

  void use(const Model& model, bool with_sidecar = false) {
    folder.save("lm/model.onnx", source = model, with_sidecar);
  }

  Json report_of(const std::string& flags, int status = 0) {
    finished = folder.quantize("-m lm -o out --report r.json --sequence-length 64 --samples 24 " + flags);
    EXPECT_EQ(finished.status, status) << finished.err;
    return status == 0 || status == 3 ? read_json(folder / "r.json") : Json();
  }
  double kl_of(const std::string& flags) { return report_of(flags).at("language_model").at("kl"); }
  [[nodiscard]] Model result() const { return load_model(folder / "out/model.onnx").model; }

  // Returns the report of `compare` on the last result.
  Json comparison() {
    finished = folder.quantize(
        "compare -m lm/model.onnx --quantized out/model.onnx --data text.txt --samples 4 --report c.json");
    EXPECT_EQ(finished.status, 0) << finished.err;
    return read_json(folder / "c.json");
  }

  void expect_plan_repeats(const std::string& plan) const {
    const std::string written = folder.read("out/model.onnx");
    ASSERT_EQ(folder.quantize("-m lm -o out --no-verify --plan " + plan).status, 0);
    EXPECT_TRUE(folder.read("out/model.onnx") == written);
  }

  Folder folder;
  Model source;
  Folder::Finished finished;
};

}  // namespace onnxquant
