// Leaving out LLVM's back end if the IR is one whose object is in the cache. So an edit that leaves
// the host's code alone costs one front end, and any other costs no second one.
#pragma once

#include "hooks.h"
#include "log.h"

enum { DIGEST_BYTES = 32, CHECKSUM_DIGITS = 32 };

static void (*new_writer)(void *writer, Buffer *, Word no_file), (*write_strings)(void *),
    (*end_writer)(void *);
static void (*write_module)(void *writer, Word module, _Bool keeps_use_lists, Word, _Bool, Word);
static void (*sha256)(unsigned char *digest, const char *data, size_t size);

// Debug information has the source's checksum, which any edit changes.
static void blank_checksum(char *bitcode, size_t size) {
  const char *checksum = getenv("WAVECC_OBSERVER_CHECKSUM");
  char *end = bitcode + size;
  while (checksum && (bitcode = memmem(bitcode, end - bitcode, checksum, CHECKSUM_DIGITS)))
    memset(bitcode, '-', CHECKSUM_DIGITS);
}

static void digest_of_ir(Word module, char *text) {
  Word writer[256];
  Buffer bitcode = {bitcode.room, 0, sizeof bitcode.room, ""};
  // There is no table of symbols, for which LLVM would parse the module's assembly, and could fail.
  new_writer(writer, &bitcode, 0);
  write_module(writer, module, 1, 0, 0, 0);
  write_strings(writer);
  end_writer(writer);
  unsigned char digest[DIGEST_BYTES];
  blank_checksum(bitcode.start, bitcode.size);
  sha256(digest, bitcode.start, bitcode.size);
  if (bitcode.start != bitcode.room)
    free(bitcode.start);
  for (int index = 0; index < DIGEST_BYTES; index++)
    sprintf(text + 2 * index, "%02x", digest[index]);
}

static int is_known_ir(Word module) {
  const char *known = getenv("WAVECC_OBSERVER_KNOWN_IR");
  char digest[2 * DIGEST_BYTES + 1];
  if (!known)
    return 0;
  digest_of_ir(module, digest);
  note("h%s", digest);
  if (!strstr(known, digest))
    return 0;
  note("H");
  return 1;
}

static void find_bitcode_writer(void) {
  new_writer = clang_function("_ZN4llvm13BitcodeWriterC1ERNS_15SmallVectorImplIcEE");
  write_module = clang_function("_ZN4llvm13BitcodeWriter11writeModuleERKNS_6ModuleEbPKNS_"
                                "18ModuleSummaryIndexEbPSt5arrayIjLm5EE");
  write_strings = clang_function("_ZN4llvm13BitcodeWriter11writeStrtabEv");
  end_writer = clang_function("_ZN4llvm13BitcodeWriterD1Ev");
  sha256 = clang_function("_ZN4llvm6SHA2564hashENS_8ArrayRefIhEE");
}
