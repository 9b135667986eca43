// Printing what a kernel's printf sent to the host.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "abi.h"

namespace wavesim {
namespace {

class Words {
public:
  explicit Words(const std::vector<u64> &words) : next_(words.data()), end_(next_ + words.size()) {}

  u64 number() { return next_ < end_ ? *next_++ : 0; }

  std::string text() {
    const char *start = reinterpret_cast<const char *>(next_);
    const std::string found(start, next_ < end_ ? strnlen(start, (end_ - next_) * sizeof(u64)) : 0);
    next_ += found.size() / sizeof(u64) + 1;
    return found;
  }

private:
  const u64 *next_, *end_;
};

template <class T> std::string formatted(const std::string &conversion, T value) {
  std::string text(std::max(std::snprintf(nullptr, 0, conversion.c_str(), value), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
  return text;
}

std::string convert(std::string conversion, Words &words) {
  for (size_t star; (star = conversion.find('*')) != std::string::npos;) {
    const int given = words.number();
    const bool isOmitted = given < 0 && conversion[star - 1] == '.';
    conversion.replace(star - isOmitted, 1 + isOmitted, isOmitted ? "" : std::to_string(given));
  }
  const char kind = conversion.back();
  if (kind == '%')
    return "%";
  if (kind == 's')
    return formatted(conversion, words.text().c_str());
  const u64 word = words.number();
  if (!std::strchr("fFeEgGaA", kind))
    return kind == 'n' ? "" : formatted(conversion, word);
  if (const size_t wide = conversion.find('L'); wide != std::string::npos)
    conversion.erase(wide, 1); // the GPU's long double is a double
  return formatted(conversion, __builtin_bit_cast(double, word));
}

} // namespace

// The message is the stream's number, the format, then the arguments. Each takes whole words, and
// a string is there itself. Returns what printf would.
int printMessage(const std::vector<u64> &message) {
  Words words(message);
  FILE *stream = words.number() & 1 ? stderr : stdout;
  const std::string format = words.text();
  std::string text;
  for (size_t position = 0; position < format.size();) {
    const size_t start = format.find('%', position);
    text += format.substr(position, start - position);
    const size_t last =
        start == std::string::npos ? start : format.find_first_of("diouxXfFeEgGaAcspn%", start + 1);
    if (last == std::string::npos)
      break;
    text += convert(format.substr(start, last + 1 - start), words);
    position = last + 1;
  }
  return std::fwrite(text.data(), 1, text.size(), stream);
}

} // namespace wavesim
