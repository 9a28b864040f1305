#include "data/text/other_lengths.h"

#include <numeric>

#include "base/error.h"
#include "data/text/text_samples.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

using TokenRow = std::vector<double>;

// Returns the tokens of a sample's first row, without padding.
TokenRow unpadded_row(const Samples& rows, std::size_t position, std::span<const ValueInfo> inputs) {
  const std::size_t index = rows.indices[position % rows.indices.size()];
  const Feed feed = with_context(rows.dataset->describe(index), [&] { return rows.dataset->read(index); });
  const auto first_row = [&](TextInput meaning) {
    const auto input = std::ranges::find(inputs, meaning, meaning_of);
    if (input == inputs.end()) return TokenRow{};
    TokenRow values = to_doubles(feed.at(input->name));
    values.resize(std::min(values.size(), static_cast<std::size_t>(feed.at(input->name).shape().back())));
    return values;
  };
  const TokenRow ids = first_row(TextInput::ids);
  const TokenRow mask = first_row(TextInput::mask);
  TokenRow row;
  for (std::size_t at = 0; at < ids.size(); ++at) {
    if (at >= mask.size() || mask[at] > 0) row.push_back(ids[at]);
  }
  return row;
}

Feed feed_of_tokens(const TokenRow& ids, std::span<const ValueInfo> inputs) {
  Feed feed;
  for (const ValueInfo& input : inputs) {
    const TextInput meaning = meaning_of(input);
    TokenRow row = meaning == TextInput::ids ? ids : TokenRow(ids.size(), meaning == TextInput::mask ? 1 : 0);
    if (meaning == TextInput::positions) std::iota(row.begin(), row.end(), 0);
    const Shape shape{std::max<std::int64_t>(input.type.shape->front().size, 1), std::ssize(ids)};
    std::vector<double> values;
    for (std::int64_t copy = 0; copy < shape[0]; ++copy) values.insert(values.end(), row.begin(), row.end());
    feed[input.name] = from_doubles(input.type.element, shape, values);
  }
  return feed;
}

class WithSamples : public DatasetView {
 public:
  WithSamples(std::shared_ptr<Dataset> base, std::map<std::size_t, MadeSample> made)
      : DatasetView(std::move(base)), made_(std::move(made)) {}

  std::function<Feed()> fetch(std::size_t index) override {
    if (!made_.contains(index)) return DatasetView::fetch(index);
    return [this, index] { return made_.at(index).feed; };
  }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return made_.contains(index) ? made_.at(index).name : DatasetView::describe(index);
  }

 private:
  std::map<std::size_t, MadeSample> made_;
};

}  // namespace

bool takes_any_length(std::span<const ValueInfo> inputs) {
  const auto is_open_sequence = [](const ValueInfo& input) {
    const TextInput meaning = meaning_of(input);
    const auto& shape = input.type.shape;
    return meaning != TextInput::other && meaning != TextInput::cache_switch && shape && shape->size() == 2 &&
           !shape->back().is_fixed();
  };
  return std::ranges::count(inputs, TextInput::ids, meaning_of) == 1 && std::ranges::all_of(inputs, is_open_sequence);
}

std::optional<Feed> joined_text(const Samples& rows, std::size_t first, std::size_t length,
                                std::span<const ValueInfo> inputs) {
  constexpr std::size_t compared_rows = 4;
  std::vector<TokenRow> some(compared_rows);
  for (std::size_t at = 0; at < compared_rows; ++at) some[at] = unpadded_row(rows, first + at, inputs);
  if (std::ranges::any_of(some, &TokenRow::empty)) return std::nullopt;
  const bool has_opening =
      std::ranges::all_of(some, [&](const TokenRow& row) { return row.front() == some[0].front(); });
  const bool has_closing = std::ranges::all_of(some, [&](const TokenRow& row) { return row.back() == some[0].back(); });

  TokenRow ids;
  if (has_opening) ids.push_back(some[0].front());
  for (std::size_t at = 0; ids.size() < length && at < length; ++at) {
    const TokenRow row = unpadded_row(rows, first + at, inputs);
    if (row.size() > 2) ids.insert(ids.end(), row.begin() + (has_opening ? 1 : 0), row.end() - (has_closing ? 1 : 0));
  }
  if (ids.size() < length) return std::nullopt;
  ids.resize(length);
  if (has_closing) ids.back() = some[0].back();
  return feed_of_tokens(ids, inputs);
}

std::pair<std::size_t, std::size_t> text_lengths(const Samples& rows, std::span<const ValueInfo> inputs) {
  std::vector<std::size_t> lengths(rows.indices.size());
  for (std::size_t at = 0; at < lengths.size(); ++at) lengths[at] = unpadded_row(rows, at, inputs).size();
  return {std::ranges::min(lengths), std::ranges::max(lengths)};
}

std::shared_ptr<Dataset> with_samples(std::shared_ptr<Dataset> base, std::map<std::size_t, MadeSample> made) {
  return std::make_shared<WithSamples>(std::move(base), std::move(made));
}

}  // namespace onnxquant
