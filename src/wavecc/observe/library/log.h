// The log that log.py reads. A record is a letter, its text, and a zero byte.
#pragma once

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long log_file = -1;

// A log with a gap would pass for a whole one, so it is emptied.
static void give_up(void) {
  if (log_file >= 0)
    syscall(SYS_ftruncate, log_file, 0);
  log_file = -1;
}

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...) {
  if (log_file < 0)
    return;
  char record[PATH_MAX + 256];
  va_list values;
  va_start(values, format);
  long size = vsnprintf(record, sizeof record, format, values) + 1;
  va_end(values);
  if (size > (long)sizeof record || syscall(SYS_write, log_file, record, size) != size)
    give_up();
}
