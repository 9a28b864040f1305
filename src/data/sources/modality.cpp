#include "data/sources/modality.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/images/decode.h"
#include "data/images/image_samples.h"
#include "data/tensors/tensor_files.h"
#include "data/text/text_samples.h"

namespace onnxquant {

namespace fs = std::filesystem;

std::optional<Modality> modality_of_task(const std::string& task) {
  using enum Modality;
  static const std::map<std::string, Modality> tasks{{"image-classification", images}, {"object-detection", images},
                                                     {"image-segmentation", images},   {"text-classification", text},
                                                     {"feature-extraction", text},     {"text-generation", text}};
  const auto found = tasks.find(lower_case(task));
  return found == tasks.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Modality> modality_of_data(const fs::path& data, const std::string& task) {
  const auto wanted = modality_of_task(task);
  std::optional<Modality> found;
  if (fs::is_directory(data)) {
    Log unheard;
    // A folder of images may hold a tensor of labels, and a folder of tensors may hold a preview image.
    const std::size_t tensors = count_tensor_files(data);
    if (tensors == 0 || find_images(data, unheard).size() > (wanted == Modality::images ? 0 : tensors))
      found = Modality::images;
  } else if (is_text_file(data) || is_image_file(data)) {
    found = is_text_file(data) ? Modality::text : Modality::images;
  } else if (!is_tensor_file(data)) {
    reject(
        "'{}' is no kind of data that is read: .npz, .npy, .pb, .txt, .csv, .tsv, .jsonl, or a folder of tensors or "
        "images.",
        data.string());
  }
  // The task feature-extraction applies to images as well as to text.
  if (found && wanted && found != wanted && lower_case(task) != "feature-extraction") {
    reject("--task {} cannot go with '{}': it takes {}.", task, data.string(),
           wanted == Modality::text ? "a .txt, .csv, .tsv or .jsonl file" : "a folder of images");
  }
  return found;
}

std::optional<Modality> modality_of_model(const Model& model) {
  const auto& inputs = model.graph.inputs;
  const std::vector<ValueInfo> text = find_text_inputs(inputs);
  if (text.size() == inputs.size() && !text.empty() && text.front().name.starts_with("input_ids"))
    return Modality::text;
  const auto image = find_image_input(inputs);
  return image && image->info.name == "pixel_values" && inputs.size() == (image->mask ? 2U : 1U)
             ? std::optional(Modality::images)
             : std::nullopt;
}

}  // namespace onnxquant
