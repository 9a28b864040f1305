#include "commands/model_set.h"

#include "base/formatting/encoding.h"
#include "commands/choose_metric.h"
#include "commands/embedding_graph.h"
#include "commands/options/settle.h"
#include "commands/options/variants.h"
#include "commands/recognize.h"
#include "data/sources/modality.h"
#include "data/sources/raw_data.h"
#include "data/sources/recorded_models.h"
#include "data/tensors/tensor_files.h"
#include "model/graph/fingerprint.h"
#include "model/graph/load.h"
#include "model/graph/spill_weights.h"

namespace onnxquant {
namespace {

SetGraph describe_graph(std::filesystem::path name, std::filesystem::path path, DataOptions data,
                        const LoadedModel& loaded) {
  return {std::move(name),  std::move(path), std::move(data),  Signature::of(loaded.model),
          GraphRole::alone, loaded.sidecars, loaded.size_bytes};
}

// The graphs of a set are loaded several times over.
Model load_graph(const std::filesystem::path& path) {
  Model model = load_model(path).model;
  spill_large_weights(model);
  return model;
}

// A --metric-command takes --max-drop from the built-in metric.
Options without_outer_gate(const Arguments& arguments) {
  Options options = arguments.options;
  if (!arguments.metric.command.empty()) options.max_drop.reset();
  return options;
}

// Returns what an encoder's samples are needed for, by any of the forms and any of the graphs.
SampleUses uses_of_set(const Arguments& arguments, Facts::Samples samples) {
  if (arguments.choice.sample_uses) return *arguments.choice.sample_uses;
  const Options& given = arguments.options;
  const bool is_tuning = arguments.choice.is_tuning;
  const auto calibrates = [&](const Variant& variant) {
    const Recipe recipe = recipe_of(resolve(variant.applied_to(given), {.is_from_folder = true}, is_tuning).options);
    return recipe.methods.any() || (recipe.needs_ranges() && given.load_calibration.empty());
  };
  const bool measures =
      samples == Facts::Samples::real || is_tuning || given.max_size || !given.save_calibration.empty();
  return {.calibration = given.plan.empty() && (measures || std::ranges::any_of(forms_of(given), calibrates)),
          .check = given.verify,
          .stored_ranges = !given.plan.empty() || !given.load_calibration.empty(),
          .tuning = is_tuning,
          .may_guess = given.max_size.has_value()};
}

}  // namespace

ModelSet::ModelSet(OpenedModel only, const Arguments& arguments, SampleReader* reader)
    : graphs_{describe_graph("", only.path,
                             with_recorded_samples(data_options_of(arguments, only.origin, reader), only.loaded.model),
                             only.loaded)},
      only_(std::move(only.loaded.model)),
      keeps_only_(arguments.choice.is_tuning || !arguments.metric.command.empty()) {}

ModelSet::ModelSet(ExportFolder folder, const Arguments& arguments, SampleReader* reader, Log& log)
    : folder_(std::move(folder)) {
  find_graphs(data_options_of(arguments, origin_of_export(folder_->root), reader), !arguments.options.variants.empty());
  SetGraph& first = graphs_.front();
  if (first.role == GraphRole::encoder || graphs_.size() == 1) {
    if (is_recording(first.data.data) || is_recording(first.data.eval_data))
      first.data = with_recorded_samples(first.data, take(first));
  }
  if (graphs_.size() > 1) try_data(arguments.options, log);
  if (first.role == GraphRole::encoder) connect_graphs(arguments, log);
  require_own_metric(arguments);
}

ModelSet::ModelSet(const std::filesystem::path& recording, const Arguments& arguments, Log& log)
    : folder_({recording}) {
  for (const RecordedModel& recorded : read_recording(recording)) {
    const std::filesystem::path path = recording / recorded.path;
    if (!std::filesystem::exists(path))
      reject(
          "'{}' was recorded, and is no longer there. If it has moved, name it with -m, and the recording with --data.",
          path.string());
    const LoadedModel loaded = load_model(path);
    if (fingerprint(loaded.model) != recorded.fingerprint)
      reject("'{}' has changed since it was recorded, so its samples may not be its own. Record again.", path.string());
    DataOptions data = data_options_of(arguments, locate_model(path, log).origin);
    data.data = recording / recorded.samples;
    data = with_context(recorded.name.string(), [&] { return with_recorded_samples(data, loaded.model); });
    graphs_.push_back(describe_graph(recorded.name, path, std::move(data), loaded));
    graphs_.back().has_few_runs = recorded.kept_runs < 3;
    folder_->graphs.push_back(recorded.name);
  }
  require_own_metric(arguments);
}

void ModelSet::require_own_metric(const Arguments& arguments) const {
  const Options& options = arguments.options;
  if (graphs_.size() == 1 || encoder_decoder_ || !arguments.metric.command.empty()) return;
  if (options.max_drop || !options.labels.empty())
    reject(
        "--labels and --max-drop need a model's answers, and nothing is known to connect these graphs. Use "
        "--metric-command or --min-sqnr.");
}

void ModelSet::find_graphs(const DataOptions& data, bool has_variants) {
  std::vector<Signature> signatures;
  for (const std::filesystem::path& name : folder_->graphs) {
    // A repository may hold a model both at its top and in onnx/, and the variants of the two would be the same files.
    const auto is_namesake = [&](const SetGraph& other) { return other.name.filename() == name.filename(); };
    if (has_variants && std::ranges::any_of(graphs_, is_namesake)) continue;
    LoadedModel loaded = load_model(folder_->root / name);
    graphs_.push_back(describe_graph(name, folder_->root / name, data, loaded));
    signatures.push_back(graphs_.back().signature);
    if (data.input.empty() && !data.reader && !is_tensor_file(data.data) && !is_recording(data.data))
      graphs_.back().data.input = empty_inputs_of_embedding(signatures.back());
    if (folder_->graphs.size() == 1) only_ = std::move(loaded.model);
  }
  for (std::size_t at = 0; const GraphRole role : assign_roles(signatures)) graphs_[at++].role = role;
  using enum GraphRole;
  static constexpr std::array order{encoder, all_steps, first_step, later_steps, alone};
  std::ranges::stable_sort(graphs_, {}, [](const SetGraph& graph) { return std::ranges::find(order, graph.role); });
  if (has_variants && graphs_.front().role == encoder && graphs_[1].role == all_steps)
    std::erase_if(graphs_, [](const SetGraph& graph) { return graph.role == first_step || graph.role == later_steps; });
}

void ModelSet::connect_graphs(const Arguments& arguments, Log& log) {
  const Options& options = arguments.options;
  const DataOptions& data = graphs_.front().data;
  kind_of_samples_ = kind_of_samples(take(graphs_.front()), arguments, data);
  std::vector<EncoderDecoder::Graph> graphs;
  graphs.reserve(graphs_.size());
  for (const SetGraph& graph : graphs_) {
    const auto load = [path = graph.path] { return load_graph(path); };
    graphs.push_back({graph.name, graph.role, graph.signature, load});
  }
  EncoderDecoder::Settings settings{
      .data = data,
      .uses = uses_of_set(arguments, kind_of_samples_),
      .task = arguments.choice.sample_uses
                  ? TaskCheck{}
                  : check_of_texts(without_outer_gate(arguments), data, graphs_.front().signature.inputs, log),
      .timing_threads = *options.timing_threads,
      .is_local = traits(options.target.value_or(Target::cpu)).is_local,
      .has_variants = !options.variants.empty()};
  encoder_decoder_ =
      std::make_unique<EncoderDecoder>(std::move(graphs), std::move(settings), executor_of(options, log));
}

// The data may be for some of the graphs that stand alone, such as the images for CLIP's vision model.
void ModelSet::try_data(const Options& options, Log& log) {
  std::exception_ptr first_error;
  std::size_t misfits = 0;
  for (SetGraph& graph : graphs_) {
    DataOptions& data = graph.data;
    if (graph.role != GraphRole::alone || (!data.reader && data.data.empty() && data.eval_data.empty())) continue;
    try {
      Log unheard;
      Model model = take(graph);
      data = with_recorded_samples(data, model);
      model = normalized(std::move(model));
      if (recognize_decoder(model, options, data, unheard)) continue;
      if (std::ranges::count(graph.signature.inputs, InputRole::cache, role_of_input) > 0 && !data.reader &&
          modality_of_data(data.data.empty() ? data.eval_data : data.data, model, data) == Modality::text)
        fail("it only continues from a cache, and text alone does not fill that.");
      std::ignore = first_feed(open_samples(model, data, {.check = true}, unheard).check);
    } catch (const Error& error) {
      data = {.seed = data.seed,
              .origin = data.origin,
              .input = empty_inputs_of_embedding(graph.signature),
              .threads = data.threads};
      if (!first_error) first_error = std::current_exception();
      if (++misfits == graphs_.size()) std::rethrow_exception(first_error);
      log.warn("{}: is quantized without the data, which does not fit it: {}", graph.name.string(),
               split(error.what(), '\n').front());
    }
  }
}

bool ModelSet::has_language_model_beside(const SetGraph& graph) const {
  const auto takes_embeddings = [](const SetGraph& own) {
    return std::ranges::count(own.signature.inputs, InputRole::embedded, role_of_input) > 0 &&
           std::ranges::count(own.signature.outputs, "logits") > 0;
  };
  return std::ranges::count(graph.signature.outputs, "logits") == 0 && std::ranges::any_of(graphs_, takes_embeddings);
}

Model ModelSet::take(const SetGraph& graph) {
  if (keeps_only_) return only_.value();
  std::optional<Model> at_hand = std::exchange(only_, std::nullopt);
  return at_hand ? std::move(*at_hand) : load_graph(graph.path);
}

Facts ModelSet::facts_of(const SetGraph& graph, const Model& model, const Arguments& arguments, Log& log) const {
  if (graph.role == GraphRole::alone) return gather_facts(model, arguments, graph.data, log);
  Facts facts{.samples = kind_of_samples_, .is_from_folder = true, .is_in_set = true, .has_own_metric = true};
  // Quantizing in blocks only needs to know which input holds the tokens.
  if (is_decoder(graph.role))
    facts.decoder = {.inputs = {{.info = *std::ranges::find(graph.signature.inputs, InputRole::ids, role_of_input)}}};
  return facts;
}

std::unique_ptr<Workload> ModelSet::workload_of(const SetGraph& graph, const Model& model, const Arguments& arguments,
                                                SampleUses uses, Log& log) const {
  const Options& options = arguments.options;
  const Facts& facts = arguments.choice.facts;
  const DataOptions& data = graph.data;
  if (facts.is_in_set) return encoder_decoder_->workload_of(static_cast<std::size_t>(&graph - graphs_.data()));
  if (!facts.decoder) {
    DataOptions own = data;
    TaskCheck task = recognize_task(model, options, own, log);
    return direct_workload(std::move(own), std::move(task));
  }
  if (options.max_drop || !options.labels.empty())
    reject("--labels and --max-drop do not apply to a language model. Use --max-kl.");
  return language_model_workload(*facts.decoder, text_options_of(arguments, uses), data);
}

std::string samples_line(const ModelSet& source, const SetGraph& graph, std::size_t count) {
  return fmt::format("Samples{}: {}\n",
                     source.graphs().size() > 1 ? " for " + one_line(graph.name.generic_string()) : "", count);
}

Fed ModelSet::feed(const SetGraph& graph, Model model, Arguments arguments, Log& log) const {
  // These two belong to the main job's check.
  arguments.options.verify = false;
  arguments.options.labels.clear();
  arguments.choice.facts = facts_of(graph, model, arguments, log);
  if (!arguments.choice.facts.is_language_model() && !has_language_model_beside(graph))
    require_no_decoder_options(arguments.options);
  Fed fed{.workload = workload_of(graph, model, arguments, arguments.choice.sample_uses.value(), log),
          .executor = executor_of(arguments.options, log)};
  fed.model = normalized(std::move(model), input_shapes_of(arguments.options));
  return fed;
}

}  // namespace onnxquant
