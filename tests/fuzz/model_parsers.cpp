// The readers of ONNX files.

#include <onnx/onnx_pb.h>

#include "base/limits.h"
#include "fuzz/parsers.h"
#include "helpers/models.h"
#include "model/graph/load.h"
#include "model/graph/proto.h"
#include "model/graph/save.h"
#include "model/passes/prepare.h"
#include "properties/random_graph.h"
#include "report/printing/outline.h"

namespace onnxquant {
namespace {

Seeds model_seeds() {
  Seeds seeds{data_file("stored/model.onnx"),
              serialize(parse_raw_model(R"(<ir_version: 8, opset_import: ["": 17, "f": 1]>
    g (float[n,2] x, bool c) => (float[?,?] y) <float[2,2] w = {1, 2, 3, 4}, int64[1] one = {1}, int64[1] zero = {0}> {
      s = Shape(x)  n = Slice(s, zero, one)  h = Gather(s, one)  t = Concat<axis = 0>(n, h)  r = Reshape(x, t)  e = Expand(r, s)
      y = If(c) <then_branch = a () => (float[?,?] p) { p = f.F(e, w) }, else_branch = b () => (float[?,?] q) { q = Tile(e, t) }> }
    <domain: "f", opset_import: ["": 17]> F (a, b) => (c) { c = MatMul(a, b) })"))};
  for (std::uint64_t seed = 0; seeds.size() < 24; ++seed) {
    if (std::string bytes = serialize(random_graph(seed).model); bytes.size() < 4096) seeds.push_back(std::move(bytes));
  }
  return seeds;
}

void read_model(const std::string& bytes) {
  Log log;
  Model model = load_model(Buffer::own(std::string(bytes))).model;
  normalize(model);
  serialize(prepare(std::move(model), {}, run_constants, log));
}

// The bytes are the sparse initializer of a model.
Parser sparse_tensors() {
  return {
      [] {
        onnx::SparseTensorProto sparse;
        for (const int size : {2, 2}) sparse.add_dims(size);
        write_tensor(random_tensor({2}, 0), *sparse.mutable_values());
        sparse.mutable_values()->set_name("w");
        Seeds seeds;
        for (const Tensor& indices : {Tensor::of({2}, Shape{0, 3}), Tensor::of({2, 2}, Shape{0, 1, 1, 0})}) {
          sparse.clear_indices();
          write_tensor(indices, *sparse.mutable_indices());
          seeds.push_back(sparse.SerializeAsString());
        }
        return seeds;
      },
      [](const std::string& bytes) {
        static const std::string host =
            serialize(parse_raw_model(R"(<ir_version: 8, opset_import: ["": 17]> g () => (int64 y) { y = Size(w) })"));
        onnx::ModelProto model;
        if (!model.ParseFromString(host) || !model.mutable_graph()->add_sparse_initializer()->ParseFromString(bytes))
          return;
        // A valid tensor may take gigabytes, and filling those would only slow the search.
        double values = 1;
        for (const std::int64_t size : model.graph().sparse_initializer(0).dims()) values *= static_cast<double>(size);
        if (values < 1e6 || values > most_input_values) read_model(model.SerializeAsString());
      }};
}

void print_model(const std::string& bytes) {
  if (const auto skimmed = skim(bytes)) make_outline(*skimmed, {});
}

}  // namespace

Parsers model_parsers() {
  return {{"sparse_tensors", sparse_tensors()},
          {"models", {model_seeds, read_model}},
          {"outlines", {model_seeds, print_model}}};
}

}  // namespace onnxquant
