#include "data/text/windows.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"

namespace onnxquant {
namespace {

constexpr std::size_t shortest_window = 16;
// A passage is to fill about two windows, and a token has four or five bytes in most text.
constexpr std::size_t passage_bytes_per_token = 9;

// Cuts text into passages of at least `bytes`: at a line's end if one is near, else before a space or a character.
std::vector<std::string_view> passages_of(std::string_view text, std::size_t bytes) {
  std::vector<std::string_view> passages;
  while (!text.empty()) {
    std::size_t end = std::min(bytes, text.size());
    const std::string_view near = text.substr(end, bytes);
    if (const std::size_t line_end = near.find('\n'); line_end != std::string_view::npos) {
      end += line_end + 1;
    } else if (const std::size_t space = near.find(' '); space != std::string_view::npos) {
      end += space;
    }
    while (end < text.size() && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) ++end;
    passages.push_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return passages;
}

}  // namespace

std::vector<std::vector<std::int64_t>> pack_windows(std::span<const std::string> texts, const Tokenizer& tokenizer,
                                                    const WindowOptions& options) {
  const std::vector<std::int64_t> opening = tokenizer.opening_ids();
  if (options.length <= opening.size())
    reject("a window of {} tokens leaves no room beside the special ones.", options.length);
  std::size_t room = options.length - opening.size();
  std::string joined;
  for (const std::string& text : texts) joined.append(text).append(text.ends_with('\n') ? "" : "\n");
  std::vector<std::string_view> passages = passages_of(joined, room * passage_bytes_per_token);

  std::vector<std::int64_t> tokens;
  Random random(options.seed.value_or(0));
  for (std::size_t at = 0; at < passages.size() && tokens.size() / room < options.count; ++at) {
    if (options.seed) std::swap(passages[at], passages[at + random.below(passages.size() - at)]);
    std::ranges::copy(tokenizer.plain_ids(std::string(passages[at])), std::back_inserter(tokens));
  }
  if (tokens.size() < 2) return {};
  room = std::min({room, std::max(tokens.size() / options.fewest, shortest_window), tokens.size()});
  std::vector<std::vector<std::int64_t>> windows(std::min(tokens.size() / room, options.count), opening);
  for (std::size_t at = 0; at < windows.size(); ++at)
    std::ranges::copy(std::span(tokens).subspan(at * room, room), std::back_inserter(windows[at]));
  return windows;
}

}  // namespace onnxquant
