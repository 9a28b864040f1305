#include "runtime/sets/generator.h"

#include <numeric>

#include "base/error.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

Tensor empty_cache(const ValueInfo& input) {
  Shape shape;
  for (const Dim& dim : *input.type.shape) shape.push_back(std::max<std::int64_t>(dim.size, shape.empty() ? 1 : 0));
  return from_doubles(input.type.element, shape, std::vector<double>(element_count(shape)));
}

Tensor step_input(const Step& step, const ValueInfo& input) {
  const ElementType type = input.type.element;
  const auto row = [&](const TokenIds& values) {
    Shape shape(input.type.shape->size(), 1);
    if (!shape.empty()) shape.back() = std::ssize(values);
    return from_integers(ElementType::int64, shape, values);
  };
  TokenIds positions(step.tokens.size());
  std::iota(positions.begin(), positions.end(), static_cast<std::int64_t>(step.past));
  switch (role_of_input(input).value()) {
    case InputRole::ids:
      return convert(row(step.tokens), type);
    case InputRole::mask:
      return convert(row(TokenIds(step.past + step.tokens.size(), 1)), type);
    case InputRole::positions:
      return convert(row(positions), type);
    case InputRole::cache_switch:
      return convert(row({step.past > 0 ? 1 : 0}), type);
    case InputRole::from_encoder:
      if (!step.known.contains(input.name))
        fail("the decoder takes '{}', which the encoder does not give.", input.name);
      break;
    case InputRole::embedded:
    case InputRole::zeros:
    case InputRole::cache:
    case InputRole::cross_cache:
      if (!step.known.contains(input.name)) return empty_cache(input);
  }
  return convert(step.known.at(input.name), type);
}

// Returns the last `rows` rows of the logits.
Tensor last_rows(const Tensor& logits, std::size_t rows) {
  if (logits.rank() < 2 || logits.size() == 0)
    fail("the decoder's logits have the shape {}.", to_string(logits.shape()));
  const auto width = static_cast<std::size_t>(logits.shape().back());
  std::vector<float> values(std::min(rows * width, logits.size()));
  read_floats(logits, logits.size() - values.size(), values);
  const Shape shape{static_cast<std::int64_t>(values.size() / width), logits.shape().back()};
  return Tensor::of(shape, std::move(values));
}

std::int64_t likeliest(const Tensor& logits, std::initializer_list<std::span<const std::int64_t>> suppressed) {
  std::vector<float> scores = to_floats(last_rows(logits, 1));
  for (const std::span ids : suppressed) {
    for (const std::int64_t id : ids) {
      if (id >= 0 && id < std::ssize(scores))
        scores[static_cast<std::size_t>(id)] = -std::numeric_limits<float>::infinity();
    }
  }
  return std::ranges::max_element(scores) - scores.begin();
}

}  // namespace

Feed Step::feed_for(std::span<const ValueInfo> inputs) const {
  Feed feed;
  for (const ValueInfo& input : inputs) feed[input.name] = step_input(*this, input);
  return feed;
}

TokenIds Answer::read() const {
  TokenIds tokens = prompt;
  tokens.insert(tokens.end(), written.begin(), written.end() - 1);
  return tokens;
}

std::vector<std::size_t> Generator::needed_graphs(std::span<const GraphRole> roles) {
  using enum GraphRole;
  std::vector<std::size_t> needed;
  for (const GraphRole role : std::ranges::count(roles, all_steps) > 0
                                  ? std::vector{encoder, all_steps}
                                  : std::vector{encoder, first_step, later_steps}) {
    if (const auto found = std::ranges::find(roles, role); found != roles.end())
      needed.push_back(static_cast<std::size_t>(found - roles.begin()));
  }
  return needed;
}

Feed Generator::encode(Feed sample) const {
  // The inputs of a float16 result may have another type than the float model's.
  for (const ValueInfo& input : parts_.front().signature.inputs) {
    if (sample.contains(input.name)) sample[input.name] = convert(sample[input.name], input.type.element);
  }
  return encoded(sample, parts_.front().session->run(sample));
}

Feed Generator::encoded(const Feed& sample, std::span<const Tensor> encoder_outputs) const {
  Feed known;
  if (sample.contains("attention_mask")) known[name_in_step("attention_mask")] = sample.at("attention_mask");
  for (std::size_t at = 0; const std::string& name : parts_.front().signature.outputs)
    known[name_in_step(name)] = encoder_outputs[at++];
  if (const Shape& shape = known.at("encoder_hidden_states").shape(); shape.empty() || shape.front() != 1)
    fail("the encoder gives {}, but a set of graphs is run on one sample at a time. Store the samples without a batch.",
         to_string(shape));
  return known;
}

Tensor Generator::take(Step& step) const {
  const auto& [role, signature, session] = step.past == 0 ? parts_[1] : parts_.back();
  std::vector<Tensor> outputs = session->run(step.feed_for(signature.inputs));
  Tensor logits;
  for (std::size_t at = 0; const std::string& name : signature.outputs) {
    Tensor& output = outputs[at++];
    // In later steps, a merged decoder gives only a stand-in for the cache of the encoder's states.
    const bool is_stand_in = step.past > 0 && name.find("encoder") != std::string::npos;
    if (name == "logits") logits = output;
    if (name.starts_with("present") && !is_stand_in) step.known[name_in_step(name)] = std::move(output);
  }
  return logits;
}

// An export without a cache reads the whole sequence again.
void Generator::advance(Step& step, std::int64_t token) const {
  if (parts_.back().role != GraphRole::first_step) step.past += std::exchange(step.tokens, {}).size();
  step.tokens.push_back(token);
}

Answer Generator::write(const Feed& encoded, TokenIds prompt) const {
  if (prompt.empty()) {
    prompt = generation_.opening;
    if (!generation_.languages.empty()) {
      Step step{encoded, prompt};
      const std::vector<float> scores = to_floats(last_rows(take(step), 1));
      const auto score_of = [&](std::int64_t id) {
        if (id < 0 || id >= std::ssize(scores))
          fail("the generation settings name the token {}, which the decoder does not have.", id);
        return scores[static_cast<std::size_t>(id)];
      };
      prompt.push_back(std::ranges::max(generation_.languages, {}, score_of));
    }
    std::ranges::copy(generation_.after_language, std::back_inserter(prompt));
  }
  Answer answer{prompt};
  for (Step step{encoded, std::move(prompt)};; advance(step, answer.written.back())) {
    const std::span<const std::int64_t> at_start = generation_.suppressed_at_start;
    answer.written.push_back(
        likeliest(take(step), {generation_.suppressed, answer.written.empty() ? at_start : at_start.first(0)}));
    if (std::ranges::count(generation_.endings, answer.written.back()) > 0 ||
        answer.prompt.size() + answer.written.size() >= generation_.most_tokens)
      return answer;
  }
}

void Generator::replay(const Feed& encoded, const Answer& answer, const std::function<void(const Step&)>& visit) const {
  for (Step step{encoded, answer.prompt}; const std::int64_t token : answer.written) {
    if (visit) visit(step);
    take(step);
    advance(step, token);
  }
}

Tensor Generator::logits_of(const Feed& encoded, const Answer& answer) const {
  Step step{encoded, answer.read()};
  return last_rows(take(step), answer.written.size());
}

}  // namespace onnxquant
