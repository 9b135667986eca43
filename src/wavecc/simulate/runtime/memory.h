// All memory that a kernel may touch.
//
// Allocations lie in one arena, with a gap after each. A table gives the number of valid bytes in
// each of its pages, so that a kernel checks most accesses with one look.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

#include "faults.h"

namespace wavesim {

constexpr size_t kPitchAlignment = 256;
constexpr size_t kPage = size_t(1) << kPageBits;
constexpr size_t kArenaBytes = kArenaPages << kPageBits;
constexpr size_t kGap = 16 * kPage;
constexpr size_t kHugePage = 2 << 20;

enum class Kind { Device, Host, Managed, Heap, Internal, Variable, Registered };

struct Region {
  char *start;
  size_t size;
  Kind kind;
  unsigned flags = 0; // with which it was allocated

  bool isHosts() const {
    return kind == Kind::Host || kind == Kind::Managed || kind == Kind::Registered;
  }

  bool holds(const void *address, size_t bytes) const {
    const size_t offset = uintptr_t(address) - uintptr_t(start);
    return offset <= size && bytes <= size - offset;
  }
};

inline size_t roundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

inline void *reserve(size_t size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED)
    fail("cannot reserve %zu MiB of address space: %s; lift 'ulimit -v' and -d", size >> 20,
         std::strerror(errno));
  madvise(start, size, MADV_DONTDUMP);
  madvise(start, size, MADV_NOHUGEPAGE); // or each stack would take one
  return start;
}

inline bool counts(Kind kind) { return kind != Kind::Internal; }

class Memory {
public:
  static Memory &instance();

  // Zeroed, and null if there is no room.
  char *allocate(size_t size, Kind kind, size_t alignment = 0, unsigned flags = 0) {
    std::lock_guard lock(mutex_);
    if (size > (counts(kind) ? capacity_ - used_ : kArenaBytes))
      return nullptr;
    char *start = place(size, std::max(alignment, kPage));
    if (!start)
      return nullptr;
    regions_[start] = {start, size, kind, flags};
    used_ += counts(kind) ? size : 0;
    mark(start, size, true);
    if (counts(kind) && size >= 8 * kHugePage)
      madvise(start, size, MADV_HUGEPAGE);
    return start;
  }

  char *allocateInternal(size_t size) {
    char *start = allocate(size, Kind::Internal);
    if (!start)
      fail("out of address space for the threads that are in flight");
    return start;
  }

  // None of it is valid in the table, so that a generic access to it comes to the library.
  char *allocateLds() {
    char *start = allocateInternal(2 * kLdsWindow);
    mark(start, 2 * kLdsWindow, false);
    return start + kLdsWindow;
  }

  void release(const void *start) {
    std::lock_guard lock(mutex_);
    const Region region = regions_.extract(static_cast<const char *>(start)).mapped();
    used_ -= counts(region.kind) ? region.size : 0;
    mark(region.start, region.size, false);
    madvise(region.start, roundUp(region.size, kPage), MADV_DONTNEED);
  }

  void releaseAll(Kind kind) {
    for (auto entry = regions_.begin(); entry != regions_.end();)
      if (const Region region = entry++->second; region.kind == kind)
        release(region.start);
  }

  // For memory outside the arena.
  void add(Region region) {
    std::lock_guard lock(mutex_);
    regions_[region.start] = region;
  }

  void remove(const void *start) {
    std::lock_guard lock(mutex_);
    regions_.erase(static_cast<const char *>(start));
  }

  std::optional<Region> find(const void *address) {
    std::lock_guard lock(mutex_);
    auto after = regions_.upper_bound(static_cast<const char *>(address));
    if (after == regions_.begin() || !std::prev(after)->second.holds(address, 1))
      return std::nullopt;
    return std::prev(after)->second;
  }

  bool overlapsAny(const void *start, size_t size) {
    if (find(start))
      return true;
    std::lock_guard lock(mutex_);
    const auto after = regions_.upper_bound(static_cast<const char *>(start));
    return after != regions_.end() && uintptr_t(after->first) - uintptr_t(start) < size;
  }

  bool inArena(const void *address) const {
    return uintptr_t(address) - uintptr_t(arena_) < kArenaBytes;
  }

  // Where a stray address lies, as the end of a sentence.
  std::string describe(const void *address, size_t size) {
    if (uintptr_t(address) < kGap)
      return "the pointer is null";
    std::lock_guard lock(mutex_);
    auto after = regions_.upper_bound(static_cast<const char *>(address));
    const auto near = [&](const Region &region) {
      const i64 offset = static_cast<const char *>(address) - region.start;
      const bool isNear = offset > -i64(kGap / 2) && offset < i64(region.size + kGap / 2);
      if (!isNear || region.kind == Kind::Internal)
        return std::string();
      return "it covers bytes " + std::to_string(offset) + " to " +
             std::to_string(offset + i64(size) - 1) + " of an allocation of " +
             std::to_string(region.size) + " bytes";
    };
    std::string found = after == regions_.begin() ? "" : near(std::prev(after)->second);
    if (found.empty() && after != regions_.end())
      found = near(after->second);
    if (!found.empty())
      return found;
    return inArena(address) ? "the memory was freed, or the index is far out of range"
                            : "the pointer is the host's, or is not valid";
  }

  const char *arena() const { return arena_; }
  const u16 *validBytes() const { return validBytes_; }
  size_t capacity() const { return capacity_; }
  size_t used() const { return used_; }

private:
  Memory()
      : arena_(static_cast<char *>(reserve(kArenaBytes))),
        // The extra entry stands for every page outside the arena.
        validBytes_(static_cast<u16 *>(reserve((kArenaPages + 1) * sizeof(u16)))),
        next_(arena_ + kGap),
        capacity_(std::min<size_t>(sysconf(_SC_PHYS_PAGES) * kPage, kArenaBytes / 4)) {}

  char *place(size_t size, size_t alignment) {
    for (char *from : {next_, arena_ + kGap}) {
      for (auto after = regions_.lower_bound(from - kGap);; ++after) {
        char *start = reinterpret_cast<char *>(roundUp(uintptr_t(from), alignment));
        const bool isLast = after == regions_.end() || !inArena(after->first);
        if (start + size + kGap <= (isLast ? arena_ + kArenaBytes : after->first)) {
          next_ = start + size + kGap;
          return start;
        }
        if (isLast)
          break;
        from = after->second.start + after->second.size + kGap;
      }
    }
    return nullptr;
  }

  void mark(const char *start, size_t size, bool isValid) {
    u16 *page = validBytes_ + ((start - arena_) >> kPageBits);
    for (size_t offset = 0; offset < size; offset += kPage)
      *page++ = isValid ? std::min(size - offset, kPage) : 0;
  }

  std::mutex mutex_;
  char *arena_;
  u16 *validBytes_;
  char *next_; // it goes round, so that freed addresses stay invalid for as long as can be
  size_t capacity_, used_ = 0;
  std::map<const char *, Region> regions_;
};

Memory &Memory::instance() {
  static Memory &memory = *new Memory; // programs free memory in their own destructors
  return memory;
}

} // namespace wavesim
