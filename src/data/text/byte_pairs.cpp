// Byte-pair encoding (BPE) starts from single characters, and keeps merging the leftmost pair with the earliest rule.

#include <map>
#include <queue>

#include "data/text/vocabulary.h"

namespace onnxquant {
namespace {

class BytePairs {
 public:
  explicit BytePairs(const Spec& spec)
      : vocabulary_(spec.at("vocab")),
        prefix_(field_or<std::string>(spec, "continuing_subword_prefix", "")),
        suffix_(field_or<std::string>(spec, "end_of_word_suffix", "")),
        fuses_unknown_(field_or(spec, "fuse_unk", false)),
        falls_back_to_bytes_(field_or(spec, "byte_fallback", false) && !field_or(spec, "byte_level", false)),
        takes_whole_words_(field_or(spec, "ignore_merges", false)) {
    if (field_or(spec, "dropout", 0.0) != 0) fail_on_part("BPE option", "dropout");
    if (const auto token = field_or<std::string>(spec, "unk_token", ""); !token.empty())
      unknown_ = vocabulary_.at(token);
    for (std::size_t rank = 0; const Spec& merge : spec.at("merges")) {
      const std::string text = merge.is_string() ? merge.get<std::string>() : "";
      const auto left = merge.is_string() ? text.substr(0, text.find(' ')) : merge.at(0).get<std::string>();
      const auto right = merge.is_string() ? text.substr(text.find(' ') + 1) : merge.at(1).get<std::string>();
      rules_[{vocabulary_.at(left), vocabulary_.at(right)}] = {
          .rank = rank++, .id = vocabulary_.at(left + right.substr(std::min(prefix_.size(), right.size())))};
    }
  }

  void operator()(std::string_view word, Ids& ids) const {
    if (const auto whole = takes_whole_words_ ? vocabulary_.find(std::string(word)) : std::nullopt) {
      ids.push_back(*whole);
    } else {
      std::ranges::copy_if(merged(letters_of(word)), std::back_inserter(ids),
                           [](std::int64_t id) { return id != gone; });
    }
  }

 private:
  static constexpr std::int64_t gone = -1;

  struct Rule {
    std::size_t rank = 0;
    std::int64_t id = 0;
  };

  [[nodiscard]] Ids letters_of(std::string_view word) const {
    Ids ids;
    // As in the tokenizers library, an unknown token waits for the next known letter, and so may follow later bytes.
    bool has_unknown = false;
    for (const std::string_view letter : characters(word)) {
      const std::string token = (letter.begin() == word.begin() ? "" : prefix_) + std::string(letter) +
                                (letter.end() == word.end() ? suffix_ : "");
      const Ids bytes = falls_back_to_bytes_ ? vocabulary_.bytes_of(token) : Ids{};
      if (const auto id = vocabulary_.find(token)) {
        if (std::exchange(has_unknown, false)) ids.push_back(unknown_.value());
        ids.push_back(*id);
      } else if (!bytes.empty()) {
        ids.insert(ids.end(), bytes.begin(), bytes.end());
      } else if (unknown_ && std::exchange(has_unknown, true) && !fuses_unknown_) {
        ids.push_back(*unknown_);
      }
    }
    if (has_unknown) ids.push_back(unknown_.value());
    return ids;
  }

  // Applies the merge rules. A merged token takes the place of its left part, and the right part becomes `gone`.
  [[nodiscard]] Ids merged(Ids ids) const {
    const auto next = [&](std::size_t at) {
      for (++at; at < ids.size() && ids[at] == gone;) ++at;
      return at;
    };
    const auto rule_at = [&](std::size_t at) {
      return next(at) < ids.size() ? rules_.find({ids[at], ids[next(at)]}) : rules_.end();
    };
    using Candidate = std::pair<std::size_t, std::size_t>;
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
    const auto offer = [&](std::size_t at) {
      if (const auto rule = rule_at(at); rule != rules_.end()) queue.emplace(rule->second.rank, at);
    };
    for (std::size_t at = 0; at < ids.size(); ++at) offer(at);
    while (!queue.empty()) {
      auto [rank, at] = queue.top();
      queue.pop();
      const auto rule = rule_at(at);
      if (rule == rules_.end() || rule->second.rank != rank) continue;
      ids[next(at)] = gone;
      ids[at] = rule->second.id;
      offer(at);
      if (at == 0) continue;
      // The first token is never gone.
      for (--at; ids[at] == gone;) --at;
      offer(at);
    }
    return ids;
  }

  Vocabulary vocabulary_;
  std::map<std::pair<std::int64_t, std::int64_t>, Rule> rules_;
  std::string prefix_;
  std::string suffix_;
  std::optional<std::int64_t> unknown_;
  bool fuses_unknown_;
  bool falls_back_to_bytes_;
  bool takes_whole_words_;
};

}  // namespace

WordModel make_byte_pairs(const Spec& spec) { return BytePairs(spec); }

}  // namespace onnxquant
