#include "data/dataset.h"

namespace onnxquant {
namespace {

class Joined : public DatasetView {
 public:
  Joined(std::shared_ptr<Dataset> main, std::shared_ptr<Dataset> extra)
      : DatasetView(std::move(main)), extra_(std::move(extra)) {}

  std::function<Feed()> fetch(std::size_t index) override {
    return [finish = DatasetView::fetch(index), extra = extra_->read(index)] {
      Feed feed = finish();
      feed.insert(extra.begin(), extra.end());
      return feed;
    };
  }

 private:
  std::shared_ptr<Dataset> extra_;
};

}  // namespace

std::unique_ptr<Dataset> joined(std::shared_ptr<Dataset> main, std::shared_ptr<Dataset> extra) {
  return std::make_unique<Joined>(std::move(main), std::move(extra));
}

}  // namespace onnxquant
