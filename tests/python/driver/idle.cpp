// Every function of the driver that driver.cpp leaves out succeeds, and does nothing.
#include "kernels/launch/driver.hpp"

#define FORETUNE_IDLE_FUNCTION(name)                             \
  [[gnu::weak]] int idle_##name() __asm__(FORETUNE_QUOTE(name)); \
  int idle_##name() { return 0; }

FORETUNE_DRIVER_FUNCTIONS(FORETUNE_IDLE_FUNCTION)
