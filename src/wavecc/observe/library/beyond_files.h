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

static int note_library(struct dl_phdr_info *library, size_t size, void *number) {
  if (!*(int *)number && library->dlpi_adds == libraries_seen)
    return 1;
  libraries_seen = library->dlpi_adds;
  if (++*(int *)number > own_libraries)
    close(after_open(library->dlpi_name, 0, syscall(SYS_open, library->dlpi_name, O_RDONLY)));
  return 0;
}

// The loader opens a plugin, and the libraries that it needs, where no stand-in sees it.
static void note_new_libraries(void) {
  int number = 0;
  dl_iterate_phdr(note_library, &number);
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
