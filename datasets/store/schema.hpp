#pragma once

#include <cstdint>

#include "datasets/store/sqlite.hpp"

namespace foretune {

inline constexpr std::int64_t database_format_version = 1;

/// Makes the tables in an empty database that may be written. Throws InputError, having changed nothing, for a
/// database that is not foretune's or comes from a newer one.
void prepare_schema(Database& database, Database::Access access);
/// Throws InputError if the file is damaged.
void check_integrity(const Database& database);
/// For an archive, which has a checksum of its own.
void drop_second_copies(Database& database);

}  // namespace foretune
