#pragma once

#include <ankerl/unordered_dense.h>

namespace onnxquant {

// For tables with an entry for each node or tensor. Entries lie in the order of their insertion, so a second walk
// over the graph finds them in the cache. References survive an insertion, but not an erasure.

template <typename Key, typename Value>
using HashMap = ankerl::unordered_dense::segmented_map<Key, Value>;

template <typename Key>
using HashSet = ankerl::unordered_dense::segmented_set<Key>;

}  // namespace onnxquant
