#pragma once

#include "commands/files.h"
#include "commands/options/stage_options.h"
#include "data/sources/export_folder.h"
#include "search/workloads/encoder_decoder.h"

namespace onnxquant {

/// One float model of a set.
struct SetGraph {
  std::filesystem::path name;  ///< It is relative to the export folder, and empty without one.
  std::filesystem::path path;  ///< Where it is loaded from. It is empty if it came from a stream or from memory.
  DataOptions data;
  Signature signature;
  GraphRole role = GraphRole::alone;
  std::vector<std::filesystem::path> sidecars;
  std::uint64_t size_bytes = 0;
  bool has_few_runs = false;  ///< Whether it comes from a recording that has too few samples for the tuner.
};

/// A normalized graph with its workload, for a command that quantizes nothing.
struct Fed {
  Model model;
  std::unique_ptr<Workload> workload;
  Executor executor;
};

/// The float graphs that a command works on. A file is a set of one graph. Of several, each is loaded when it is
/// needed.
class ModelSet {
 public:
  // `arguments` must be settled, without their formats.
  ModelSet(OpenedModel only, const Arguments& arguments, SampleReader* reader);
  ModelSet(ExportFolder folder, const Arguments& arguments, SampleReader* reader, Log& log);
  ModelSet(const std::filesystem::path& recording, const Arguments& arguments, Log& log);

  /// The encoder comes first, and a decoder for later steps last. With --variants, those that an application does not
  /// load are left out.
  [[nodiscard]] const std::vector<SetGraph>& graphs() const { return graphs_; }
  [[nodiscard]] const std::optional<ExportFolder>& folder() const { return folder_; }
  /// Whether this graph gives no logits, and another makes them from embeddings, as in a vision-language model.
  [[nodiscard]] bool has_language_model_beside(const SetGraph& graph) const;
  /// Returns null unless the graphs are an encoder with its decoders.
  [[nodiscard]] EncoderDecoder* encoder_decoder() const { return encoder_decoder_.get(); }

  /// Returns a graph's model, and keeps no weight of it alive. One that is not from a folder can be taken only once,
  /// except for tuning.
  Model take(const SetGraph& graph);

  /// Finds out all that a graph's defaults depend on.
  [[nodiscard]] Facts facts_of(const SetGraph& graph, const Model& model, const Arguments& arguments, Log& log) const;
  /// Returns how the application runs a graph. `arguments.choice` must have the graph's facts.
  [[nodiscard]] std::unique_ptr<Workload> workload_of(const SetGraph& graph, const Model& model,
                                                      const Arguments& arguments, SampleUses uses, Log& log) const;
  /// Returns that workload for `arguments.choice.sample_uses`, with the model, which was taken from the set.
  [[nodiscard]] Fed feed(const SetGraph& graph, Model model, Arguments arguments, Log& log) const;

 private:
  void find_graphs(const DataOptions& data, bool has_variants);
  void require_own_metric(const Arguments& arguments) const;
  void try_data(const Options& options, Log& log);
  void connect_graphs(const Arguments& arguments, Log& log);

  std::optional<ExportFolder> folder_;
  std::vector<SetGraph> graphs_;
  std::optional<Model> only_;
  bool keeps_only_ = false;
  Facts::Samples kind_of_samples_ = Facts::Samples::none;  // What the data is worth to the encoder.
  std::unique_ptr<EncoderDecoder> encoder_decoder_;
};

/// Returns the line of a summary that says how many samples a graph has got.
std::string samples_line(const ModelSet& source, const SetGraph& graph, std::size_t count);

/// Settles the arguments without their formats, checks their paths, and opens --model: a file, a recording or an export
/// folder, on this machine or on the Hub. Unless `ending` is empty, a missing output becomes the default one.
ModelSet open_models(Arguments& arguments, std::string_view ending, SampleReader* reader, Log& log);

}  // namespace onnxquant
