// Stand-ins for the C library's functions, which log each path that the process asks about.
#pragma once

#include "log.h"
#include "stubs.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static const char *header_path; // the precompiled header in use, which is ours and is large
static int hides_working_folder;
static void (*before_opening)(void);

// Newer C libraries keep __xstat only under its old version.
static void *next_definition(const char *name) {
  void *function = dlsym(RTLD_NEXT, name);
  return function ? function : dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
}

#define NEXT(name)                                                                                 \
  ({                                                                                               \
    static __typeof__(name) *next;                                                                 \
    next ? next : (next = next_definition(#name));                                                 \
  })

// zlib's CRC-32. It shows an edit that came too soon to change the file's times.
static uint32_t checksum_of(int file) {
  static uint32_t table[8][256]; // by the number of zero bytes that follow, to take eight at once
  for (uint32_t byte = 1; !table[7][255]; byte++)
    for (uint32_t bit = 0, value = byte; bit < 64; bit++)
      table[bit / 8][byte] = value = (value >> 1) ^ (value & 1 ? 0xedb88320 : 0);
  uint64_t words[4096];
  uint32_t sum = ~0u;
  for (long at = 0, size; (size = pread(file, words, sizeof words, at)) > 0; at += size) {
    for (long index = 0; index < size / 8; index++) {
      uint64_t word = words[index] ^ sum;
      sum = 0;
      for (int byte = 0; byte < 8; byte++)
        sum ^= table[7 - byte][(word >> 8 * byte) & 255];
    }
    for (long index = size / 8 * 8; index < size; index++)
      sum = table[0][(sum ^ ((unsigned char *)words)[index]) & 255] ^ (sum >> 8);
  }
  return ~sum;
}

static void note_present(const char *path, const struct stat *status, long checksum) {
  note("+%u %lu %lu %ld %ld%09ld %ld %s", status->st_mode, status->st_dev, status->st_ino,
       status->st_size, status->st_ctim.tv_sec, status->st_ctim.tv_nsec, checksum, path);
}

static int after_stat(const char *path, int result, const struct stat *status) {
  if (path == getenv("PWD")) // LLVM checks the variable, which no include does
    return result;
  int error = errno;
  if (result == 0)
    note_present(path, status, -1);
  else if (error == ENOENT || error == ENOTDIR || error == EACCES)
    note("-%s", path);
  else
    note("?cannot look at %s", path);
  errno = error;
  return result;
}

static int after_open(const char *path, int flags, int file) {
  int error = errno;
  struct stat status;
  if ((flags & O_ACCMODE) != O_RDONLY)
    note("w%s", path);
  else if (file < 0 && (error == ENOENT || error == ENOTDIR))
    note("-%s", path);
  else if (file < 0 || syscall(SYS_fstat, file, &status))
    note("?cannot open %s", path);
  else if (!header_path || strcmp(path, header_path))
    note_present(path, &status, S_ISREG(status.st_mode) ? (long)checksum_of(file) : -1);
  errno = error;
  return file;
}

#define STAND_IN_FOR_OPEN(name)                                                                    \
  int name(const char *path, int flags, ...) {                                                     \
    va_list rest;                                                                                  \
    va_start(rest, flags);                                                                         \
    int mode = va_arg(rest, int);                                                                  \
    va_end(rest);                                                                                  \
    if (before_opening)                                                                            \
      before_opening();                                                                            \
    path = real_place(path);                                                                       \
    return after_open(path, flags, NEXT(name)(path, flags, mode));                                 \
  }

// The C++ library's streams come here too.
#define STAND_IN_FOR_FOPEN(name)                                                                   \
  FILE *name(const char *path, const char *mode) {                                                 \
    FILE *file = NEXT(name)(path, mode);                                                           \
    after_open(path, strpbrk(mode, "wa+") ? O_RDWR : O_RDONLY, file ? fileno(file) : -1);          \
    return file;                                                                                   \
  }

// Which of the two a program calls depends on the C library that it was built with.
#define STAND_INS_FOR_STAT(name)                                                                   \
  int name(const char *path, struct name *status) {                                                \
    path = real_place(path);                                                                       \
    return after_stat(path, NEXT(name)(path, status), (struct stat *)status);                      \
  }                                                                                                \
  int __x##name(int version, const char *path, struct name *status) {                              \
    path = real_place(path);                                                                       \
    return after_stat(path, NEXT(__x##name)(version, path, status), (struct stat *)status);        \
  }

STAND_IN_FOR_OPEN(open)
STAND_IN_FOR_OPEN(open64)
STAND_IN_FOR_FOPEN(fopen)
STAND_IN_FOR_FOPEN(fopen64)
STAND_INS_FOR_STAT(stat)
STAND_INS_FOR_STAT(stat64)

int access(const char *path, int mode) {
  struct stat status;
  path = real_place(path);
  after_stat(path, syscall(SYS_stat, path, &status), &status);
  return NEXT(access)(path, mode);
}

DIR *opendir(const char *path) {
  note("?lists the folder %s", path);
  return NEXT(opendir)(path);
}

char *realpath(const char *path, char *resolved) {
  char program[PATH_MAX] = "";
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 || strcmp(path, program))
    note("?follows the links in %s", path);
  return NEXT(realpath)(path, resolved);
}

// The date macros all come here. Under SOURCE_DATE_EPOCH they call gmtime instead.
struct tm *localtime(const time_t *moment) {
  note("?uses the date or the time");
  return NEXT(localtime)(moment);
}

char *getcwd(char *buffer, size_t size) {
  if (!hides_working_folder)
    return NEXT(getcwd)(buffer, size);
  errno = ENOENT;
  return NULL;
}
