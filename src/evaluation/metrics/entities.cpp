#include "evaluation/metrics/entities.h"

#include <algorithm>
#include <tuple>
#include <vector>

namespace onnxquant {
namespace {

// It has the first word, the last word and the type.
using Entity = std::tuple<std::size_t, std::size_t, std::string>;

// As in CoNLL's own scoring, a tag that continues nothing begins an entity.
std::vector<Entity> entities_in(std::span<const std::string> tags) {
  std::vector<Entity> entities;
  bool is_open = false;
  for (std::size_t at = 0; at < tags.size(); ++at) {
    const char mark = tags[at].empty() ? 'O' : tags[at].front();
    const std::string type = tags[at].substr(std::min<std::size_t>(tags[at].size(), 2));
    const bool continues =
        is_open && (mark == 'I' || mark == 'E' || mark == 'L') && type == std::get<2>(entities.back());
    if (continues) std::get<1>(entities.back()) = at;
    if (!continues && mark != 'O') entities.emplace_back(at, at, type);
    is_open = mark == 'B' || mark == 'I';
  }
  return entities;
}

}  // namespace

void EntityCounts::add(std::span<const std::string> expected_tags, std::span<const std::string> actual_tags) {
  const std::vector<Entity> wanted = entities_in(expected_tags);
  expected += wanted.size();
  for (const Entity& found : entities_in(actual_tags)) {
    ++actual;
    right += std::ranges::binary_search(wanted, found) ? 1 : 0;
  }
}

}  // namespace onnxquant
