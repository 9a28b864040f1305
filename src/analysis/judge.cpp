#include "analysis/judge.h"

#include <algorithm>

#include "ops/roles.h"
#include "support/error.h"
#include "support/parallel.h"

namespace onnxquant {

Model with_scores_as_outputs(Model model) {
  const auto hands_on = [](const Node& node) {
    return role_of(node) == Role::moves_values || node.is("Cast") || node.is("QuantizeLinear") ||
           node.is("DequantizeLinear");
  };
  const GraphIndex index(model);
  for (ValueInfo& output : model.graph.outputs) {
    const Node* node = index.producer(output.name);
    while (node && hands_on(*node)) node = index.producer(node->input(0));
    if (!node || !node->is("Softmax") || !is_floating(output.type.element) ||
        std::ranges::count(model.graph.outputs, node->input(0), &ValueInfo::name) > 0)
      continue;
    output = {.name = node->input(0)};
  }
  return model;
}

Judge::Judge(const Model& reference, const Samples& samples, std::size_t threads) : cases_(1), threads_(threads) {
  constexpr std::size_t budget_bytes = std::size_t{256} << 20U;
  const Session session = with_context("the float model", [&] { return Session(reference); });
  Log silent;
  const auto fill = [&](std::size_t first) {
    const auto indices = std::span(samples.indices).subspan(first, cases_.size() - first);
    for_each_sample({samples.dataset, {indices.begin(), indices.end()}}, threads, "", silent,
                    [&](std::size_t position, const Feed& feed) {
                      cases_[first + position] = {feed,
                                                  with_context("the float model", [&] { return session.run(feed); })};
                    });
  };
  fill(0);
  std::size_t bytes = 1;
  for (const auto& [name, tensor] : cases_[0].feed) bytes += tensor.data().size();
  for (const Tensor& tensor : cases_[0].outputs) bytes += tensor.data().size();
  cases_.resize(std::min(samples.indices.size(), std::max<std::size_t>(budget_bytes / bytes, 2)));
  fill(1);
}

void Judge::run(const Session& candidate,
                const std::function<void(std::size_t, std::span<const Tensor>, std::span<const Tensor>)>& visit) const {
  parallel_for(cases_.size(), threads_,
               [&](std::size_t at) { visit(at, cases_[at].outputs, candidate.run(cases_[at].feed)); });
}

double Judge::closeness(const Session& candidate) const {
  std::vector<std::vector<Difference>> each(cases_.size());
  run(candidate, [&](std::size_t at, std::span<const Tensor> expected, std::span<const Tensor> actual) {
    each[at] = differences(expected, actual);
  });
  std::vector<Difference> totals;
  for (const std::vector<Difference>& sample : each) add_each(totals, sample);
  return worst_db(totals);
}

}  // namespace onnxquant
