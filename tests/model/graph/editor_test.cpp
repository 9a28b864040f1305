#include "model/graph/editor.h"

#include <fmt/format.h>

#include <set>

#include "helpers/matchers.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

std::set<std::pair<const Node*, std::size_t>> uses_of(const GraphIndex& index, const std::string& name) {
  std::set<std::pair<const Node*, std::size_t>> uses;
  for (const Use& use : index.uses(name)) EXPECT_TRUE(uses.emplace(use.node, use.input).second);
  return uses;
}

TEST(Editor, KeepsTrackOfATensorThatAllNodesRead) {
  std::string nodes;
  for (int at = 0; at < 600; ++at) nodes += fmt::format("t{} = Add(x, x) ", at);
  Model model = parse_model("g (float[1] x, float[1] other) => (float[1] t0) { " + nodes + "}");
  Editor editor(model);
  const std::vector<const Node*> all = all_nodes(model.graph);
  for (std::size_t step = 0; step < all.size(); ++step) {
    const Node& node = *all[step * 7 % all.size()];
    editor.set_input(node, step % 2, "other");
    if (step % 3 == 1) editor.remove(node);
    if (step % 3 == 2) editor.set_input(node, step % 2, "x");
  }
  const GraphIndex afresh(model);
  for (const char* name : {"x", "other"}) EXPECT_EQ(uses_of(editor, name), uses_of(afresh, name));
}

}  // namespace
}  // namespace onnxquant
