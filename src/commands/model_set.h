#pragma once

#include "commands/options/stage_options.h"
#include "data/sources/export_folder.h"
#include "search/sets/set_driver.h"

namespace onnxquant {

/// One float model of an export folder.
struct SetGraph {
  std::filesystem::path name;  ///< It is relative to the folder.
  Signature signature;
  GraphRole role = GraphRole::alone;
  std::vector<std::filesystem::path> sidecars;
  bool fits_data = true;  ///< Whether the user's samples reach it.
};

/// The float graphs of an export folder, with all that their quantized forms share: the samples, and the driver. Each
/// graph is loaded when it is needed, so that only those which the driver runs stay in memory.
class ModelSet {
 public:
  /// `arguments` must be settled. `needs_ranges` says that some format calibrates even without real samples.
  ModelSet(const ExportFolder& folder, const Arguments& arguments, bool needs_ranges, SampleReader* reader, Log& log);

  /// The encoder comes first, and a decoder for later steps last. With --variants, those that an application does not
  /// load are left out.
  [[nodiscard]] const std::vector<SetGraph>& graphs() const { return graphs_; }
  /// Says what the data is worth to the encoder.
  [[nodiscard]] Facts::Samples kind_of_samples() const { return kind_of_samples_; }
  [[nodiscard]] bool has_encoder() const { return graphs_.front().role == GraphRole::encoder; }
  /// Returns the positions of the graphs that a `Generator` needs.
  [[nodiscard]] std::vector<std::size_t> needed_graphs() const;

  [[nodiscard]] std::filesystem::path path_of(const SetGraph& graph) const { return root_ / graph.name; }
  [[nodiscard]] const DataOptions& data() const { return data_; }
  [[nodiscard]] bool has_data() const { return data_.reader || !data_.data.empty(); }
  [[nodiscard]] const TaskCheck& task() const { return task_; }

  /// The first call opens the samples, and loads the float graphs. The set must have an encoder.
  SetDriver& driver();
  /// Loads other forms of the needed graphs, in their order.
  Generator generator_of(std::span<const Model> models) { return load(models, Use::result); }
  /// Loads the float graphs as an application would. The driver's own save memory, and are slower for that.
  Generator timed_reference() { return load(float_models(), Use::timed_reference); }

 private:
  enum class Use { driver, timed_reference, result };

  [[nodiscard]] std::vector<Model> float_models() const;
  Generator load(std::span<const Model> models, Use use);
  void find_graphs(const ExportFolder& folder, bool has_variants);
  void try_data();

  std::filesystem::path root_;
  Options options_;
  DataOptions data_;
  Executor executor_;
  Facts::Samples kind_of_samples_ = Facts::Samples::none;
  bool needs_ranges_;
  std::vector<SetGraph> graphs_;
  TaskCheck task_;
  Generation generation_;
  std::optional<SetDriver> driver_;
};

}  // namespace onnxquant
