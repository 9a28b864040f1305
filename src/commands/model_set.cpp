#include "commands/model_set.h"

#include "commands/gather_facts.h"
#include "commands/recognize_decoder.h"
#include "commands/recognize_task.h"
#include "data/sources/modality.h"
#include "data/sources/raw_data.h"
#include "model/graph/load.h"
#include "search/run_samples.h"

namespace onnxquant {

ModelSet::ModelSet(const ExportFolder& folder, const Arguments& arguments, bool needs_ranges, SampleReader* reader,
                   Log& log)
    : root_(folder.root),
      options_(arguments.options),
      data_(data_options_of(arguments, origin_of_export(folder.root), reader)),
      executor_(executor_of(options_, log)),
      needs_ranges_(needs_ranges) {
  find_graphs(folder, !options_.variants.empty());
  if (graphs_.size() > 1) try_data();
  const bool asks_for_metric = options_.max_drop || !options_.labels.empty();
  if (!has_encoder()) {
    if (asks_for_metric && graphs_.size() > 1)
      reject(
          "--labels and --max-drop need a model's answers, and nothing is known to connect this folder's graphs. Use "
          "--min-sqnr.");
    return;
  }
  kind_of_samples_ = onnxquant::kind_of_samples(load_model(path_of(graphs_.front())).model, options_, data_);
  task_ =
      check_of_texts(options_, data_, std::ranges::any_of(graphs_.front().signature.inputs, is_named_like_audio), log);
}

void ModelSet::find_graphs(const ExportFolder& folder, bool has_variants) {
  std::vector<Signature> signatures;
  for (const std::filesystem::path& name : folder.graphs) {
    // A repository may hold a model both at its top and in onnx/, and the variants of the two would be the same files.
    const auto is_namesake = [&](const SetGraph& other) { return other.name.filename() == name.filename(); };
    if (has_variants && std::ranges::any_of(graphs_, is_namesake)) continue;
    const LoadedModel loaded = load_model(root_ / name);
    graphs_.push_back({name, signatures.emplace_back(Signature::of(loaded.model)), GraphRole::alone, loaded.sidecars});
  }
  for (std::size_t at = 0; const GraphRole role : assign_roles(signatures)) graphs_[at++].role = role;
  using enum GraphRole;
  static constexpr std::array order{encoder, all_steps, first_step, later_steps, alone};
  std::ranges::stable_sort(graphs_, {}, [](const SetGraph& graph) { return std::ranges::find(order, graph.role); });
  if (has_variants && has_encoder() && graphs_[1].role == all_steps)
    std::erase_if(graphs_, [](const SetGraph& graph) { return graph.role == first_step || graph.role == later_steps; });
}

// The data may be for some of the graphs that stand alone, such as the images for CLIP's vision model.
void ModelSet::try_data() {
  if (!has_data() && data_.eval_data.empty()) return;
  std::exception_ptr first_error;
  for (SetGraph& graph : graphs_) {
    if (graph.role != GraphRole::alone) continue;
    try {
      Log unheard;
      const Model model = normalized(load_model(path_of(graph)).model);
      if (recognize_decoder(model, options_, data_, unheard)) continue;
      if (std::ranges::count(graph.signature.inputs, StepInput::own_cache, meaning_in_step) > 0 && !data_.reader &&
          modality_of_data(data_.data.empty() ? data_.eval_data : data_.data, model, data_) == Modality::text)
        fail("it only continues from a cache, and text alone does not fill that.");
      std::ignore = first_feed(open_samples(model, data_, {.check = true}, unheard).check);
    } catch (const Error& error) {
      graph.fits_data = false;
      if (!first_error) first_error = std::current_exception();
      if (std::ranges::none_of(graphs_, &SetGraph::fits_data)) std::rethrow_exception(first_error);
      executor_.log->warn("{}: is quantized without the data, which does not fit it: {}", graph.name.string(),
                          split(error.what(), '\n').front());
    }
  }
}

std::vector<std::size_t> ModelSet::needed_graphs() const {
  std::vector<GraphRole> roles;
  std::ranges::transform(graphs_, std::back_inserter(roles), &SetGraph::role);
  return Generator::needed_graphs(roles);
}

std::vector<Model> ModelSet::float_models() const {
  std::vector<Model> models;
  for (const std::size_t at : needed_graphs()) models.push_back(normalized(load_model(path_of(graphs_[at])).model));
  return models;
}

Generator ModelSet::load(std::span<const Model> models, Use use) {
  const bool is_float = use != Use::result;
  std::vector<Generator::Part> parts;
  for (const std::size_t at : needed_graphs()) {
    const Model& model = models[parts.size()];
    SessionOptions options{.shares_outputs = true,
                           .keeps_memory = use != Use::driver || is_decoder(graphs_[at].role),
                           .most_nodes_whole = most_decoder_nodes_whole};
    if (!is_float) {
      options.provider = executor_.verify_provider;
      options.optimize = !options.provider.is_cpu() || traits(options_.target.value_or(Target::cpu)).is_local;
    }
    auto session = with_context(graphs_[at].name.string(), [&] {
      return std::make_shared<Session>(is_float ? executor_.load_float(model, options)
                                                : executor_.load_quantized(model, options));
    });
    parts.push_back({graphs_[at].role, Signature::of(model), std::move(session)});
  }
  return {std::move(parts), generation_};
}

SetDriver& ModelSet::driver() {
  if (driver_) return *driver_;
  const std::vector<Model> models = float_models();
  generation_ = read_generation(files_beside(data_, *executor_.log));
  SampleSplit samples = open_run_samples(
      models.front(), data_,
      {.calibration = kind_of_samples_ == Facts::Samples::real || needs_ranges_, .check = options_.verify},
      *executor_.log);
  // A model has nothing to say of made-up samples, and may go on for long.
  if (constexpr std::size_t few = 24; !has_data() && data_.eval_data.empty())
    generation_.most_tokens = std::min(generation_.most_tokens, few);
  return driver_.emplace(load(models, Use::driver), std::move(samples), executor_);
}

}  // namespace onnxquant
