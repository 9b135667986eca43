// The whole library as one unit, so that it takes one compile and its hot paths inline.
// A header therefore holds its own definitions, unless they need a part that needs the header.
#include "api_device.cpp"
#include "api_launch.cpp"
#include "api_memory.cpp"
#include "arithmetic.cpp"
#include "checks.cpp"
#include "launch.cpp"
#include "wave_operations.cpp"
