#pragma once

#include <mutex>

#include "evaluation/task_metric.h"
#include "runtime/sets/generator.h"

namespace onnxquant {

/// Runs the float graphs of an encoder-decoder model on the user's samples, and so knows what each graph receives, and
/// what the answers should be.
class SetDriver {
 public:
  /// `load` gives the float graphs, and `samples` are the encoder's.
  SetDriver(std::function<Generator()> load, SampleSplit samples, Executor executor);

  /// Frees the float graphs until they are next needed. No other thread may be using them.
  void unload() { reference_.reset(); }

  [[nodiscard]] const SampleSplit& samples() const { return samples_; }

  /// Returns some of the steps that a decoder takes for those samples, each with its real cache.
  SampleSplit steps_for(GraphRole role, const Signature& decoder, SampleUses uses);
  /// Returns up to `count` calibration samples, each as one run over the whole answer. In such a run, the layers see
  /// the same vectors as in all the single steps.
  Samples whole_answers_for(const Signature& decoder, std::size_t count);

  /// Returns the `root_probabilities` that the float decoder gives to the float answer, from any encoder's outputs.
  FinalOutput through_decoder();

  /// These two compare a quantized set with the float one, on the samples of the check. Both sets are timed on the
  /// float answers, so that they take the same steps.
  TaskMetric score(const Generator& result, const TaskCheck& task);
  BeforeAfter<double> milliseconds_per_sample(const Generator& in_float, const Generator& result);

 private:
  struct Recording;

  const Generator& reference();
  /// Returns the float set's answer, which is computed once. `encoded` may be null.
  Answer answer_to(const Feed& sample, const Feed* encoded = nullptr);
  std::shared_ptr<const Recording> record(const Samples& samples, std::size_t most_samples, std::size_t most_steps);

  std::function<Generator()> load_;
  std::optional<Generator> reference_;
  std::mutex loading_;
  SampleSplit samples_;
  Executor executor_;
  std::mutex mutex_;
  std::map<std::string, Answer> answers_;  // The keys are hashes of the samples.
  std::shared_ptr<const Recording> calibration_steps_;
  std::shared_ptr<const Recording> check_steps_;
};

}  // namespace onnxquant
