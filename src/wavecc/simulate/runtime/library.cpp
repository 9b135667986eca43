// The whole library as one unit, so that it takes one compile and its hot paths inline.
// A header therefore holds its own definitions, unless they need a part that needs the header.
// The lists WAVESIM_* come from the header that sdk_lists.py makes, which is included by a flag.
#include "api_capture.cpp"
#include "api_copies.cpp"
#include "api_device.cpp"
#include "api_graphs.cpp"
#include "api_lacking.cpp"
#include "api_launch.cpp"
#include "api_memory.cpp"
#include "api_per_thread.cpp"
#include "api_pools.cpp"
#include "api_streams.cpp"
#include "arithmetic.cpp"
#include "checks.cpp"
#include "launch.cpp"
#include "wave_operations.cpp"
