// All memory that a kernel may touch.
//
// Allocations lie in one arena, with a gap after each. A table gives the number of valid bytes in
// each of its pages, so that a kernel checks most accesses with one look.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "abi.h"

namespace wavesim {

constexpr size_t kPitchAlignment = 256;

enum class Kind { Device, Host, Managed, Heap, Internal, Variable, Registered };

struct Region {
  char *start;
  size_t size;
  Kind kind;

  bool holds(const void *address, size_t bytes) const {
    const size_t offset = uintptr_t(address) - uintptr_t(start);
    return offset <= size && bytes <= size - offset;
  }
};

class Memory {
public:
  static Memory &instance();

  // Zeroed, and null if there is no room.
  char *allocate(size_t size, Kind kind, size_t alignment = 0);
  char *allocateInternal(size_t size);
  char *allocateLds();
  void release(const void *start);
  void releaseAll(Kind kind);

  // For memory outside the arena.
  void add(Region region);
  void remove(const void *start);

  std::optional<Region> find(const void *address);
  bool overlapsAny(const void *start, size_t size);
  bool inArena(const void *address) const;
  // Where a stray address lies, as the end of a sentence.
  std::string describe(const void *address, size_t size);

  const char *arena() const { return arena_; }
  const u16 *validBytes() const { return validBytes_; }
  size_t capacity() const { return capacity_; }
  size_t used() const { return used_; }

private:
  Memory();
  char *place(size_t size, size_t alignment);
  void mark(const char *start, size_t size, bool isValid);

  std::mutex mutex_;
  char *arena_;
  u16 *validBytes_;
  char *next_; // it goes round, so that freed addresses stay invalid for as long as can be
  size_t capacity_, used_ = 0;
  std::map<const char *, Region> regions_;
};

inline size_t roundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

} // namespace wavesim
