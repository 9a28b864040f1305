#include "data/text/text_samples.h"

#include <algorithm>

#include "base/formatting/text.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

std::vector<Dim> dims_of(const ValueInfo& input) { return input.type.shape.value_or(std::vector<Dim>(2)); }

class TextSamples : public Dataset {
 public:
  TextSamples(std::vector<TextSample> texts, std::string label, TextEncoder encoder, std::vector<ValueInfo> inputs)
      : texts_(std::move(texts)), label_(std::move(label)), encoder_(std::move(encoder)), inputs_(std::move(inputs)) {
    const std::vector<Dim> dims = dims_of(inputs_.front());
    if (dims.size() == 2 && dims[0].size > 0) batch_ = static_cast<std::size_t>(dims[0].size);
    if (dims.back().size > 0) fixed_length_ = static_cast<std::size_t>(dims.back().size);
    // A key/value cache has the shape (..., batch, heads, positions, width).
    for (const ValueInfo& input : inputs_) {
      if (meaning_of(input) == TextInput::past) past_length_ = std::max<std::int64_t>(dims_of(input).end()[-2].size, 0);
    }
  }

  [[nodiscard]] std::size_t size() const override { return std::max<std::size_t>(texts_.size() / batch_, 1); }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return fmt::format("{}, sample {}", label_, index);
  }
  [[nodiscard]] std::string advice() const override {
    return "Check that the tokenizer of --model-id is this model's.";
  }

  Feed read(std::size_t index) override {
    std::vector<Tokens> rows;
    std::size_t length = fixed_length_.value_or(0);
    for (std::size_t member = 0; member < (encoder_.splits_pairs ? texts_[index].size() : batch_); ++member) {
      const std::span<const std::string> whole =
          texts_[encoder_.splits_pairs ? index : ((index * batch_) + member) % texts_.size()];
      const std::span text = encoder_.splits_pairs ? whole.subspan(member, 1) : whole;
      rows.push_back(encoder_.tokenizer.encode(text, fixed_length_.value_or(encoder_.longest), encoder_.cuts_left));
      if (encoder_.masks_tokens) mask_tokens(rows.back().ids, index);
      length = std::max(length, rows.back().ids.size());
    }
    Feed feed;
    for (const ValueInfo& input : inputs_) {
      const TextInput meaning = meaning_of(input);
      feed[input.name] = meaning == TextInput::past || meaning == TextInput::cache_switch
                             ? zeros(input)
                             : from_tokens(input, rows, length);
    }
    return feed;
  }

 private:
  // Masks one token, and every seventh after it, which is the share that BERT was trained with.
  void mask_tokens(std::vector<std::int64_t>& ids, std::size_t index) const {
    constexpr std::size_t step = 7;
    if (!encoder_.mask_id || ids.size() < 3 || std::ranges::count(ids, *encoder_.mask_id) > 0) return;
    for (std::size_t at = 1 + (index % std::min(step, ids.size() - 2)); at + 1 < ids.size(); at += step)
      ids[at] = *encoder_.mask_id;
  }

  // Makes zeros for a cache input. A dynamic axis gets the batch size if it is named like "batch", is the only axis, or
  // comes before the last two. Any other dynamic axis gets size 0.
  [[nodiscard]] Tensor zeros(const ValueInfo& input) const {
    Shape shape;
    const std::vector<Dim> dims = input.type.shape.value_or(std::vector<Dim>(1));
    for (const Dim& dim : dims) {
      const bool is_batch =
          lower_case(dim.name).find("batch") != std::string::npos || shape.size() + 2 < dims.size() || dims.size() == 1;
      shape.push_back(dim.is_fixed() ? dim.size : static_cast<std::int64_t>(is_batch ? batch_ : 0));
    }
    return from_doubles(input.type.element, shape, std::vector<double>(element_count(shape)));
  }

  [[nodiscard]] Tensor from_tokens(const ValueInfo& input, std::span<const Tokens> rows, std::size_t length) const {
    const TextInput meaning = meaning_of(input);
    const std::size_t hidden = meaning == TextInput::mask ? static_cast<std::size_t>(past_length_) : 0;
    const bool has_batch = dims_of(input).size() == 2;
    std::vector<double> values;
    for (const auto& [ids, type_ids] : has_batch ? rows : rows.first(1)) {
      const std::size_t first = values.size() + hidden + (encoder_.pads_left ? length - ids.size() : 0);
      values.resize(values.size() + hidden + length,
                    meaning == TextInput::ids ? static_cast<double>(encoder_.padding_id) : 0);
      for (std::size_t at = 0; at < ids.size(); ++at) {
        const std::int64_t token = meaning == TextInput::ids ? ids[at] : type_ids[at];
        values[first + at] =
            meaning == TextInput::mask
                ? 1
                : static_cast<double>(meaning == TextInput::positions ? static_cast<std::int64_t>(at) : token);
      }
      for (std::size_t at = ids.size(); meaning == TextInput::positions && !encoder_.pads_left && at < length; ++at)
        values[first + at] = static_cast<double>(at);
    }
    Shape shape{static_cast<std::int64_t>(hidden + length)};
    if (has_batch) shape.insert(shape.begin(), std::ssize(rows));
    return from_doubles(input.type.element, shape, values);
  }

  std::vector<TextSample> texts_;
  std::string label_;
  TextEncoder encoder_;
  std::vector<ValueInfo> inputs_;
  std::size_t batch_ = 1;
  std::optional<std::size_t> fixed_length_;
  std::int64_t past_length_ = 0;
};

}  // namespace

TextInput meaning_of(const ValueInfo& input) {
  const std::string name = lower_case(input.name);
  const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  const std::size_t rank = input.type.shape ? input.type.shape->size() : 2;
  if (has("use_cache")) return TextInput::cache_switch;
  if (has("past") && is_floating(input.type.element) && rank > 2) return TextInput::past;
  if (rank == 0 || rank > 2 || has("decoder") || has("encoder") || has("pixel")) return TextInput::other;
  // These masks mean something other than which tokens are padding.
  if (has("mask"))
    return has("global") || has("head") || has("special") || has("loss") ? TextInput::other : TextInput::mask;
  if (!is_integer(input.type.element) || traits(input.type.element).bits < 32 || has("len")) return TextInput::other;
  if (has("type") || has("segment")) return TextInput::type_ids;
  return has("position") ? TextInput::positions : TextInput::ids;
}

std::vector<ValueInfo> find_text_inputs(std::span<const ValueInfo> inputs) {
  const auto takes_ids = [](const ValueInfo& input) { return meaning_of(input) == TextInput::ids; };
  auto ids = std::ranges::find_if(
      inputs, [&](const ValueInfo& input) { return takes_ids(input) && input.name.starts_with("input_ids"); });
  if (ids == inputs.end()) ids = std::ranges::find_if(inputs, takes_ids);
  if (ids == inputs.end()) return {};
  std::vector<ValueInfo> found{*ids};
  std::ranges::copy_if(inputs, std::back_inserter(found), [&](const ValueInfo& input) {
    return !takes_ids(input) && meaning_of(input) != TextInput::other;
  });
  return found;
}

std::unique_ptr<Dataset> text_samples(std::vector<TextSample> texts, std::string label, TextEncoder encoder,
                                      std::vector<ValueInfo> inputs) {
  return std::make_unique<TextSamples>(std::move(texts), std::move(label), std::move(encoder), std::move(inputs));
}

}  // namespace onnxquant
