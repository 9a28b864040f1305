// The Unigram model finds the segmentation into known pieces with the highest total score. A character that is not in
// the vocabulary is unknown and scores below all pieces. Adjacent unknown characters form one token.

#include <algorithm>

#include "data/text/vocabulary.h"

namespace onnxquant {
namespace {

class Unigram {
 public:
  explicit Unigram(const Spec& spec)
      : unknown_(field_or<std::int64_t>(spec, "unk_id", -1)),
        falls_back_to_bytes_(field_or(spec, "byte_fallback", false)) {
    constexpr double unknown_penalty = 10;
    for (const Spec& entry : spec.at("vocab")) {
      const auto piece = entry.at(0).get<std::string>();
      vocabulary_.add(piece, std::ssize(scores_));
      scores_.push_back(entry.at(1).get<double>());
      longest_ = std::max(longest_, piece.size());
    }
    if (scores_.empty()) fail("the vocabulary is empty.");
    unknown_score_ = std::ranges::min(scores_) - unknown_penalty;
  }

  void operator()(std::string_view word, Ids& ids) const {
    const std::vector<Step> best = best_steps(word);
    Ids backwards;
    for (std::size_t end = word.size(); end > 0;) {
      const std::int64_t id = best[end].id;
      std::size_t first = best[end].first;
      while (id == unknown_ && first > 0 && best[first].id == unknown_) first = best[first].first;
      const std::string piece(word.substr(first, end - first));
      Ids found = id == unknown_ && falls_back_to_bytes_ ? vocabulary_.bytes_of(piece) : Ids{};
      if (const auto own = vocabulary_.find(piece)) found = {*own};
      if (found.empty() && id < 0) fail("the tokenizer has no token for '{}', and none for unknown text.", piece);
      if (found.empty()) found = {id};
      backwards.insert(backwards.end(), found.rbegin(), found.rend());
      end = first;
    }
    ids.insert(ids.end(), backwards.rbegin(), backwards.rend());
  }

 private:
  // The last piece of the best segmentation that ends at a given byte.
  struct Step {
    double score = 0;
    std::size_t first = std::string::npos;
    std::int64_t id = 0;
  };

  [[nodiscard]] std::vector<Step> best_steps(std::string_view word) const {
    std::vector<Step> best(word.size() + 1);
    std::size_t first = 0;
    const auto offer = [&](std::size_t length, std::int64_t id, double score) {
      Step& step = best[first + length];
      if (step.first == std::string::npos || best[first].score + score > step.score)
        step = {best[first].score + score, first, id};
    };
    for (const std::string_view letter : characters(word)) {
      for (std::size_t length = letter.size(); length <= std::min(longest_, word.size() - first); ++length) {
        if (const auto id = vocabulary_.find(std::string(word.substr(first, length)))) offer(length, *id, scores_[*id]);
      }
      if (!vocabulary_.find(std::string(letter))) offer(letter.size(), unknown_, unknown_score_);
      first += letter.size();
    }
    return best;
  }

  Vocabulary vocabulary_;
  std::vector<double> scores_;
  std::size_t longest_ = 0;
  std::int64_t unknown_;
  double unknown_score_ = 0;
  bool falls_back_to_bytes_;
};

}  // namespace

WordModel make_unigram(const Spec& spec) { return Unigram(spec); }

}  // namespace onnxquant
