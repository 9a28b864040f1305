#include "evaluation/evaluator.h"

#include "data/sources/open_samples.h"
#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

TEST(Evaluator, GivesTheSameFiguresWhateverFitsInMemory) {
  Log log;
  const Executor executor{.threads = 2, .log = &log};
  const Model model = perceptron();
  const Samples samples = open_inputs(model, {.samples = 20}, 20, log).samples;
  const Session session = executor.load_quantized(quantized(model).model);

  std::vector<double> figures;
  for (const std::size_t bytes : {0U, 300U, 1U << 20U}) {
    Evaluator evaluator(model, samples, executor);
    evaluator.keep_in_memory(bytes);
    const Evaluation evaluation = evaluator.evaluate(session);
    EXPECT_EQ(evaluation.outputs.at(0).count(), 20U * 4U);
    figures.push_back(evaluation.outputs.at(0).sqnr_db());
  }
  EXPECT_THAT(figures, Each(AllOf(Eq(figures[0]), Gt(20), Lt(80))));
}

}  // namespace
}  // namespace onnxquant
