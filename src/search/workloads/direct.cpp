#include "search/workloads/workload.h"

namespace onnxquant {
namespace {

class Direct : public Workload {
 public:
  Direct(DataOptions data, TaskCheck task) : data_(std::move(data)), task_(std::move(task)) {}

  SampleSplit open(const Model& model, SampleUses uses, Executor& executor) override {
    SampleSplit samples = open_run_samples(model, data_, uses, *executor.log);
    if (uses.check) replay_rounded_sizes(model, samples, executor);
    set_final_output(executor);
    return samples;
  }

  Inputs inputs(const Model& model, std::size_t count, Executor& executor) override {
    set_final_output(executor);
    return open_inputs(model, data_, count, *executor.log);
  }

  Check check(Model reference, const SampleSplit& samples, VerifyOptions options, const Executor& executor) override {
    options.task = task_;
    return Workload::check(std::move(reference), samples, std::move(options), executor);
  }

 private:
  void set_final_output(Executor& executor) const {
    if (!task_.is_speech) return;
    executor.final_output = [](const Feed&, std::span<const Tensor> outputs) { return root_probabilities(outputs[0]); };
  }

  DataOptions data_;
  TaskCheck task_;
};

}  // namespace

Inputs Workload::inputs(const Model& model, std::size_t count, Executor& executor) {
  const SampleSplit split = open(model, {.check = true, .inspection = true}, executor);
  return {evenly_spaced(split.check, count), split.checked_on};
}

Check Workload::check(Model reference, const SampleSplit& samples, VerifyOptions options, const Executor& executor) {
  return [reference = std::move(reference), options = std::move(options), &samples, &executor](
             const Emission& result, const Plan& plan, CheckExtent extent) {
    Executor own = executor;
    own.source = &reference;
    VerifyOptions wanted = options;
    if (extent != CheckExtent::before_rescue) wanted.rescued_below_db.reset();
    return verify(reference, result, plan, samples, wanted, own);
  };
}

SampleUsage Workload::usage(const SampleSplit& samples, SampleUses uses) const {
  return {.calibration_samples = uses.calibration ? samples.calibration.indices.size() : 0,
          .checked_samples = samples.check.indices.size(),
          .checked_on = samples.checked_on,
          .evidence = samples.watch ? samples.watch->evidence() : Evidence{},
          .data = samples.data,
          .inputs_seen = samples.watch ? samples.watch->inputs_seen() : std::vector<InputSeen>{}};
}

std::unique_ptr<Workload> direct_workload(DataOptions data, TaskCheck task) {
  return std::make_unique<Direct>(std::move(data), std::move(task));
}

}  // namespace onnxquant
