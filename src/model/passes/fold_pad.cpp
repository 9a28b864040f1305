// Before: Conv(Pad(x, zeros around the spatial axes), W)
// After:  Conv(x, W), with that much more padding

#include "model/passes/match.h"
#include "model/passes/passes.h"

namespace onnxquant {
namespace {

struct PaddedConv {
  const Node* pad;
  const Node* conv;
  std::vector<std::int64_t> pads;
};

std::optional<PaddedConv> match_padded_conv(const Editor& editor, const Node& pad) {
  if (!pad.is("Pad") || pad.text("mode", "constant") != "constant" || !pad.input(3).empty()) return std::nullopt;
  if (!pad.input(2).empty() && scalar_constant(editor, pad.input(2)) != 0.0F) return std::nullopt;
  const Node* conv = next_node(editor, &pad, "Conv");
  const Tensor* amounts = editor.constant(pad.input(1));
  if (!conv || conv->input(0) != pad.output(0) || conv->text("auto_pad", "NOTSET").starts_with("SAME") || !amounts ||
      amounts->type() != ElementType::int64 || amounts->size() < 6) {
    return std::nullopt;
  }
  const auto added = amounts->values<std::int64_t>();
  const std::size_t rank = added.size() / 2;
  std::vector<std::int64_t> pads = conv->integers("pads", std::vector<std::int64_t>(2 * (rank - 2)));
  if (pads.size() != added.size() - 4) return std::nullopt;
  for (std::size_t at = 0, next = 0; at < added.size(); ++at) {
    const bool spatial = at % rank >= 2;
    if (added[at] < 0 || (added[at] > 0 && !spatial)) return std::nullopt;
    if (spatial) pads.at(next++) += added[at];
  }
  return PaddedConv{.pad = &pad, .conv = conv, .pads = std::move(pads)};
}

void move_padding(Editor& editor, const PaddedConv& match) {
  Node conv = *match.conv;
  conv.inputs[0] = match.pad->input(0);
  conv.erase("auto_pad");
  conv.set("pads", match.pads);
  editor.replace(*match.conv, std::move(conv));
  editor.remove(*match.pad);
}

}  // namespace

bool fold_pad(Editor& editor) { return rewrite_each(editor, match_padded_conv, move_padding); }

}  // namespace onnxquant
