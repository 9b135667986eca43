// C++'s `new` and `delete` for clang and libLLVM, which ask for small objects all the time.
// A list of free places for each size needs no search, no header and no merging of neighbours.
#define _GNU_SOURCE

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP = 16, LARGEST = 1024, CHUNK = 16 << 10, MOST_CHUNKS = 1 << 18 };
enum { PAGE = 4096, HUGE_PAGE = 2 << 20, MIB = 1 << 20 };

typedef struct Place {
  struct Place *next;
  uintptr_t mark; // it tells a free place from an object
} Place;

typedef struct {
  Place *free;
  char *next, *end; // of the chunk that is being handed out
} Bin;

static Bin bins[LARGEST / STEP + 1];
static unsigned char bin_of_chunk[MOST_CHUNKS];
// The arena is mapped as it grows, as a reserve would count against `ulimit -v`.
static uintptr_t arena, used, mapped;
static uintptr_t advised; // malloc's heap has huge pages up to here
static void *owner;       // the bins have no locks, so other threads use malloc

static void *this_thread(void) {
  void *pointer;
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

// The heap grows by hundreds of megabytes, and a fault for each small page takes much of the time.
__attribute__((constructor)) static void start(void) {
  mallopt(M_TOP_PAD, 16 * MIB);
  mallopt(M_MMAP_THRESHOLD, 32 * MIB);
  mallopt(M_TRIM_THRESHOLD, 64 * MIB);
  advised = (uintptr_t)sbrk(0) & -PAGE;
  arena = (advised + (1ul << 40)) & -HUGE_PAGE;
  owner = this_thread();
}

// glibc has a setting for this, but it has no effect in some releases, such as Debian 12's.
static void *from_malloc(size_t size) {
  void *place = malloc(size);
  uintptr_t end = (uintptr_t)sbrk(0) & -PAGE;
  if (this_thread() == owner) {
    if (end > advised)
      madvise((void *)advised, end - advised, MADV_HUGEPAGE);
    advised = end;
  }
  return place;
}

static int grow_arena(void) {
  if (mapped / CHUNK == MOST_CHUNKS)
    return 0;
  void *wanted = (void *)(arena + mapped);
  void *given = mmap(wanted, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (given != wanted) {
    if (given != MAP_FAILED)
      munmap(given, HUGE_PAGE);
    owner = NULL; // something is in the way, and would be at each further try
    return 0;
  }
  madvise(given, HUGE_PAGE, MADV_HUGEPAGE);
  mapped += HUGE_PAGE;
  return 1;
}

__attribute__((noinline)) static void *from_new_chunk(size_t number) {
  size_t size = number * STEP;
  if (used == mapped && !grow_arena())
    return from_malloc(size);
  char *chunk = (char *)(arena + used);
  bin_of_chunk[used / CHUNK] = number;
  used += CHUNK;
  bins[number].next = chunk + size;
  bins[number].end = chunk + CHUNK / size * size;
  return chunk;
}

static inline void *take(size_t size) {
  if (size - 1 >= LARGEST || this_thread() != owner)
    return from_malloc(size);
  size_t number = (size + STEP - 1) / STEP;
  Bin *bin = &bins[number];
  Place *place = bin->free;
  if (place) {
    __builtin_prefetch(bin->free = place->next, 1);
    place->mark = 0;
    return place;
  }
  if (bin->next == bin->end)
    return from_new_chunk(number);
  bin->next += number * STEP;
  return bin->next - number * STEP;
}

static void *take_aligned(size_t size, size_t alignment) {
  return alignment <= STEP ? take(size) : memalign(alignment, size);
}

__attribute__((noreturn)) static void fail(const char *cause) {
  fprintf(stderr, "LLVM ERROR: %s\n", cause);
  abort();
}

// LLVM catches no exception, so `bad_alloc` would end the process too.
static void *surely(void *place) {
  if (!place)
    fail("out of memory");
  return place;
}

static uintptr_t mark_of(const Place *place) { return (uintptr_t)place ^ 0x9e3779b97f4a7c15; }

// What another thread gives back to the arena is not used again.
static void give_back(Place *place) {
  uintptr_t offset = (uintptr_t)place - arena;
  if (offset >= mapped) {
    free(place);
  } else if (this_thread() == owner) {
    Bin *bin = &bins[bin_of_chunk[offset / CHUNK]];
    if (place->mark == mark_of(place))
      fail("double delete"); // or two objects would get this place
    *place = (Place){bin->free, mark_of(place)};
    bin->free = place;
  }
}

static void *take_surely(size_t size) { return surely(take(size)); }

static void *take_aligned_surely(size_t size, size_t alignment) {
  return surely(take_aligned(size, alignment));
}

// Each form is for objects and for arrays. Every `delete` must be here, or it would call `free`.
#define EXPORT(symbol, function)                                                                   \
  extern __typeof__(function) symbol __attribute__((alias(#function)))
#define NEW(form, function)                                                                        \
  EXPORT(_Znwm##form, function);                                                                   \
  EXPORT(_Znam##form, function)
#define DELETE(form)                                                                               \
  EXPORT(_ZdlPv##form, give_back);                                                                 \
  EXPORT(_ZdaPv##form, give_back)

NEW(, take_surely);
NEW(RKSt9nothrow_t, take);
NEW(St11align_val_t, take_aligned_surely);
NEW(St11align_val_tRKSt9nothrow_t, take_aligned);
DELETE();
DELETE(m);
DELETE(RKSt9nothrow_t);
DELETE(St11align_val_t);
DELETE(mSt11align_val_t);
DELETE(St11align_val_tRKSt9nothrow_t);
