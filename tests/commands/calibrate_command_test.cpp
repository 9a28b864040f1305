#include <fmt/format.h>

#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

TEST(Calibrate, ShardsMergeToTheFileOfOneRun) {
  const Folder folder;
  folder.save("m.onnx", residual_net());
  folder.save_npz("d.npz", {{"x", random_tensor({9, 3, 12, 12}, 1)}});
  ASSERT_EQ(folder.quantize("-m m.onnx --data d.npz --samples 3 --save-calibration whole.json").status, 0);
  // The last shard has no sample.
  for (int shard = 1; shard <= 4; ++shard)
    ASSERT_EQ(
        folder.quantize(fmt::format("calibrate -m m.onnx --data d.npz --samples 3 --shard {0}/4 -o {0}.json", shard))
            .status,
        0);
  EXPECT_THAT(folder.quantize("calibrate -m m.onnx --load-calibration 4.json 2.json 1.json 3.json").out,
              HasSubstr("Samples: 3"));
  EXPECT_TRUE(folder.read("m_calibration.json") == folder.read("whole.json"));
  const auto incomplete = folder.quantize("-m m.onnx --load-calibration 1.json 2.json 4.json");
  EXPECT_EQ(incomplete.status, 2);
  EXPECT_THAT(incomplete.err, HasSubstr("the shard 3/4 is missing"));
  EXPECT_THAT(folder.quantize("-m m.onnx --load-calibration 1.json ./1.json").err, HasSubstr("named twice"));
}

}  // namespace

}  // namespace onnxquant
