// Under -fgpu-default-stream=per-thread, HIP's header sends calls to names that end in _spt.
#include "streams.h"

namespace {

template <class Signature, Signature *call> struct PerThread;

template <class... Arguments, hipError_t (*call)(Arguments...)>
struct PerThread<hipError_t(Arguments...), call> {
  static hipError_t run(Arguments... arguments) {
    const bool was = std::exchange(wavesim::isDefaultPerThread, true);
    const hipError_t error = call(arguments...);
    wavesim::isDefaultPerThread = was;
    return error;
  }
};

} // namespace

// A jump needs no list of parameters, which differ between the releases of HIP.
#define PER_THREAD(name)                                                                           \
  __attribute__((naked)) void perThread_##name() asm(#name "_spt");                                \
  void perThread_##name() { asm("jmp %P0" : : "X"(PerThread<decltype(name##_spt), name>::run)); }
WAVESIM_PER_THREAD(PER_THREAD)
#undef PER_THREAD
