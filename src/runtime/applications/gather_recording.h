#pragma once

#include "base/os/atomic_write.h"
#include "data/sources/recorded_models.h"
#include "runtime/applications/hook_site.h"

namespace onnxquant {

/// Turns what the hook has left into the files of a recording, with up to `samples` runs for each model. It hands each
/// file but the index to `add`, and warns of a model that it leaves out. A model that came from memory is named after
/// one of `hints`, if that is a file with the same bytes.
std::vector<RecordedModel> gather_recording(const HookSite& site, std::size_t samples,
                                            std::span<const std::string> hints,
                                            const std::function<void(const FileContent&)>& add, Log& log);

}  // namespace onnxquant
