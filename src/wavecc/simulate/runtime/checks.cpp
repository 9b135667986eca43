// What kernels call to have an access, a call or a variable's address checked.
#include <algorithm>
#include <cinttypes>

#include "memory.h"
#include "worker.h"

using namespace wavesim;

namespace {

// What this library and the C library may need below a kernel's own frames.
constexpr size_t kLibraryStack = 64 << 10;

const char *verb(u32 how) { return how & kWrites ? "write" : "read"; }

const Variable &variableOf(u32 number) {
  return wavesim_state.worker->launch().module.variables[number];
}

void noteAccess(u32 offset, u32 size, u32 how, u32 site) {
  Worker &worker = *wavesim_state.worker;
  char *shadow = wavesim_state.lds + kShadowDistance + offset;
  if (how & kWrites && !(how & kKeepsUnwritten))
    std::memset(shadow, 0, size);
  else if (std::any_of(shadow, shadow + size, [](char bits) { return bits; }))
    worker.lastUnwrittenRead() = site;
  if (how & kMayBeSpeculated)
    return;
  const u32 wave = worker.waveNumber();
  if (const Touch *other = worker.block().races.note(offset, size, how, site, wave))
    fault(site,
          "a race at LDS offset %u: wave %u %ss it, and no barrier lies between that and a %s by "
          "wave %u\n  the earlier access is at %s",
          offset, wave, verb(how), verb(other->writes), other->wave, placeOf(other->site));
}

[[noreturn]] void outsideLds(i64 offset, u64 size, u32 how, u32 site) {
  const State &now = wavesim_state;
  fault(site,
        "a %s of %" PRIu64 " bytes at LDS offset %" PRId64
        " is outside the kernel's LDS allocation of %u bytes (%u static, %u dynamic)",
        verb(how), size, offset, now.ldsBytes, now.staticLds, now.ldsBytes - now.staticLds);
}

} // namespace

extern "C" {

// The access lies outside the kernel's LDS, or races are looked for.
void wavesim_check_lds(i64 offset, u64 size, u32 how, u32 site) {
  if (offset < 0 || size > wavesim_state.ldsBytes || offset + size > wavesim_state.ldsBytes)
    outsideLds(offset, size, how, site);
  if (checksLds())
    noteAccess(offset, size, how, site);
}

// `use` is a position in the list of definedness.py.
[[noreturn]] void wavesim_unwritten(u32 use, u32 site) {
  const char *uses[] = {"decides a branch", "makes an address", "is stored to memory"};
  fault(site, "a value from LDS that was never written %s\n  the thread last read such LDS at %s",
        uses[use], placeOf(wavesim_state.worker->lastUnwrittenRead()));
}

// The arena's table did not vouch for it, or its size is not constant.
void wavesim_check(const char *address, u64 size, u32 how, u32 site) {
  const State &now = wavesim_state;
  const i64 offset = address - now.lds;
  if (!size)
    return;
  if (offset >= -kLdsWindow && offset < kLdsWindow) {
    if (how & kMeetsIfLds)
      now.worker->meet(site);
    return wavesim_check_lds(offset, size, how, site);
  }
  std::optional<Region> &last = now.worker->lastRegion();
  if (!last || !last->holds(address, size))
    last = Memory::instance().find(address);
  if (!last || !last->holds(address, size))
    fault(site, "a %s of %" PRIu64 " bytes at %p is outside any device allocation: %s", verb(how),
          size, static_cast<const void *>(address),
          Memory::instance().describe(address, size).c_str());
}

[[noreturn]] void wavesim_outside_variable(i64 offset, u64 size, u32 how, u32 number, u32 site) {
  const Variable &variable = variableOf(number);
  const char *sequel =
      variable.address ? "is outside any device allocation" : "makes it overlap other LDS";
  fault(site,
        "a %s of %" PRIu64 " bytes at offset %" PRId64 " of '%s', which has %" PRIu64 " bytes, %s",
        verb(how), size, offset, variable.name, variable.size, sequel);
}

[[noreturn]] void wavesim_outside_array(i64 offset, u64 size, u64 limit, u32 site) {
  fault(site,
        "a write of %" PRIu64 " bytes at offset %" PRId64 " is outside a private array of %" PRIu64
        " bytes",
        size, offset, limit);
}

// A function found an LDS variable at `start`. This holds lowering to account, whatever its way.
void wavesim_claim(u32 number, u32 start, u32 alignment, u32 site) {
  const State &now = wavesim_state;
  std::vector<Claim> &claims = now.worker->claims();
  const auto isSame = [=](Claim claim) { return claim.variable == number && claim.start == start; };
  if (std::any_of(claims.begin(), claims.end(), isSame))
    return;
  // All dynamic variables are one, which takes the rest.
  const auto end = [&](Claim claim) {
    const u64 size = variableOf(claim.variable).size;
    return size ? claim.start + size : std::max<u64>(now.ldsBytes, claim.start);
  };
  const Claim added{number, start};
  const Variable &variable = variableOf(number);
  if (end(added) > (variable.size ? now.staticLds : now.ldsBytes) || start % alignment)
    fault(site,
          "the LDS variable '%s' lies at bytes %u to %" PRIu64
          ", outside the kernel's LDS allocation of %u static bytes or off its alignment of %u",
          variable.name, start, end(added) - 1, now.staticLds, alignment);
  for (const Claim claim : claims) {
    const Variable &other = variableOf(claim.variable);
    if (claim.variable == number || (!variable.size && !other.size)) {
      if (claim.start != start)
        fault(site, "the LDS variable '%s' lies at offset %u here, and at %u elsewhere",
              variable.name, start, claim.start);
    } else if (start < end(claim) && claim.start < end(added)) {
      fault(site, "the LDS variables '%s' (at offset %u) and '%s' (at offset %u) overlap",
            other.name, claim.start, variable.name, start);
    }
  }
  claims.push_back(added);
}

void wavesim_check_callee(const void *address, u64 signature, u32 site) {
  const Module &module = wavesim_state.worker->launch().module;
  const Callee *end = module.callees + module.calleeCount;
  const Callee *found =
      std::find_if(module.callees, end, [=](Callee each) { return each.address == address; });
  if (found == end)
    fault(site, "a call through %p, which is no device function of this file", address);
  if (found->signature != signature)
    fault(site, "a call through a pointer of another type than the function's");
}

void wavesim_enter(u32 site) {
  const State &now = wavesim_state;
  const size_t left = static_cast<char *>(__builtin_frame_address(0)) - now.stack;
  if (left < now.worker->launch().module.frameBytes + kLibraryStack)
    fault(site, "the stack overflows after %zu nested calls", now.worker->calls().size());
  now.worker->calls().push_back(site);
}

void wavesim_leave() { wavesim_state.worker->calls().pop_back(); }

[[noreturn]] void wavesim_trap(u32 site) {
  fault(site, "the kernel trapped, as it does after a failed assert");
}

[[noreturn]] void wavesim_unreachable(u32 site) {
  fault(site, "the kernel reached code that the compiler took to be unreachable");
}

// The site's place begins with what it is.
[[noreturn]] void wavesim_refuse(u32 site) { fault(site, "the simulator cannot run this"); }

} // extern "C"
