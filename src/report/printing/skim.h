#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnxquant {

enum class ProtoKind { model, graph, function, sequence, tensor };

std::string_view name_of(ProtoKind kind);

struct Skimmed {
  ProtoKind kind = ProtoKind::model;
  /// The message again. Its large tensors have lost their data, unless it is a tensor or a sequence.
  std::string bytes;
  std::size_t emptied_tensors = 0;
};

/// Finds out what a protobuf file holds, without touching the bytes of weights. Protobuf itself parses nearly any
/// message as any other, so this goes by which kind has the fewest fields that it does not define, and has those that
/// it needs. Empty where no kind is plausible.
std::optional<Skimmed> skim(std::string_view bytes);

/// A message in protobuf's text format.
std::string protobuf_text(ProtoKind kind, std::string_view bytes);

}  // namespace onnxquant
