#pragma once

#include "helpers/matchers.h"
#include "helpers/models.h"
#include "model/graph/editor.h"
#include "model/passes/passes.h"
#include "model/passes/prepare.h"
#include "runtime/ort/session.h"

namespace onnxquant {

/// Returns the prepared model after `lower`. It must be valid, and compute what `source` does on `feed`.
inline Model lowered_exactly(const Model& source, void (*lower)(Editor&), const Feed& feed) {
  Log unheard;
  Model model = prepare(source, {}, run_constants, unheard);
  {
    Editor editor(model);
    lower(editor);
  }
  drop_dead_nodes(model);
  EXPECT_EQ(full_check(model), "");
  for (const bool fused : {false, true}) EXPECT_GT(sqnr_db(source, model, feed, fused), 100);
  return model;
}

}  // namespace onnxquant
