#include "model/ops/operators.h"

#include "base/hash_map.h"

namespace onnxquant {
namespace {

// The key of an operator outside the standard domain is "domain.name".
const HashMap<std::string_view, Operator>& operator_table() {
  using enum Role;
  using enum ChannelFlow;
  using enum Trait;
  // clang-format off
  static const HashMap<std::string_view, Operator> table{
      {"Conv",                  {weighted, blocked, convolution | bias_input}},
      {"ConvTranspose",         {weighted, blocked, transposed_convolution | bias_input}},
      {"Gemm",                  {weighted, blocked, matmul | bias_input}},
      {"MatMul",                {weighted, blocked, matmul}},
      {"GRU",                   {recurrent}},
      {"LSTM",                  {recurrent}},
      {"RNN",                   {recurrent}},
      {"DeformConv",            {other, blocked, other_weights, 0, {1}}},
      {"Einsum",                {other, blocked, other_weights | passes_errors, 0, {0, 1, 2, 3}}},

      {"BatchNormalization",    {other, blocked, scales_channels}},
      {"InstanceNormalization", {other, blocked, scales_channels | integer_scale | removes_level, 2}},
      {"LayerNormalization",    {other, blocked, scales_last_axis | integer_scale | removes_level, 2}},
      {"RMSNormalization",      {other, blocked, scales_last_axis | removes_level}},
      {"GroupNormalization",    {other, blocked, removes_level}},
      {"LpNormalization",       {other, blocked, removes_level}},
      {"MeanVarianceNormalization", {other, blocked, removes_level}},
      {"Attention",             {other, blocked, takes_positions}},
      {"RotaryEmbedding",       {other, blocked, takes_positions}},

      {"Concat",                {joins, concat}},
      {"DepthToSpace",          {moves_values}},
      {"Expand",                {moves_values, blocked, sized_by_parameters}},
      {"Flatten",               {moves_values, reshape}},
      {"Gather",                {moves_values, gather, looks_up | takes_apart}},
      {"GatherElements",        {moves_values}},
      {"Identity",              {moves_values, elementwise, pointwise}},
      {"Reshape",               {moves_values, reshape, sized_by_parameters}},
      {"Slice",                 {moves_values, slice, takes_apart | sized_by_parameters}},
      {"SpaceToDepth",          {moves_values}},
      {"Split",                 {moves_values, split, takes_apart}},
      {"Squeeze",               {moves_values, reshape}},
      {"Tile",                  {moves_values, blocked, sized_by_parameters}},
      {"Transpose",             {moves_values, transpose}},
      {"Unsqueeze",             {moves_values, reshape}},
      {"GridSample",            {other, blocked, exact_parameters | takes_coordinates}},
      {"RoiAlign",              {other, blocked, takes_coordinates}},
      {"Pad",                   {other, pad, linear | sized_by_parameters, 1}},
      {"Resize",                {interpolates, resize, exact_parameters | sized_by_parameters, 1}},
      {"Trilu",                 {other, blocked, passes_masks}},
      {"Where",                 {other, blocked, passes_errors | passes_masks}},

      {"AveragePool",           {other, pool}},
      {"GlobalAveragePool",     {other, pool}},
      {"GlobalMaxPool",         {moves_values, pool}},
      {"MaxPool",               {moves_values, pool}},
      {"CumSum",                {other, blocked, passes_errors | sums_axes}},
      {"ReduceL1",              {other, blocked, sums_axes}},
      {"ReduceL2",              {other, blocked, gives_magnitudes | sums_axes}},
      {"ReduceMax",             {other, reduce}},
      {"ReduceMean",            {other, reduce, linear}},
      {"ReduceSum",             {other, reduce, linear | sums_axes}},
      {"ReduceSumSquare",       {other, blocked, gives_magnitudes | sums_axes}},

      {"Add",                   {other, sum, adds | linear | passes_errors | passes_masks | pointwise}},
      {"Sub",                   {other, sum, linear | passes_errors | passes_masks | pointwise}},
      {"Sum",                   {other, sum, pointwise}},
      {"Mul",                   {other, scale, multiplies | linear | passes_errors | passes_masks | pointwise}},
      {"Div",                   {other, scale, linear | passes_errors | pointwise}},
      {"Max",                   {other, blocked, passes_errors | pointwise}},
      {"Min",                   {other, blocked, passes_errors | pointwise}},
      {"Abs",                   {other, elementwise, gives_magnitudes | passes_errors | pointwise}},
      {"Neg",                   {other, elementwise, linear | passes_errors | pointwise}},
      {"Pow",                   {other, blocked, gives_magnitudes | pointwise}},
      {"Log",                   {other, blocked, fails_at_zero}},
      {"Reciprocal",            {other, blocked, fails_at_zero}},
      {"Clip",                  {clamps}},
      {"Relu",                  {clamps, elementwise, pointwise}},
      {"LeakyRelu",             {other, elementwise, pointwise}},
      {"PRelu",                 {other, elementwise}},
      {"Erf",                   {other, blocked, pointwise}},
      {"Gelu",                  {other, blocked, pointwise}},
      {"Sigmoid",               {other, blocked, pointwise}},
      {"Sqrt",                  {other, blocked, pointwise}},
      {"Tanh",                  {other, blocked, pointwise}},

      {"Cos",                   {other, blocked, exact_inputs | periodic}},
      {"Sin",                   {other, blocked, exact_inputs | periodic}},
      {"Tan",                   {other, blocked, exact_inputs}},
      {"Ceil",                  {other, blocked, exact_inputs}},
      {"Floor",                 {other, blocked, exact_inputs}},
      {"Round",                 {other, blocked, exact_inputs}},
      {"Mod",                   {other, blocked, exact_inputs}},
      {"OneHot",                {other, blocked, exact_inputs}},
      {"Range",                 {other, blocked, exact_inputs | sized_by_inputs}},
      {"ArgMax",                {other, blocked, gives_indices}},
      {"ArgMin",                {other, blocked, gives_indices}},
      {"NonMaxSuppression",     {other, blocked, gives_indices | ranks_rows | sized_by_inputs}},
      {"NonZero",               {other, blocked, gives_indices | sized_by_inputs}},
      {"TopK",                  {other, blocked, ranks_rows | sized_by_parameters}},
      {"Compress",              {other, blocked, sized_by_parameters}},
      {"ConstantOfShape",       {other, blocked, sized_by_inputs}},
      {"Unique",                {other, blocked, sized_by_inputs}},
      {"Loop",                  {other, blocked, sized_by_inputs}},
      {"Shape",                 {reads_shape}},
      {"Size",                  {reads_shape}},

      {"Bernoulli",             {draws_random}},
      {"Dropout",               {draws_random}},
      {"Multinomial",           {draws_random}},
      {"RandomNormal",          {draws_random}},
      {"RandomNormalLike",      {draws_random}},
      {"RandomUniform",         {draws_random}},
      {"RandomUniformLike",     {draws_random}},

      {"Cast",                  {other, blocked, converts | linear | passes_errors | passes_masks | pointwise}},
      {"DequantizeLinear",      {other, blocked, converts}},
      {"DynamicQuantizeLinear", {other, blocked, converts}},
      {"QuantizeLinear",        {other, blocked, converts}},

      // ONNX Runtime has the first of these in the standard domain, although ONNX does not.
      {"SimplifiedLayerNormalization",                   {.traits = keeps_shape | removes_level}},
      {"com.microsoft.SkipLayerNormalization",           {.traits = keeps_shape}},
      {"com.microsoft.SkipSimplifiedLayerNormalization", {.traits = keeps_shape}},
      {"com.microsoft.BiasGelu",                         {.traits = keeps_shape}},
      {"com.microsoft.FastGelu",                         {.traits = keeps_shape | pointwise}},
      {"com.microsoft.Gelu",                             {.traits = keeps_shape | pointwise}},
      {"com.microsoft.QuickGelu",                        {.traits = keeps_shape | pointwise}},
      {"com.microsoft.RotaryEmbedding",                  {.traits = keeps_shape | takes_positions}},
      {"com.microsoft.GroupQueryAttention",              {.traits = takes_positions}},
      {"com.microsoft.MultiHeadAttention",               {.traits = takes_positions}},

      // ONNX Runtime's optimizers fuse layers into these.
      {"com.microsoft.Attention",               {.traits = other_weights, .weight_inputs = {1}}},
      {"com.microsoft.DecoderAttention",        {.traits = other_weights, .weight_inputs = {2, 3}}},
      {"com.microsoft.EmbedLayerNormalization", {.traits = other_weights, .weight_inputs = {2, 3, 4}}},
      {"com.microsoft.FusedConv",               {.traits = other_weights, .weight_inputs = {1}}},
      {"com.microsoft.FusedGemm",               {.traits = other_weights, .weight_inputs = {1, 0}}},
      {"com.microsoft.FusedMatMul",             {.traits = other_weights, .weight_inputs = {1, 0}}},
      {"com.microsoft.GemmFastGelu",            {.traits = other_weights, .weight_inputs = {1}}},
      {"com.microsoft.LongformerAttention",     {.traits = other_weights, .weight_inputs = {1, 4}}},
      {"com.microsoft.MoE",                     {.traits = other_weights, .weight_inputs = {2, 4, 6}}},
      {"com.microsoft.NhwcConv",                {.traits = other_weights, .weight_inputs = {1}}},
      {"com.microsoft.PackedAttention",         {.traits = other_weights, .weight_inputs = {1}}},
      {"com.microsoft.TransposeMatMul",         {.traits = other_weights, .weight_inputs = {1, 0}}},

      {"ConvInteger",                          {.traits = integer_kernel}},
      {"MatMulInteger",                        {.traits = integer_kernel}},
      {"QLinearConv",                          {.traits = integer_kernel}},
      {"QLinearMatMul",                        {.traits = integer_kernel}},
      {"com.microsoft.DynamicQuantizeLSTM",    {.traits = integer_kernel}},
      {"com.microsoft.DynamicQuantizeMatMul",  {.traits = integer_kernel}},
      {"com.microsoft.MatMulIntegerToFloat",   {.traits = integer_kernel}},
      {"com.microsoft.MatMulNBits",            {.traits = integer_kernel}},
      {"com.microsoft.QGemm",                  {.traits = integer_kernel}},
      {"com.microsoft.QLinearConv",            {.traits = integer_kernel}},
  };
  // clang-format on
  return table;
}

Role resize_role(const Node& node) {
  if (node.text("coordinate_transformation_mode", "") == "tf_crop_and_resize") return Role::other;
  const std::string mode = node.text("mode", "nearest");
  if (mode == "nearest") return Role::moves_values;
  return mode == "linear" ? Role::interpolates : Role::other;
}

}  // namespace

const Operator& operator_of(const Node& node) {
  static const Operator unknown;
  const auto& table = operator_table();
  const auto found = node.is_standard() ? table.find(node.op_type) : table.find(node.domain + '.' + node.op_type);
  return found == table.end() ? unknown : found->second;
}

Role role_of(const Node& node) {
  if (node.is("Resize")) return resize_role(node);
  // Rounding creates ties, and so would change the indices in a MaxPool's second output.
  if (node.is("MaxPool") && !node.output(1).empty()) return Role::other;
  return operator_of(node).role;
}

}  // namespace onnxquant
