#include "search/workloads/encoder_decoder.h"

#include "data/sources/raw_data.h"
#include "model/passes/prepare.h"
#include "quant/lowering/as_written.h"

namespace onnxquant {

class EncoderDecoder::Part : public Workload {
 public:
  Part(EncoderDecoder& set, const Graph& graph) : set_(&set), graph_(&graph) {}

  SampleSplit open(const Model& /*model*/, SampleUses uses, Executor& executor) override {
    if (!uses.calibration && !uses.check) return {};
    SetDriver& driver = set_->driver();
    if (graph_->role == GraphRole::encoder) {
      executor.final_output = driver.through_decoder();
      return driver.samples();
    }
    executor.final_output = probabilities();
    return driver.steps_for(graph_->role, graph_->signature, uses);
  }

  // A graph for later steps cannot read a whole answer. It comes last, when its matrices are rounded already.
  std::vector<BlockedMatrix> round_matrices(const BlockJob& job, std::span<const BlockFormat> formats) override {
    const bool is_fitted = (job.recipe->gptq || job.recipe->smooth) && graph_->role != GraphRole::later_steps;
    return set_->matrices_.round(job, formats, is_fitted ? &set_->driver() : nullptr);
  }

  void measure_choices(const BlockJob& job, FormatChoices& choices) override {
    const std::size_t count = graph_->role == GraphRole::later_steps ? 0 : enough_check_samples;
    Executor executor = *job.executor;
    executor.final_output = probabilities();
    BlockJob own = job;
    own.executor = &executor;
    set_->matrices_.measure(own, set_->driver().whole_answers_for(Signature::of(*job.model), count), choices);
  }

  // A decoder's steps are recorded by now, and its check loads a float session of its own.
  Check check(Model reference, const SampleSplit& samples, VerifyOptions options, const Executor& executor) override {
    if (is_decoder(graph_->role) && set_->driver_) set_->driver_->unload();
    return Workload::check(std::move(reference), samples, std::move(options), executor);
  }

 private:
  [[nodiscard]] FinalOutput probabilities() const {
    const std::vector<std::string>& names = graph_->signature.outputs;
    const auto logits = static_cast<std::size_t>(std::ranges::find(names, "logits") - names.begin());
    return [logits](const Feed&, std::span<const Tensor> outputs) { return root_probabilities(outputs[logits]); };
  }

  EncoderDecoder* set_;
  const Graph* graph_;
};

std::unique_ptr<Workload> EncoderDecoder::workload_of(std::size_t graph) {
  return std::make_unique<Part>(*this, graphs_.at(graph));
}

Generator EncoderDecoder::load(Use use, std::span<const Model> results) const {
  std::vector<GraphRole> roles;
  std::ranges::transform(graphs_, std::back_inserter(roles), &Graph::role);
  std::vector<Generator::Part> parts;
  for (const std::size_t at : Generator::needed_graphs(roles)) {
    const Model model = use == Use::result ? results[at] : normalized(graphs_[at].load());
    SessionOptions options{.threads = use == Use::driver ? 1 : settings_.timing_threads,
                           .provider = use == Use::driver ? executor_.provider : executor_.verify_provider.for_float(),
                           .shares_outputs = true,
                           .keeps_memory = use != Use::driver || is_decoder(roles[at]),
                           .most_nodes_whole = most_decoder_nodes_whole};
    if (use == Use::result) {
      options.provider = executor_.verify_provider;
      options.optimize = !options.provider.is_cpu() || settings_.is_local;
    }
    auto session = with_context(graphs_[at].name, [&] {
      return std::make_shared<Session>(
          use == Use::result ? executor_.load_quantized(options.optimize ? model : as_written(model), options)
                             : executor_.load_float(model, options));
    });
    parts.push_back({roles[at], Signature::of(model), std::move(session)});
  }
  return {std::move(parts), generation_};
}

SetDriver& EncoderDecoder::driver() {
  if (driver_) return *driver_;
  const DataOptions& data = settings_.data;
  generation_ = read_generation(files_beside(data, *executor_.log));
  SampleSplit samples = open_run_samples(normalized(graphs_.front().load()), data, settings_.uses, *executor_.log);
  // A model has nothing to say of made-up samples, and may go on for long.
  if (constexpr std::size_t few = 24; !data.reader && data.data.empty() && data.eval_data.empty())
    generation_.most_tokens = std::min(generation_.most_tokens, few);
  return driver_.emplace([this] { return load(Use::driver); }, std::move(samples), executor_);
}

EncoderDecoder::Answers EncoderDecoder::check_answers(std::span<const Model> results) {
  SetDriver& own = driver();
  // Loading the float graphs takes the most memory, so no others are held then.
  own.unload();
  const bool is_timed = settings_.is_local || !executor_.verify_provider.is_cpu();
  if (is_timed && !timed_reference_) timed_reference_ = load(Use::timed_reference);
  const Generator result = load(Use::result, results);
  Answers answers;
  if (settings_.task.metric && !is_synthetic(own.samples().checked_on))
    answers.task_metric = own.score(result, settings_.task);
  if (is_timed) answers.latency_ms = own.milliseconds_per_sample(*timed_reference_, result);
  if (!settings_.has_variants) timed_reference_.reset();
  return answers;
}

}  // namespace onnxquant
