#pragma once

#include "predictor/spec/spec.hpp"

namespace foretune {

/// Names a launch's nodes for `Spec::compile`, and what follows from them.
inline Scope launch_names(const Geometry& geometry, Spec& spec) {
  Scope names = {{"$gx", geometry.grid[0]},
                 {"$gy", geometry.grid[1]},
                 {"$gz", geometry.grid[2]},
                 {"$bx", geometry.block[0]},
                 {"$by", geometry.block[1]},
                 {"$bz", geometry.block[2]},
                 {"$cx", geometry.cluster[0]},
                 {"$cy", geometry.cluster[1]},
                 {"$cz", geometry.cluster[2]},
                 {"$dynamic", geometry.shared_bytes},
                 {"$static", geometry.static_shared_bytes},
                 {"$registers", geometry.registers}};
  const auto define = [&](const char* name, std::string_view expression) {
    const Node node = spec.compile(expression, names);
    names[name] = node;
  };
  define("$threads", "$bx * $by * $bz");
  define("$cluster", "$cx * $cy * $cz");
  define("$shared", "$dynamic + $static");
  define("$warps", "ceil_div($threads, 32)");
  // A warp's registers are allocated in units of 256, from one of the multiprocessor's four partitions.
  define("$warp_registers", "round_up($registers * 32, 256)");
  return names;
}

}  // namespace foretune
