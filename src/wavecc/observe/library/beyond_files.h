// What a plugin or an unknown option can do without opening a file in clang's way.
#pragma once

#include "files.h"

#include <link.h>
#include <stdio_ext.h>

static unsigned long long libraries_seen;
static int own_libraries; // so many were loaded with the program, and count as its toolchain

static int count_library(struct dl_phdr_info *library, size_t size, void *unused) {
  libraries_seen = library->dlpi_adds;
  own_libraries++;
  return 0;
}

// What these tell is not logged. Those of C++ stand for all names that begin so.
static const char UNWATCHED[] =
    "getenv environ _ZN4llvm3sys7Process6GetEnv dlsym syscall socket popen system fork posix_spawn "
    "posix_spawnp openat openat64 __open_2 __open64_2 __openat_2 freopen freopen64 fstatat "
    "fstatat64 statx lstat lstat64 readlink scandir scandir64 glob glob64 _ZNSt10filesystem time "
    "gettimeofday _ZNSt6chrono getrandom _ZNSt13random_device";

static Text names_of_symbols(const struct dl_phdr_info *library) {
  Word start = 0, size = 0;
  for (int index = 0; index < library->dlpi_phnum; index++) {
    const ElfW(Dyn) *entry = (void *)(library->dlpi_addr + library->dlpi_phdr[index].p_vaddr);
    for (; library->dlpi_phdr[index].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
      start = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : start;
      size = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : size;
    }
  }
  // The loader adds the library's address only to a table that it can write.
  return (Text){(char *)(start < library->dlpi_addr ? start + library->dlpi_addr : start), size};
}

// The linker may keep one name as the end of another, so only the end of a name is sure.
static void note_unwatched_calls(const struct dl_phdr_info *library) {
  Text names = names_of_symbols(library);
  char list[sizeof UNWATCHED], *rest = strcpy(list, UNWATCHED), *name;
  while ((name = strsep(&rest, " ")))
    if (memmem(names.start, names.size, name, strlen(name) + !!strncmp(name, "_ZN", 3)))
      return note("?loads a plugin that may call %s", name);
}

static int note_library(struct dl_phdr_info *library, size_t size, void *number) {
  if (!*(int *)number && library->dlpi_adds == libraries_seen)
    return 1;
  libraries_seen = library->dlpi_adds;
  if (++*(int *)number > own_libraries) {
    close(after_open(library->dlpi_name, 0, syscall(SYS_open, library->dlpi_name, O_RDONLY)));
    note_unwatched_calls(library);
  }
  return 0;
}

// The loader opens a plugin, and the libraries that it needs, where no stand-in sees it.
static void note_new_libraries(void) {
  int number = 0;
  dl_iterate_phdr(note_library, &number);
}

// The loader searches by the caller's address, so this must leave no frame behind.
void *dlopen(const char *path, int flags) {
  if (path && !strchr(path, '/'))
    note("?has the loader search for %s", path);
  __attribute__((musttail)) return NEXT(dlopen)(path, flags);
}

// LLVM goes on without a plugin that it cannot load, and we do not see which file was missing.
char *dlerror(void) {
  char *message = NEXT(dlerror)();
  if (message)
    note("?cannot load a plugin");
  return message;
}

ssize_t write(int file, const void *data, size_t size) {
  if (file == STDOUT_FILENO && size)
    note("?prints to standard output");
  return syscall(SYS_write, file, data, size);
}

__attribute__((destructor)) static void at_end(void) {
  if (before_opening)
    note_new_libraries();
  if (__fbufsize(stdout)) // the C library has then been given something to write there
    note("?prints to standard output");
}

static void watch_libraries(void) {
  dl_iterate_phdr(count_library, NULL);
  before_opening = note_new_libraries;
}
