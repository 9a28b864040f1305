#pragma once

#include <ankerl/unordered_dense.h>

namespace onnxquant {

// Use these for tables with an entry for each node or tensor. Entries are stored in insertion order, which makes a
// second walk over the graph cache-friendly. References stay valid after an insertion, but not after an erasure.

template <typename Key, typename Value>
using HashMap = ankerl::unordered_dense::segmented_map<Key, Value>;

template <typename Key>
using HashSet = ankerl::unordered_dense::segmented_set<Key>;

}  // namespace onnxquant
