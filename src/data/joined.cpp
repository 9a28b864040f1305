#include "data/dataset.h"

namespace onnxquant {
namespace {

class Joined : public Dataset {
 public:
  Joined(std::shared_ptr<Dataset> main, std::shared_ptr<Dataset> extra)
      : main_(std::move(main)), extra_(std::move(extra)) {}

  [[nodiscard]] std::size_t size() const override { return main_->size(); }
  [[nodiscard]] std::string describe(std::size_t index) const override { return main_->describe(index); }
  [[nodiscard]] std::string advice() const override { return main_->advice(); }
  [[nodiscard]] std::optional<std::string> defect(std::size_t index) const override { return main_->defect(index); }

  [[nodiscard]] std::vector<std::filesystem::path> files(std::size_t index) const override {
    return main_->files(index);
  }

  Feed read(std::size_t index) override { return fetch(index)(); }

  std::function<Feed()> fetch(std::size_t index) override {
    return [finish = main_->fetch(index), extra = extra_->read(index)] {
      Feed feed = finish();
      feed.insert(extra.begin(), extra.end());
      return feed;
    };
  }

 private:
  std::shared_ptr<Dataset> main_;
  std::shared_ptr<Dataset> extra_;
};

}  // namespace

std::unique_ptr<Dataset> joined(std::shared_ptr<Dataset> main, std::shared_ptr<Dataset> extra) {
  return std::make_unique<Joined>(std::move(main), std::move(extra));
}

}  // namespace onnxquant
