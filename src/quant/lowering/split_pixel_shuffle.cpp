// Before: the Transpose of a pixel shuffle, from (batch, channels, r, r, height, width) to (.., height, r, width, r)
// After:  one that interleaves the columns, and one that interleaves the rows
// ONNX Runtime copies value by value where several axes move, which takes five times as long as moving one twice.

#include "quant/lowering/builder.h"
#include "quant/lowering/lowering.h"

namespace onnxquant {
namespace {

const Node* match_pixel_shuffle(const Editor& editor, const Node& node) {
  if (!node.is("Transpose") || node.integers("perm") != Shape{0, 1, 4, 2, 5, 3}) return nullptr;
  const auto& shape = editor.type(node.input(0)).shape;
  // Between Q/DQ nodes, the one Transpose moves bytes, and the new ones would move floats.
  const Node* reader = editor.sole_consumer(node.output(0));
  if (!shape || shape->size() != 6 || (reader && reader->is("QuantizeLinear"))) return nullptr;
  return (*shape)[3].size > 0 && (*shape)[5].size > 0 ? &node : nullptr;
}

void split_shuffle(Editor& editor, const Node& node) {
  const Builder add(editor, node);
  const std::vector<Dim> shape = *editor.type(node.input(0)).shape;
  // The Reshape also keeps the runtime from joining the two again.
  const std::string columns = add.compute("columns", transpose_of(node.input(0), {0, 1, 2, 4, 5, 3}));
  const std::string joined = add.numbers("joined", {0, 0, 0, 0, shape[5].size * shape[3].size});
  const std::string lines = add.compute("lines", {.op_type = "Reshape", .inputs = {columns, joined}});
  const std::string rows = add.compute("rows", transpose_of(lines, {0, 1, 3, 2, 4}));
  add.finish(
      {.op_type = "Reshape", .inputs = {rows, add.numbers("shape", {0, 0, 0, 0, shape[5].size, shape[3].size})}});
}

}  // namespace

void split_pixel_shuffle(Editor& editor) { rewrite_each(editor, match_pixel_shuffle, split_shuffle); }

}  // namespace onnxquant
