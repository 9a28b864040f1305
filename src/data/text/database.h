#pragma once

#include <memory>

#include "base/formatting/tables.h"

namespace onnxquant {

/// An empty DuckDB database in memory, for its readers of tables. It uses one thread, and never the network.
class Database {
 public:
  Database();

  /// The rows of a query's result, with each value as text, and NULL as an empty one. Fails with DuckDB's message.
  [[nodiscard]] Rows query(const std::string& select) const;

 private:
  std::shared_ptr<void> database_;
  std::shared_ptr<void> connection_;
};

}  // namespace onnxquant
