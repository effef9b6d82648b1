#pragma once

#include <cstdint>

#include "datasets/store/sqlite.hpp"

namespace foretune {

inline constexpr std::int64_t database_format_version = 1;

/// Makes the tables in an empty database that may be written. Throws InputError, having changed nothing, for a
/// database that is not foretune's or comes from a newer one.
void prepare_schema(Database& database, Database::Access access);

}  // namespace foretune
