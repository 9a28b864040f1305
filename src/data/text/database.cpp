// The library is loaded at run time, so the few types and functions of its stable C interface are declared here.

#include "data/text/database.h"

#include <array>

#include "base/formatting/text.h"
#include "base/os/shared_library.h"

namespace onnxquant {
namespace {

using Handle = void*;

// Mirrors duckdb_result, whose fields only the library reads.
struct QueryResult {
  std::array<void*, 6> fields{};
};

// Mirrors duckdb_string_t, which stores a short string inline and points to a long one.
struct StringValue {
  std::uint32_t length;
  std::array<char, 12> rest;
};

template <typename Returned = void, typename... Parameters>
Returned duckdb(const char* name, Parameters... parameters) {
  static const SharedLibrary library("libduckdb.so");
  return library.function<Returned(Parameters...)>(name)(parameters...);
}

// Takes ownership of a handle. `release` names the DuckDB function that frees it, given the handle's address.
std::shared_ptr<void> owned(Handle handle, const char* release) {
  return {handle, [release](Handle held) { duckdb(release, &held); }};
}

void append_rows(Handle chunk, Rows& rows) {
  const std::size_t first = rows.size();
  rows.resize(first + duckdb<std::uint64_t>("duckdb_data_chunk_get_size", chunk));
  for (std::uint64_t column = 0; column < duckdb<std::uint64_t>("duckdb_data_chunk_get_column_count", chunk);
       ++column) {
    auto* value =
        duckdb<StringValue*>("duckdb_vector_get_data", duckdb<Handle>("duckdb_data_chunk_get_vector", chunk, column));
    for (std::size_t row = first; row < rows.size(); ++row, ++value)
      rows[row].emplace_back(duckdb<const char*>("duckdb_string_t_data", value), value->length);
  }
}

}  // namespace

Database::Database() {
  Handle config = nullptr;
  duckdb<int>("duckdb_create_config", &config);
  const auto config_owner = owned(config, "duckdb_destroy_config");
  for (const auto& [name, value] : {std::pair{"threads", "1"},
                                    {"temp_directory", ""},
                                    {"autoinstall_known_extensions", "false"},
                                    {"autoload_known_extensions", "false"}}) {
    if (duckdb<int>("duckdb_set_config", config, name, value) != 0) fail("DuckDB does not take the setting {}.", name);
  }
  Handle handle = nullptr;
  if (duckdb<int>("duckdb_open_ext", ":memory:", &handle, config, static_cast<char**>(nullptr)) != 0)
    fail("DuckDB cannot start.");
  database_ = owned(handle, "duckdb_close");
  if (duckdb<int>("duckdb_connect", database_.get(), &handle) != 0) fail("DuckDB cannot start.");
  connection_ = owned(handle, "duckdb_disconnect");
}

void Database::run(const std::string& statement, Rows* rows) const {
  QueryResult result;
  const std::shared_ptr<QueryResult> release(&result, [](QueryResult* held) { duckdb("duckdb_destroy_result", held); });
  if (duckdb<int>("duckdb_query", connection_.get(), statement.c_str(), &result) != 0)
    fail("{:.200}", split(duckdb<const char*>("duckdb_result_error", &result), '\n').front());
  while (auto* const chunk = rows ? duckdb<Handle>("duckdb_fetch_chunk", result) : nullptr)
    append_rows(owned(chunk, "duckdb_destroy_data_chunk").get(), *rows);
}

Rows Database::query(const std::string& select) const {
  return query_bytes("SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM (" + select + ")");
}

Rows Database::query_bytes(const std::string& select) const {
  Rows rows;
  run(select, &rows);
  return rows;
}

void Database::execute(const std::string& statement) const { run(statement, nullptr); }

}  // namespace onnxquant
