#include "evaluation/stream.h"

#include <fmt/format.h>

#include "base/error.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

// A model with small inputs takes many steps a second, and its state may move very slowly.
constexpr std::size_t small_frame_bytes = 32768;
constexpr std::size_t steps_for_small_frames = 512;
constexpr std::size_t steps_for_large_frames = 64;
constexpr std::size_t stream_frames = 8;
constexpr std::size_t compared_steps = 16;

double energy_of(const Tensor& tensor) {
  double sum = 0;
  for (const double value : to_floats(tensor)) sum += value * value;
  return sum;
}

}  // namespace

std::optional<Stream> Stream::of(const Inference& reference, std::span<const OutputTraits> traits,
                                 const Samples& samples) {
  Stream stream;
  for (std::size_t at = 0; at < traits.size(); ++at) {
    if (!traits[at].fed_back_as.empty()) stream.state_[at] = traits[at].fed_back_as;
  }
  if (stream.state_.empty() || samples.indices.empty()) return std::nullopt;
  stream.is_recorded_ = samples.steps != nullptr;
  while (samples.steps && stream.frames_.size() < samples.steps->size())
    stream.frames_.push_back(samples.steps->read(stream.frames_.size()));
  for (const std::size_t index : evenly_spaced(samples, stream.is_recorded_ ? 0 : stream_frames).indices)
    stream.frames_.push_back(samples.dataset->read(index));
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : stream.frames_.front()) bytes += tensor.data().size();
  stream.steps_ = bytes > small_frame_bytes ? steps_for_large_frames : steps_for_small_frames;
  try {
    const std::vector<Tensor> first = reference(stream.frames_.front());
    const auto keeps_shape = [&](const auto& entry) {
      return std::ranges::all_of(stream.frames_, [&](const Feed& frame) {
        return frame.contains(entry.second) && frame.at(entry.second).shape() == first[entry.first].shape();
      });
    };
    if (!std::ranges::all_of(stream.state_, keeps_shape)) return std::nullopt;
    stream.expected_ = stream.run(reference);
    // A sum grows with the steps. What grows faster is no state that an application could feed back.
    constexpr double most_growth = 1e7;
    const auto stays_bounded = [&](const auto& entry) {
      return energy_of(stream.expected_.back()[entry.first]) <= most_growth * (energy_of(first[entry.first]) + 1);
    };
    return std::ranges::all_of(stream.state_, stays_bounded) ? std::optional(std::move(stream)) : std::nullopt;
  } catch (const Error&) {
    // If the samples themselves are at fault, their own runs will say so.
    return std::nullopt;
  }
}

std::vector<std::vector<Tensor>> Stream::run(const Inference& model) const {
  std::vector<std::vector<Tensor>> kept;
  std::vector<Tensor> outputs;
  for (std::size_t step = 0; step < steps_; ++step) {
    Feed feed = frames_[is_recorded_ ? step % frames_.size() : step * frames_.size() / steps_];
    for (const auto& [output, input] : state_) {
      if (step > 0) feed[input] = outputs[output];
    }
    outputs = model(feed);
    if ((step + 1) % (steps_ / compared_steps) == 0) kept.push_back(outputs);
  }
  return kept;
}

std::string Stream::name() const {
  return fmt::format("a stream of {} {}steps", steps_, is_recorded_ ? "recorded " : "");
}

}  // namespace onnxquant
