#include "search/workloads/set_driver.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/os/spill_file.h"
#include "evaluation/metrics/words.h"
#include "evaluation/profiling/timing.h"

namespace onnxquant {

// Caches are large, so they lie on disk. The steps of one sample share that of the encoder's states.
struct SetDriver::Recording {
  struct Stored {
    ElementType type = ElementType::float32;
    Shape shape;
    std::size_t offset = 0;
  };
  struct StoredStep {
    std::string name;
    Step step;  // It lacks its tensors.
    std::map<std::string, Stored> tensors;
  };

  [[nodiscard]] Feed feed_for(const StoredStep& stored, std::span<const ValueInfo> inputs) const {
    Step step = stored.step;
    for (const ValueInfo& input : inputs) {
      if (!stored.tensors.contains(input.name)) continue;
      const auto& [type, shape, offset] = stored.tensors.at(input.name);
      std::vector<std::byte> bytes(byte_count(type, element_count(shape)));
      file.read(offset, bytes);
      step.known[input.name] = Tensor(type, shape, Buffer::own(std::move(bytes)));
    }
    return step.feed_for(inputs);
  }

  SpillFile file;
  std::vector<std::vector<StoredStep>> samples;
};

SetDriver::SetDriver(std::function<Generator()> load, SampleSplit samples, Executor executor)
    : load_(std::move(load)), reference_(load_()), samples_(std::move(samples)), executor_(std::move(executor)) {}

const Generator& SetDriver::reference() {
  const std::scoped_lock lock(loading_);
  if (!reference_) reference_ = load_();
  return *reference_;
}

Answer SetDriver::answer_to(const Feed& sample, const Feed* encoded) {
  const std::string key = feed_digest(sample);
  std::unique_lock lock(mutex_);
  if (answers_.contains(key)) return answers_.at(key);
  lock.unlock();
  Answer answer = reference().write(encoded ? *encoded : reference().encode(sample));
  lock.lock();
  return answers_[key] = std::move(answer);
}

std::shared_ptr<const SetDriver::Recording> SetDriver::record(const Samples& samples, std::size_t most_samples,
                                                              std::size_t most_steps) {
  const Samples some = evenly_spaced(samples, most_samples);
  const auto recording = std::make_shared<Recording>();
  recording->samples.resize(some.indices.size());
  executor_.for_each(some, "Running the float set", [&](std::size_t position, const Feed& sample) {
    const Feed encoded = reference().encode(sample);
    const Answer answer = answer_to(sample, &encoded);
    const std::size_t interval = (answer.written.size() + most_steps - 1) / most_steps;
    std::map<std::string, std::pair<Tensor, std::size_t>> latest;
    std::size_t number = 0;
    reference().replay(encoded, answer, [&](const Step& step) {
      if (number++ % interval != 0) return;
      Recording::StoredStep stored{fmt::format("{}, step {}", some.dataset->describe(some.indices[position]), number),
                                   {.tokens = step.tokens, .past = step.past}};
      for (const auto& [name, tensor] : step.known) {
        auto& [earlier, offset] = latest[name];
        if (earlier.data().bytes().data() != tensor.data().bytes().data())
          offset = recording->file.append(tensor.data().bytes());
        earlier = tensor;
        stored.tensors[name] = {tensor.type(), tensor.shape(), offset};
      }
      recording->samples[position].push_back(std::move(stored));
    });
  });
  return recording;
}

SampleSplit SetDriver::steps_for(GraphRole role, const Signature& decoder, SampleUses uses) {
  const auto steps_in = [&](const std::shared_ptr<const Recording>& recording) {
    std::vector<std::string> names;
    std::vector<const Recording::StoredStep*> steps;
    for (const auto& sample : recording->samples) {
      for (const Recording::StoredStep& stored : sample) {
        if (role == (stored.step.past == 0 ? GraphRole::later_steps : GraphRole::first_step)) continue;
        names.push_back(stored.name);
        steps.push_back(&stored);
      }
    }
    if (steps.empty())
      fail("the model ends each answer with its first token, so this graph never runs. Pass other samples.");
    return derived_samples(std::move(names), [recording, steps, inputs = decoder.inputs](std::size_t index) {
      return [&recording, &inputs, stored = steps[index]] { return recording->feed_for(*stored, inputs); };
    });
  };
  SampleSplit split{.checked_on = samples_.checked_on, .data = samples_.data, .watch = samples_.watch};
  if ((uses.calibration || uses.rescue) && !samples_.calibration.indices.empty()) {
    if (!calibration_steps_) calibration_steps_ = record(samples_.calibration, 24, 6);
    split.calibration = steps_in(calibration_steps_);
  }
  if (uses.check) {
    if (!check_steps_) check_steps_ = record(samples_.check, enough_check_samples, 4);
    split.check = steps_in(check_steps_);
    // A merged decoder takes another branch in its first step than in all others.
    if (role == GraphRole::all_steps && split.check.indices.size() > 1) split.usual_feed = split.check.dataset->read(1);
    if (split.checked_on == CheckedOn::held_out) split.held_out = split.check;
  }
  return split;
}

Samples SetDriver::whole_answers_for(const Signature& decoder, std::size_t count) {
  const Samples some = evenly_spaced(samples_.calibration, count);
  std::vector<std::string> names;
  names.reserve(some.indices.size());
  for (const std::size_t index : some.indices) names.push_back(some.dataset->describe(index));
  return derived_samples(std::move(names), [this, some, inputs = decoder.inputs](std::size_t index) {
    return [this, &inputs, read = some.dataset->fetch(some.indices[index])] {
      const Feed sample = read();
      const Feed encoded = reference().encode(sample);
      return Step{encoded, answer_to(sample, &encoded).read()}.feed_for(inputs);
    };
  });
}

FinalOutput SetDriver::through_decoder() {
  return [this](const Feed& sample, std::span<const Tensor> outputs) {
    return root_probabilities(reference().logits_of(reference().encoded(sample, outputs), answer_to(sample)));
  };
}

TaskMetric SetDriver::score(const Generator& result, const TaskCheck& task) {
  const auto texts_of = [&](const Feed& sample) {
    const Answer expected = answer_to(sample);
    return BeforeAfter<std::string>{task.detokenize(expected.written),
                                    task.detokenize(result.write(result.encode(sample), expected.prompt).written)};
  };
  return compare_texts(texts_of, task, samples_, executor_);
}

BeforeAfter<double> SetDriver::milliseconds_per_sample(const Generator& in_float, const Generator& result) {
  constexpr std::size_t rounds = 5;
  const Samples few = evenly_spaced(samples_.check, rounds);
  const auto answering = [&](const Generator& set) -> Contestant {
    return [&](std::size_t round) {
      executor_.log->progress("Timing", round, rounds);
      const Feed sample = few.dataset->read(few.indices[round % few.indices.size()]);
      const Answer answer = answer_to(sample);
      return milliseconds([&] { set.replay(set.encode(sample), answer); });
    };
  };
  const Race timed = race({answering(in_float), answering(result)}, {rounds, rounds});
  executor_.log->progress("Timing", rounds, rounds);
  return timed.before_and_after();
}

}  // namespace onnxquant
