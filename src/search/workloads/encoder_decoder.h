#pragma once

#include "search/workloads/shared_matrices.h"
#include "search/workloads/workload.h"

namespace onnxquant {

/// An encoder with its decoders, which the application runs together. The float graphs are loaded when they are first
/// needed, and only those that an application loads.
class EncoderDecoder {
 public:
  struct Graph {
    std::string name;
    GraphRole role = GraphRole::encoder;
    Signature signature;
    std::function<Model()> load;
  };
  struct Settings {
    DataOptions data;
    SampleUses uses;
    TaskCheck task;
    std::size_t timing_threads = 1;
    bool is_local = true;       ///< Whether the target is this machine's runtime, so that its times count.
    bool has_variants = false;  ///< Whether several results will be timed.
  };

  EncoderDecoder(std::vector<Graph> graphs, Settings settings, Executor executor)
      : graphs_(std::move(graphs)), settings_(std::move(settings)), executor_(std::move(executor)) {}

  /// Returns the workload of one of the graphs. This must outlive it.
  std::unique_ptr<Workload> workload_of(std::size_t graph);

  struct Answers {
    std::optional<TaskMetric> task_metric;
    std::optional<BeforeAfter<double>> latency_ms;
  };
  /// Lets the results, one for each graph, answer the samples of the check from start to end.
  Answers check_answers(std::span<const Model> results);

 private:
  class Part;
  enum class Use { driver, timed_reference, result };

  SetDriver& driver();
  [[nodiscard]] Generator load(Use use, std::span<const Model> results = {}) const;

  std::vector<Graph> graphs_;
  Settings settings_;
  Executor executor_;
  Generation generation_;
  std::optional<SetDriver> driver_;
  std::optional<Generator> timed_reference_;  // The driver's own float graphs save memory, and are slower for that.
  SharedMatrices matrices_;
};

}  // namespace onnxquant
