#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnxquant {

enum class ProtoKind { model, graph, function, sequence, tensor };

std::string_view name_of(ProtoKind kind);

struct Skimmed {
  ProtoKind kind = ProtoKind::model;
  /// The serialized message. Unless it is a tensor or a sequence, the data of its large tensors is removed.
  std::string bytes;
  std::size_t emptied_tensors = 0;
};

/// Finds out what a protobuf file holds, without touching the bytes of weights. Protobuf parses nearly any message as
/// any other, so this picks the kind with the fewest unknown fields, among those whose required fields are present.
/// Returns nothing if no kind is plausible.
std::optional<Skimmed> skim(std::string_view bytes);

/// Converts a serialized message to protobuf's text format.
std::string protobuf_text(ProtoKind kind, std::string_view bytes);

}  // namespace onnxquant
