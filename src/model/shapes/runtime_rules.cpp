// Types and shapes after the operators that ONNX Runtime adds to ONNX, as far as language models use them.

#include "model/ops/operators.h"
#include "model/shapes/rules.h"

namespace onnxquant {
namespace {

using Rule = void (*)(const RuleContext&);

void set_output(const RuleContext& context, std::size_t output, std::size_t like, Exprs shape) {
  if (output < context.outputs().size())
    context.outputs()[output] = {.element = context.input(like).element, .shape = std::move(shape)};
}

std::int64_t positive(const RuleContext& context, std::string_view attribute) {
  const std::int64_t value = context.node().integer(attribute, 0);
  if (value <= 0 || value > std::numeric_limits<std::int32_t>::max()) RuleContext::give_up();
  return value;
}

// The fourth output of a Skip normalization is the sum that it has normalized.
void same_shape(const RuleContext& context) {
  for (const std::size_t output : {0U, 3U}) set_output(context, output, 0, context.shape(0));
}

// Without a key, the first input holds queries, keys and values side by side. The cache may be a buffer of fixed
// length that is updated in place, so its new length is not known.
void group_query_attention(const RuleContext& context) {
  const std::int64_t heads = positive(context, "num_heads");
  const std::int64_t shared_heads = positive(context, "kv_num_heads");
  const Exprs& query = context.shape(0);
  const Expr width = floor_div(query.at(2), context.has(1) ? heads : heads + (2 * shared_heads));
  set_output(context, 0, 0, {query.at(0), query.at(1), width * heads});
  const Expr length = context.sizes().fresh();
  for (const std::size_t output : {1U, 2U})
    set_output(context, output, context.has(3) ? 3 : 0, {query.at(0), shared_heads, length, width});
}

// Keys and values are (batch, length, heads * width), or (batch, heads, length, width) in cross-attention.
void multi_head_attention(const RuleContext& context) {
  const std::int64_t heads = positive(context, "num_heads");
  const Exprs& query = context.shape(0);
  const Expr length = context.sizes().fresh();
  for (const std::size_t part : {1U, 2U}) {
    const Exprs& shape = context.shape(part);
    const Expr width = shape.size() == 4 ? shape[3] : floor_div(shape.at(2), heads);
    set_output(context, part, 0, {query.at(0), heads, length, width});
    if (part == 2) set_output(context, 0, 0, {query.at(0), query.at(1), width * heads});
  }
}

void matmul_nbits(const RuleContext& context) {
  Exprs shape = context.shape(0);
  shape.at(shape.size() - 1) = positive(context, "N");
  set_output(context, 0, 0, std::move(shape));
}

void gather_block_quantized(const RuleContext& context) {
  const Exprs& table = context.shape(0);
  if (table.size() != 2 || context.node().integer("gather_axis", 0) != 0) RuleContext::give_up();
  const bool holds_pairs = context.input(0).element == ElementType::uint8 && context.node().integer("bits", 4) == 4;
  Exprs shape = context.shape(1);
  shape.push_back(table[1] * (holds_pairs ? 2 : 1));
  set_output(context, 0, 2, std::move(shape));
}

}  // namespace

void apply_runtime_rule(const RuleContext& context) {
  static const std::map<std::string_view, Rule> rules{{"GroupQueryAttention", group_query_attention},
                                                      {"MultiHeadAttention", multi_head_attention},
                                                      {"MoE", same_shape},
                                                      {"QMoE", same_shape},
                                                      {"MatMulNBits", matmul_nbits},
                                                      {"GatherBlockQuantized", gather_block_quantized}};
  const Node& node = context.node();
  if (has(node, Trait::keeps_shape)) return same_shape(context);
  if (const auto rule = rules.find(node.op_type); rule != rules.end() && node.domain == runtime_domain)
    rule->second(context);
}

}  // namespace onnxquant
