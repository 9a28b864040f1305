#include "search/workloads/decoder_text.h"

#include <fmt/ranges.h>

#include <numeric>

#include "base/error.h"
#include "base/formatting/text.h"
#include "base/limits.h"
#include "data/sources/raw_data.h"
#include "data/text/chat.h"
#include "data/text/text_file.h"
#include "data/text/windows.h"

namespace onnxquant {
namespace {

constexpr std::size_t default_length = 256;
constexpr std::size_t inspected_length = 64;
constexpr std::size_t check_tokens = 2048;
// At most one window in this many is held out.
constexpr std::size_t windows_per_check = 4;
// OPT and BART skip the first rows of their tables of positions.
constexpr std::size_t skipped_positions = 2;
constexpr std::size_t few_tokens = 1024;
// A row of a table is taken to hold at least this many.
constexpr std::size_t tokens_per_row = 16;

std::size_t windows_for(std::size_t tokens, std::size_t length) { return (tokens + length - 1) / length; }

std::size_t window_length(const Decoder& decoder, const TextOptions& options) {
  const std::size_t most = decoder.most_positions.value_or(std::numeric_limits<std::size_t>::max());
  if (options.sequence_length > most)
    reject("--sequence-length {} is more than the {} positions that the model has.", *options.sequence_length, most);
  const std::size_t usual = options.uses.inspection ? inspected_length : default_length;
  return options.sequence_length.value_or(std::min(usual, most - std::min(skipped_positions, most / 2)));
}

std::vector<std::string> read_documents(const std::filesystem::path& path, std::optional<std::size_t> rows,
                                        const DataOptions& data, Tally& tally, Log& log) {
  const auto conversations = with_context(path.string(), [&] {
    return parse_conversations(read_records(path, rows).value_or(""),
                               data.text_column.empty() ? "" : data.text_column.front());
  });
  if (!conversations.empty()) {
    tally = tally_of_rows(path, conversations.size(), 0);
    return render_conversations(conversations, files_beside(data, log), log);
  }
  std::vector<std::string> documents;
  for (const TextSample& sample : read_text_samples(path, data.text_column, log, rows, &tally))
    documents.push_back(fmt::format("{}", fmt::join(sample, "\n")));
  return documents;
}

std::vector<TokenIds> read_windows(const std::filesystem::path& path, const Tokenizer& tokenizer,
                                   const WindowOptions& options, const Decoder& decoder, const DataOptions& data,
                                   Tally& tally, Log& log) {
  const auto rows = options.seed ? std::optional(options.count * options.length / tokens_per_row) : std::nullopt;
  std::vector<TokenIds> windows = pack_windows(read_documents(path, rows, data, tally, log), tokenizer, options);
  if (windows.empty()) fail("{}: holds fewer than two tokens.", path.string());
  for (const TokenIds& window : windows) {
    if (const std::int64_t id = std::ranges::max(window);
        decoder.vocabulary && std::cmp_greater_equal(id, *decoder.vocabulary)) {
      fail(
          "{}: the tokenizer gives the id {}, and the model has only {} tokens. Name the model's own tokenizer with "
          "--model-id.",
          path.string(), id, *decoder.vocabulary);
    }
  }
  return windows;
}

// A tokenizer is not needed to write, but it knows the token with which the model expects a text to start.
TokenIds opening_of(const DataOptions& data, Log& log) {
  const FileFinder find = files_beside(data, log);
  try {
    const auto encoder = load_text_encoder(find);
    return encoder ? encoder->tokenizer.opening_ids() : TokenIds{};
  } catch (const Error& error) {
    log.warn("The model's own text has no opening token, since the tokenizer cannot be read: {}",
             split(error.what(), '\n').front());
    return {};
  }
}

std::vector<TokenIds> take_front(std::vector<TokenIds>& windows, std::size_t count) {
  const auto end = windows.begin() + static_cast<std::ptrdiff_t>(std::min(count, windows.size()));
  std::vector<TokenIds> front(windows.begin(), end);
  windows.erase(windows.begin(), end);
  return front;
}

}  // namespace

DecoderText open_decoder_text(const Model& model, const Decoder& decoder, const TextOptions& options,
                              const DataOptions& data, const Executor& executor) {
  const SampleUses& uses = options.uses;
  Log& log = *executor.log;
  const std::size_t length = window_length(decoder, options);
  const std::size_t calibration_count =
      uses.calibration ? data.samples.value_or(windows_for(options.token_budget, length)) : 0;
  const std::size_t check_count = data.eval_data.empty() ? windows_for(check_tokens, length) : 0;
  const bool needs_source = uses.calibration || (uses.check && check_count > 0);
  const bool reads_data = needs_source && !data.data.empty();
  if (!needs_source && !data.data.empty())
    log.warn("--data is not read: this run does not calibrate, and does not check its result on it.");
  std::optional<TextEncoder> encoder;
  if (reads_data || !data.eval_data.empty()) encoder = require_text_encoder(data, log);

  DecoderText text;
  Tally tally;
  if (!data.eval_data.empty()) {
    text.check =
        read_windows(data.eval_data, encoder->tokenizer, {length, most_samples_drawn}, decoder, data, tally, log);
    text.data.push_back({"--eval-data", tally, text.check.size()});
    text.checked_on = CheckedOn::eval_data;
    if (std::error_code ignored; uses.calibration && std::filesystem::equivalent(data.data, data.eval_data, ignored))
      log.warn(
          "--eval-data is the same as --data, so the check uses calibration samples, and its figures are too good.");
  }
  if (reads_data) {
    const std::size_t count = std::max(check_count + calibration_count, windows_per_check * check_count);
    std::vector<TokenIds> windows = read_windows(
        data.data, encoder->tokenizer, {length, count, data.seed, windows_per_check}, decoder, data, tally, log);
    const std::size_t drawn = windows.size();
    if (check_count > 0 && windows.size() == 1) {
      text.check = windows;
      if (uses.calibration || uses.stored_ranges) text.checked_on = CheckedOn::calibration_samples;
    } else if (check_count > 0) {
      text.check = take_front(windows, std::clamp<std::size_t>(windows.size() / windows_per_check, 1, check_count));
    }
    text.calibration = take_front(windows, calibration_count);
    text.data.insert(text.data.begin(), {"--data", tally, std::max<std::size_t>(drawn - windows.size(), 1)});
    const std::size_t tokens = text.calibration.empty() ? 0 : text.calibration.size() * text.calibration.front().size();
    if (text.calibration.size() < calibration_count && tokens < few_tokens)
      log.warn("--data has only {} to calibrate on. {} or more give a better model.", counted(tokens, "token"),
               options.token_budget);
  } else if (needs_source) {
    // The check's windows have the first numbers, whether they are written or not.
    std::vector<std::size_t> streams(check_count + calibration_count);
    std::iota(streams.begin(), streams.end(), 0);
    text.calibration = write_text(model, decoder, opening_of(data, log), length,
                                  std::span(streams).subspan(uses.check ? 0 : check_count), data.seed, executor);
    if (uses.check && check_count > 0) {
      text.check = take_front(text.calibration, check_count);
      text.checked_on = CheckedOn::own_text;
    }
  }
  if (!uses.check) text.check.clear();
  return text;
}

}  // namespace onnxquant
