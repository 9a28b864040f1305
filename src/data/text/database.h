#pragma once

#include <memory>

#include "base/formatting/tables.h"

namespace onnxquant {

/// An empty in-memory DuckDB database, used for its table readers. It runs on one thread, and never uses the network.
class Database {
 public:
  Database();

  /// Runs a query, and returns each value as text, with NULL as an empty string. Fails with DuckDB's message.
  [[nodiscard]] Rows query(const std::string& select) const;
  /// Runs a query whose columns are all VARCHAR or BLOB and hold no NULL, and returns the bytes of each value.
  [[nodiscard]] Rows query_bytes(const std::string& select) const;
  void execute(const std::string& statement) const;

 private:
  void run(const std::string& statement, Rows* rows) const;

  std::shared_ptr<void> database_;
  std::shared_ptr<void> connection_;
};

}  // namespace onnxquant
