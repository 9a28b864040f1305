#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace onnxquant {

enum class Precision { int8, int16, w8a16, w16a8, w4a8, int4, w4a16, dynamic, fp8, fp16, w8a32 };
enum class IntegerType { uint8, int8, uint16, int16, uint4, int4 };
enum class Target { cpu, tensorrt, qnn, portable, openvino, arm, web };
enum class Fp8Form { qdq, gemm };
enum class Fp16Form { compute, storage };
enum class WeightForm { qdq, nbits };
enum class KvCache { int8 };
enum class Rounding { nearest, gptq };
enum class Method { minmax, entropy, percentile, mse };
enum class Resize { stretch, crop, letterbox };
enum class Provider { cpu, cuda, tensorrt, qnn, openvino, webgpu };

/// Each field stands for the command-line flag of the same name in docs/usage.md, and an empty field takes the default
/// given there. New releases may add fields at any position, so set them by name.
struct Options {
  // The model
  bool overwrite = true;
  std::optional<bool> external_data;
  std::optional<std::size_t> batch_size;
  std::vector<std::string> input_shape;  ///< Each is `[NAME=]1x3x224x224`.
  bool skip_symbolic_shapes = false;
  bool skip_optimization = false;
  bool skip_onnx_shapes = false;

  // The format
  std::optional<Target> target;
  std::optional<Precision> precision;
  std::optional<IntegerType> weight_type;
  std::optional<IntegerType> activation_type;
  std::optional<bool> per_channel;
  std::optional<bool> weight_symmetric;
  std::optional<bool> activation_symmetric;
  std::optional<bool> reduce_range;
  std::optional<std::size_t> block_size;
  std::optional<WeightForm> weight_form;
  std::optional<bool> integer_compute;
  std::optional<Fp8Form> fp8_form;
  std::optional<std::size_t> index_transpose;
  std::optional<Fp16Form> fp16_form;
  std::optional<bool> keep_io_types;
  bool integer_io = false;
  std::optional<bool> float_where_faster;
  std::vector<std::string> op_types;
  std::vector<std::string> exclude_op_types;
  std::vector<std::string> exclude_nodes;
  std::optional<std::size_t> early_stop;
  bool keep_going = false;

  // Accuracy
  std::optional<bool> equalize;
  std::optional<bool> smooth;
  std::optional<bool> bias_correction;
  std::optional<Rounding> rounding;
  std::optional<bool> rescue;
  std::optional<double> time_limit;  ///< It is in seconds.

  // Calibration
  std::optional<Method> method;
  std::optional<double> percentile;
  std::optional<std::size_t> samples;
  std::uint64_t seed = 0;
  std::filesystem::path data;
  std::string task;
  std::string model_id;
  std::optional<double> scale;
  std::vector<double> mean;
  std::vector<double> std;
  std::optional<bool> bgr;
  std::optional<Resize> resize;
  std::vector<std::string> text_column;
  std::vector<std::string> input;  ///< Each is `NAME=float32(1,N,3):U10`.
  std::vector<std::string> dim;    ///< Each is `NAME=N`.
  std::filesystem::path save_calibration;
  std::vector<std::filesystem::path> load_calibration;
  std::optional<std::size_t> threads;
  Provider provider = Provider::cpu;

  // Language models
  std::optional<double> max_size;  ///< It is in MiB.
  std::optional<KvCache> kv_cache;
  std::optional<double> max_kl;
  std::optional<std::size_t> sequence_length;

  // Export folders
  std::vector<std::string> variants;

  // Checking the result
  bool verify = true;
  std::optional<double> min_sqnr;
  std::filesystem::path eval_data;
  std::string labels;
  std::optional<double> max_drop;
  std::optional<std::size_t> timing_threads;
  std::filesystem::path report;
  std::filesystem::path save_plan;
  std::filesystem::path plan;

  // The runtime
  std::filesystem::path runtime;  ///< A process can load only one, so all calls must agree on it.
  Provider verify_provider = Provider::cpu;
  std::filesystem::path provider_library;
  std::vector<std::string> provider_option;  ///< Each is `KEY=VALUE`.
};

}  // namespace onnxquant
