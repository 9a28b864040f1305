#include "data/images/image_samples.h"

#include "base/error.h"
#include "base/formatting/text.h"
#include "data/images/decode.h"
#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

namespace fs = std::filesystem;

std::size_t fixed_or(const Dim& dim, std::size_t fallback) {
  return dim.size > 0 ? static_cast<std::size_t>(dim.size) : fallback;
}

std::optional<ImageInput> as_image_input(const ValueInfo& info) {
  const std::vector<Dim> dims = info.type.shape.value_or(std::vector<Dim>{});
  const bool holds_levels = is_floating(info.type.element) || info.type.element == ElementType::uint8 ||
                            info.type.element == ElementType::int8 ||
                            (info.type.element == ElementType::int32 && dims.size() == 4);
  if (!holds_levels || (dims.size() != 3 && dims.size() != 4) ||
      lower_case(info.name).find("mask") != std::string::npos)
    return std::nullopt;
  const std::span axes = std::span(dims).last(3);
  const auto counts_channels = [](const Dim& dim) {
    const std::string name = lower_case(dim.name);
    return dim.size == 1 || dim.size == 3 || name == "c" || name.find("chan") != std::string::npos;
  };
  ImageInput input{.info = info, .batch = dims.size() == 4 ? fixed_or(dims[0], 1) : 1};
  input.channels_last = counts_channels(axes[2]) && axes[0].size != 3;
  // Exporters may leave even the channel axis dynamic. Three axes (batch, height, width) are read as one grey image.
  const Dim& channels = axes[input.channels_last ? 2 : 0];
  if (channels.is_fixed() && !counts_channels(channels)) return std::nullopt;
  input.channels = fixed_or(channels, dims.size() == 4 || counts_channels(channels) ? 3 : 1);
  input.size = {fixed_or(axes[input.channels_last ? 0 : 1], 0), fixed_or(axes[input.channels_last ? 1 : 2], 0)};
  return input;
}

std::optional<std::string> defect_of(const MediaFile& file) {
  try {
    check_image(file.read().text());
    return std::nullopt;
  } catch (const Error& error) {
    return fmt::format("Skipping the image '{}': {}", file.path.string(), error.what());
  }
}

// `fetch` defers all the work, so each image is generated or decoded by the thread that then runs the model on it.
class ImageDataset : public Dataset {
 public:
  ImageDataset(ImageInput input, const Preprocessor& preprocessor, std::size_t count)
      : input_(std::move(input)), preprocessor_(preprocessor), count_(count) {}

  [[nodiscard]] std::size_t size() const override { return std::max<std::size_t>(count_ / input_.batch, 1); }
  [[nodiscard]] std::string advice() const override {
    if (input_.size.height > 0 && input_.size.width > 0) return "";
    return "The model leaves the image size open. If it needs a certain one, give it with --dim or --input-shape.";
  }

  std::function<Feed()> fetch(std::size_t index) override {
    return [this, index] { return read(index); };
  }

  Feed read(std::size_t index) override {
    Geometry geometry = preprocessor_.geometry;
    std::vector<float> values;
    std::vector<double> mask;
    Size canvas;
    for (std::size_t member = 0; member < input_.batch; ++member) {
      const Image whole = source_image(((index * input_.batch) + member) % count_);
      const Image image = apply(geometry, input_.channels == 1 ? to_grey(whole) : whole);
      canvas = geometry.pad.value_or(image.size());
      // The other images of a batch must get the size of the first one.
      if (!geometry.fixed_size()) geometry = {.size = canvas, .filter = geometry.filter};
      std::ranges::copy(to_values(image, preprocessor_.levels, canvas, input_.channels_last),
                        std::back_inserter(values));
      if (input_.mask) add_mask(image.size(), canvas, mask);
    }
    Feed feed{{input_.info.name, as_input(std::move(values), canvas)}};
    if (input_.mask) {
      const auto [height, width] = mask_size(canvas);
      feed[input_.mask->name] = from_doubles(input_.mask->type.element, shape_of({input_.batch, height, width}), mask);
    }
    return feed;
  }

  [[nodiscard]] std::vector<ImagePlace> places(std::size_t index) const override {
    Geometry geometry = preprocessor_.geometry;
    std::vector<ImagePlace> found;
    while (found.size() < input_.batch) {
      const ImagePlace& place = found.emplace_back(
          place_of_image(geometry, source_image(((index * input_.batch) + found.size()) % count_).size()));
      if (!geometry.fixed_size())
        geometry = {
            .size = {static_cast<std::size_t>(place.filled_height), static_cast<std::size_t>(place.filled_width)}};
    }
    return found;
  }

 protected:
  [[nodiscard]] virtual Image source_image(std::size_t number) const = 0;
  [[nodiscard]] std::size_t batch() const { return input_.batch; }

 private:
  static Shape shape_of(std::initializer_list<std::size_t> sizes) { return {sizes.begin(), sizes.end()}; }

  [[nodiscard]] Size mask_size(Size canvas) const {
    const std::vector<Dim>& dims = *input_.mask->type.shape;
    return {fixed_or(dims[1], canvas.height), fixed_or(dims[2], canvas.width)};
  }

  void add_mask(Size image, Size canvas, std::vector<double>& mask) const {
    const auto [height, width] = mask_size(canvas);
    for (std::size_t y = 0; y < height; ++y) {
      for (std::size_t x = 0; x < width; ++x)
        mask.push_back(y * canvas.height / height < image.height && x * canvas.width / width < image.width ? 1 : 0);
    }
  }

