// It makes and deletes objects at random, in every form, and checks that none overlaps another.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <new>
#include <random>
#include <thread>
#include <vector>

struct Object {
  unsigned char *bytes;
  size_t size, alignment;
  unsigned char mark;
};

static void require(bool holds, const char *what) {
  if (!holds) {
    std::puts(what);
    std::exit(1);
  }
}

static Object made(std::mt19937 &random) {
  size_t size = random() % (random() % 8 ? 1100 : 9000);
  size_t alignment = random() % 2 ? 0 : size_t(1) << random() % 8;
  std::align_val_t aligned{alignment};
  void *place;
  if (random() % 2)
    place = alignment ? operator new(size, aligned) : operator new(size);
  else if (alignment)
    place = operator new(size, aligned, std::nothrow);
  else
    place = operator new(size, std::nothrow);
  require(place && uintptr_t(place) % (alignment ? alignment : 16) == 0, "misaligned");
  unsigned char mark = random();
  return {static_cast<unsigned char *>(std::memset(place, mark, size)), size, alignment, mark};
}

static void drop(Object object) {
  size_t intact = std::count(object.bytes, object.bytes + object.size, object.mark);
  require(intact == object.size, "overwritten");
  if (object.alignment)
    operator delete(object.bytes, object.size, std::align_val_t{object.alignment});
  else if (object.mark % 2)
    operator delete(object.bytes, object.size);
  else
    operator delete(object.bytes);
}

static void churn(std::vector<Object> &objects, unsigned seed) {
  std::mt19937 random(seed);
  for (int round = 0; round < 200'000; round++) {
    Object &object = objects[random() % objects.size()];
    drop(object);
    object = made(random);
  }
}

// It prints whether a small object comes from malloc, before and after.
static void show_source() {
  size_t before = mallinfo2().uordblks;
  for (int count = 0; count < 1000; count++)
    require(new char[1000], "no memory");
  std::puts(mallinfo2().uordblks > before + 500'000 ? "malloc" : "arena");
}

static void check_reuse() {
  char *first = new char[40];
  delete[] first;
  require(new char[40] == first, "not used again");
  std::thread([&] { delete[] first; }).join();
  require(new char[40] != first, "given back by another thread");
}

int main(int count, char **words) {
  show_source();
  if (count > 1 && !std::strcmp(words[1], "reuse"))
    return check_reuse(), 0;
  if (count > 1 && !std::strcmp(words[1], "twice")) {
    char *first = new char, *second = new char;
    for (char *object : {first, second, first})
      delete object;
  }
  if (count > 1 && !std::strcmp(words[1], "obstacle")) {
    uintptr_t ahead = (uintptr_t(new char) + (6 << 20)) & -4096;
    mmap(reinterpret_cast<void *>(ahead), 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  while (count > 1 && !std::strcmp(words[1], "hunger"))
    require(new char[500], "null");
  std::mt19937 random(1);
  std::vector<Object> ours(20'000), theirs(20'000);
  for (auto *objects : {&ours, &theirs})
    std::generate(objects->begin(), objects->end(), [&] { return made(random); });
  std::thread other(churn, std::ref(theirs), 2);
  churn(ours, 3);
  other.join();
  churn(theirs, 4);
  require(mallinfo2().uordblks < 100 << 20, "leaked");
  show_source();
}
