// A stand-in for a smaller GPU of an earlier generation, made of a part of a Hopper card. It is switched on by
// FORETUNE_STAND_IN=MULTIPROCESSORS[,KIB], and changes no setting of the card.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "foretune/device.hpp"

namespace foretune {

/// No real GPU has this number, so a stand-in's measurements are never taken for one's. Specs treat it as an sm_80.
inline constexpr std::int64_t stand_in_architecture = 81;

/// What a device's binaries are compiled for.
constexpr std::int64_t machine_architecture(std::int64_t architecture) {
  return architecture == stand_in_architecture ? 90 : architecture;
}

struct StandIn {
  std::int64_t multiprocessors = 0;
  /// The shared memory of a block. A multiprocessor has 1 KiB more.
  std::int64_t shared_kib = 99;

  /// From "32" or "32,163". Throws InputError.
  static StandIn parse(std::string_view text);
  /// What the environment asks for.
  static std::optional<StandIn> requested();

  /// Throws InputError if the card cannot play the part.
  Device part_of(const Device& card) const;
  /// Confines this thread's launches to that many of the GPU's multiprocessors, with a green context.
  void enter(int ordinal) const;
};

/// The percentage of Hopper's shared memory that leaves a multiprocessor with a stand-in's amount.
int stand_in_carveout(const Device& device);

}  // namespace foretune
