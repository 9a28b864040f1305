#pragma once

#include <set>

#include "data/samples.h"
#include "runtime/ort/session.h"

namespace onnxquant {

/// A callback that sees some tensors of the float model each time that they are computed.
struct Observer {
  std::vector<std::string> tensors;
  /// Several threads call it at once. `sample` is an index into the data set, and `tensor` one into `tensors`.
  std::function<void(std::size_t sample, std::size_t tensor, std::span<const float> values, const Shape& shape)> see;

  /// One observer of a pass may take over the loaded model afterwards, which then has these outputs after its own. It
  /// gets none from a pass on another device than the CPU.
  std::vector<std::string> further_outputs;
  std::function<void(Session)> inherit;
};

Model with_further_outputs(Model model, std::span<const std::string> tensors);

/// Computes what an application makes of a model's outputs for one sample. Several threads may call it at once.
using FinalOutput = std::function<Tensor(const Feed& sample, std::span<const Tensor> outputs)>;

/// Runs every pass over the samples. It reads them on demand, so only one for each thread is in memory. It shows
/// progress under the name `stage`, unless that is empty, and its errors name the sample and the model.
///
/// Samples run side by side on single-threaded sessions, because ONNX Runtime's own threads change the last bits of
/// its sums. So no result depends on `threads`.
struct Executor {
  std::size_t threads = 1;
  ExecutionProvider provider;  ///< Where the float model runs for calibration.
  Log* log = nullptr;
  std::string float_model_advice;  ///< The advice that ends an error when the float model does not load or run.
  /// The user's own model, if it is at hand. It is not blamed when only a rewritten float model fails.
  const Model* source = nullptr;
  ExecutionProvider verify_provider;  ///< Where the check and the tuner run results.
  FinalOutput final_output;           ///< If it is set, every search judges a model by this alone.
  bool judges_by_kl = false;  ///< Whether the final output is logits, whose noise counts as half their KL divergence.
  std::set<std::string> replayed_sizes;  ///< The samples then have an input for each; see ort/replayed_sizes.h.

  [[nodiscard]] Executor on_threads(std::size_t count) const {
    Executor changed = *this;
    changed.threads = count;
    return changed;
  }
  [[nodiscard]] Executor without_final_output() const {
    Executor changed = *this;
    changed.final_output = nullptr;
    changed.judges_by_kl = false;
    return changed;
  }

  /// Returns the outputs by which a search judges. A final output takes the first place, and the others are empty.
  [[nodiscard]] std::vector<Tensor> to_judge(const Feed& sample, std::vector<Tensor> outputs) const;

  // These two create sessions whose errors say which model has failed, and whose random draws are the same in both.
  [[nodiscard]] Session load_float(const Model& model, SessionOptions options = {}) const;
  [[nodiscard]] Session load_quantized(const Model& model, SessionOptions options = {}) const;

  /// Calls `work(0)` to `work(count - 1)` from several threads, for work that needs no `Samples`.
  void for_count(std::size_t count, std::string_view stage, const std::function<void(std::size_t)>& work) const;

  /// Calls `visit` from several threads, with each sample and its position in `samples.indices`.
  void for_each(const Samples& samples, std::string_view stage,
                const std::function<void(std::size_t position, const Feed&)>& visit) const;

  /// Like `for_each`, for sums whose order matters. `measure` runs in parallel, and returns the step that adds its
  /// result. Those steps are called one at a time, in the order of the samples.
  void fold(const Samples& samples, std::string_view stage,
            const std::function<std::function<void()>(std::size_t position, const Feed&)>& measure) const;

  /// Runs the float model once over the samples for all observers together, and keeps no activation.
  void observe(const Model& model, const Samples& samples, std::string_view stage,
               std::span<const Observer> observers) const;

  using LockstepCallback =
      std::function<void(std::size_t position, std::size_t tensor, std::span<float> values, const Shape& shape)>;
  /// Runs all samples at once, and lets them wait for each other at each observed tensor. `on_arrival` is called for
  /// every sample before `on_departure` is called for any, so the latter can use statistics over all of them.
  void run_in_lockstep(const Session& session, const Samples& samples, std::string_view stage,
                       const LockstepCallback& on_arrival, const LockstepCallback& on_departure) const;
};

}  // namespace onnxquant