  [[nodiscard]] Tensor as_input(std::vector<float> values, Size canvas) const {
    Shape shape = input_.channels_last ? shape_of({input_.batch, canvas.height, canvas.width, input_.channels})
                                       : shape_of({input_.batch, input_.channels, canvas.height, canvas.width});
    if (input_.info.type.shape->size() == 3) shape.erase(shape.begin());
    Tensor tensor = Tensor::of(shape, std::move(values));
    const ElementType type = input_.info.type.element;
    if (type == ElementType::float32) return tensor;
    return type == ElementType::float16 ? to_float16(tensor) : from_doubles(type, shape, to_doubles(tensor));
  }

  ImageInput input_;
  Preprocessor preprocessor_;
  std::size_t count_;
};

class ImageFiles : public ImageDataset {
 public:
  ImageFiles(std::vector<MediaFile> files, ImageInput input, const Preprocessor& preprocessor, std::size_t damaged)
      : ImageDataset(std::move(input), preprocessor, files.size()), files_(std::move(files)), damaged_(damaged) {}

  [[nodiscard]] Provenance provenance() const override { return {.tally = {.passed_over = damaged_}}; }
  [[nodiscard]] std::string describe(std::size_t index) const override {
    return fmt::format("{}, sample {}", files_[index * batch()].path.string(), index);
  }
  [[nodiscard]] std::optional<std::string> defect(std::size_t index) const override {
    return batch() == 1 ? defect_of(files_[index]) : std::nullopt;
  }
  [[nodiscard]] std::vector<fs::path> files(std::size_t index) const override {
    std::vector<fs::path> paths;
    for (std::size_t at = index * batch(); paths.size() < batch() && at < files_.size(); ++at)
      paths.push_back(files_[at].path);
    return paths;
  }

 private:
  [[nodiscard]] Image source_image(std::size_t number) const override {
    return decode_image(files_[number].read().text());
  }

  std::vector<MediaFile> files_;
  std::size_t damaged_;
};

class BuiltInImages : public ImageDataset {
 public:
  BuiltInImages(std::size_t count, std::uint64_t seed, ImageInput input, const Preprocessor& preprocessor)
      : ImageDataset(std::move(input), preprocessor, count), seed_(seed) {}

  [[nodiscard]] std::string describe(std::size_t index) const override {
    return fmt::format("built-in image {}", index);
  }

 private:
  [[nodiscard]] Image source_image(std::size_t number) const override {
    Random random(seed_, number + 1);
    return dead_leaves(random);
  }

  std::uint64_t seed_;
};

}  // namespace

std::optional<ImageInput> find_image_input(std::span<const ValueInfo> inputs) {
  std::optional<ImageInput> best;
  for (const ValueInfo& info : inputs) {
    const auto input = as_image_input(info);
    const auto merit = [](const ImageInput& candidate) {
      return std::pair(candidate.info.type.shape->size(), candidate.channels);
    };
    if (input && (!best || merit(*input) > merit(*best))) best = input;
  }
  const auto mask = std::ranges::find(inputs, "pixel_mask", &ValueInfo::name);
  if (best && mask != inputs.end() && mask->type.shape && mask->type.shape->size() == 3) best->mask = *mask;
  return best;
}

Geometry fit_geometry(Geometry geometry, const ImageInput& input, Log& log) {
  const std::optional<Size> own = geometry.fixed_size();
  const Size wanted{input.size.height > 0 ? input.size.height : own.value_or(Size{}).height,
                    input.size.width > 0 ? input.size.width : own.value_or(Size{}).width};
  if (input.size == Size{} || own == wanted) return geometry;
  Geometry fitted{.size = wanted, .filter = geometry.filter};
  std::string_view how = "stretched";
  if (wanted.height > 0 && wanted.width > 0 && input.mask) {
    fitted = {.fit = Geometry::Fit::within, .size = wanted, .filter = geometry.filter, .pad = wanted};
    how = "scaled and padded";
  } else if (geometry.crop && !geometry.pad && geometry.fit == Geometry::Fit::shortest_edge) {
    fitted = geometry;
    fitted.shortest = geometry.shortest * std::max(wanted.height, wanted.width) / std::max(own->height, own->width);
    fitted.crop = wanted;
    how = "scaled and cropped";
  }
  log.warn("The model takes {}, which is not the size of its preprocessor's config. Images are {} to fit.",
           to_string(*input.info.type.shape), how);
  return fitted;
}

std::unique_ptr<Dataset> image_samples(std::vector<MediaFile> files, ImageInput input, const Preprocessor& preprocessor,
                                       Log& log) {
  const std::size_t found = files.size();
  // Damaged files are removed before batching, so that one of them does not make its whole batch unusable.
  if (input.batch > 1) {
    std::erase_if(files, [&](const MediaFile& file) {
      const auto defect = defect_of(file);
      if (defect) log.warn("{}", *defect);
      return defect.has_value();
    });
  }
  if (files.empty()) fail("none of the images is usable.");
  const std::size_t damaged = found - files.size();
  return std::make_unique<ImageFiles>(std::move(files), std::move(input), preprocessor, damaged);
}

std::unique_ptr<Dataset> built_in_images(std::size_t count, std::uint64_t seed, ImageInput input,
                                         const Preprocessor& preprocessor) {
  const std::size_t images = count * input.batch;
  return std::make_unique<BuiltInImages>(images, seed, std::move(input), preprocessor);
}

}  // namespace onnxquant
