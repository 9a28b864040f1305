#include "search/run_samples.h"

#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

TEST(RunSamples, ATextThatWasMadeLongerIsNotTimed) {
  const Folder folder;
  const Model model = parse_model(
      "g (int64[1,tokens] input_ids) => (float[1,tokens,16] y) { y = Gather(t, input_ids) }", {{"t", {100, 16}}});
  const Shape shape{40, 1, 8};
  folder.save_npz("d.npz",
                  {{"input_ids", from_doubles(ElementType::int64, shape, to_doubles(random_tensor(shape, 1, 0, 99)))}});
  folder.write("config.json", R"({"max_position_embeddings": 64})");
  Log log;
  const SampleSplit split = open_run_samples(model, {.data = folder / "d.npz", .model_id = (folder / ".").string()},
                                             {.calibration = true, .check = true}, log);
  EXPECT_THAT(first_feed(split.calibration).at("input_ids").shape(), ElementsAre(1, 64));
  EXPECT_THAT(split.timed_feed().at("input_ids").shape(), ElementsAre(1, 8));
}

}  // namespace
}  // namespace onnxquant
