#include "evaluation/evaluator.h"

#include <atomic>
#include <mutex>

#include "base/parallel.h"

namespace onnxquant {

Samples hardest_samples(const Samples& samples, std::vector<std::pair<double, std::size_t>> ranked, std::size_t count) {
  std::ranges::sort(ranked);
  ranked.resize(std::min(count, ranked.size()));
  Samples hardest{.dataset = samples.dataset};
  for (const auto& [sqnr_db, index] : ranked) hardest.indices.push_back(index);
  std::ranges::sort(hardest.indices);
  return hardest;
}

Evaluator::Evaluator(Inference reference, std::vector<OutputTraits> traits, Samples samples, Executor executor,
                     const Labels* labels)
    : reference_(std::move(reference)),
      traits_(std::move(traits)),
      samples_(std::move(samples)),
      with_probes_(samples_),
      executor_(std::move(executor)),
      labels_(labels) {
  with_probes_.indices.insert(with_probes_.indices.end(), samples_.probes.begin(), samples_.probes.end());
  if (samples_.is_streamed && !executor_.final_output) stream_ = Stream::of(reference_, traits_, samples_);
}

Evaluator::Evaluator(const Model& reference, Samples samples, const Executor& executor, const Labels* labels)
    : Evaluator([session = std::make_shared<Session>(executor.load_float(reference)),
                 executor](const Feed& feed) { return executor.to_judge(feed, session->run(feed)); },
                output_traits(reference), std::move(samples), executor, labels) {}

void Evaluator::keep_in_memory(std::size_t bytes) {
  std::mutex mutex;
  std::atomic<std::size_t> used = 0;
  std::map<std::size_t, Feed> feeds;
  executor_.for_each(with_probes_, "", [&](std::size_t position, const Feed& feed) {
    if (used > bytes) return;
    std::vector<Tensor> outputs = reference_(feed);
    for (const auto& [name, tensor] : feed) used += tensor.data().size();
    for (const Tensor& tensor : outputs) used += tensor.data().size();
    if (used > bytes) return;
    const std::scoped_lock lock(mutex);
    feeds[with_probes_.indices[position]] = feed;
    expected_[with_probes_.indices[position]] = std::move(outputs);
  });
  with_probes_.in_memory = samples_.in_memory = std::move(feeds);
  // The reference session holds a copy of the weights, so it is freed if it never has to run again.
  if (expected_.size() == with_probes_.indices.size()) reference_ = nullptr;
}

Evaluation Evaluator::evaluate(const Session& model, std::string_view stage) const {
  return evaluate([&](const Feed& feed) { return executor_.to_judge(feed, model.run(feed)); }, stage);
}

Evaluation Evaluator::evaluate(const Inference& model, std::string_view stage) const {
  return evaluate_each(1, [&](std::size_t, const Feed& feed) { return model(feed); }, stage).front();
}

std::vector<Evaluation> Evaluator::evaluate_each(
    std::size_t count, const std::function<std::vector<Tensor>(std::size_t, const Feed&)>& run,
    std::string_view stage) const {
  const std::size_t sample_count = samples_.indices.size();
  const std::size_t input_count = with_probes_.indices.size();
  std::vector<std::vector<SampleComparison>> compared(count, std::vector<SampleComparison>(input_count));
  std::vector<std::vector<Top1>> answers(count, std::vector<Top1>(labels_ ? sample_count : 0));

  // With one model, the threads divide the samples among them. With several, they divide the variants of each sample.
  const bool by_variant = count > 1;
  const Executor outer = executor_.on_threads(by_variant ? 1 : executor_.threads);
  outer.for_each(with_probes_, by_variant ? "" : stage, [&](std::size_t position, const Feed& feed) {
    const std::size_t index = with_probes_.indices[position];
    const std::vector<Tensor> expected = expected_.contains(index) ? expected_.at(index) : reference_(feed);
    parallel_stream(count, executor_.threads, [&](std::size_t variant) {
      if (by_variant) executor_.log->progress(stage, (position * count) + variant, input_count * count);
      return [&, variant] {
        const std::vector<Tensor> actual = run(variant, feed);
        compared[variant][position] = executor_.judges_by_kl ? SampleComparison::of_logits(expected, actual)
                                                             : SampleComparison(expected, actual, traits_);
        if (watcher_ && position < sample_count) watcher_(position, feed, {expected, actual});
        if (!labels_ || position >= sample_count) return;
        const Predictions predicted(expected.front());
        answers[variant][position] = Top1::of(predicted, Predictions(actual.front()),
                                              labels_->of(*samples_.dataset, index, predicted.classes.size()));
      };
    });
  });
  if (by_variant) executor_.log->progress(stage, 1, 1);

  std::vector<Evaluation> evaluations;
  for (std::size_t variant = 0; variant < count; ++variant) {
    const auto first_probe = compared[variant].begin() + static_cast<std::ptrdiff_t>(sample_count);
    Evaluation& evaluation = evaluations.emplace_back(
        Evaluation::of({std::move_iterator(compared[variant].begin()), std::move_iterator(first_probe)}));
    for (auto probe = first_probe; const std::size_t index : samples_.probes)
      evaluation.add_probe(samples_.dataset->describe(index), std::move(*probe++), index);
    if (stream_)
      evaluation.add_probe(stream_->name(), compare_stream([&](const Feed& feed) { return run(variant, feed); }));
    if (labels_) evaluation.top1.emplace();
    for (const Top1& sample : answers[variant]) evaluation.top1->add(sample);
  }
  return evaluations;
}

SampleComparison Evaluator::compare_stream(const Inference& model) const {
  SampleComparison total;
  for (std::size_t step = 0; std::vector<Tensor>& actual : stream_->run(model))
    total.add({stream_->expected()[step++], std::move(actual), traits_});
  return total;
}

}  // namespace onnxquant
